// What the visitor has told the page. It is kept in the browser, and sent along with each question.

const KEY = `matinee:${location.pathname}`;

function restore() {
  try {
    const { ratings, genres } = JSON.parse(localStorage.getItem(KEY));
    return { ratings: new Map(ratings.map((one) => [one.item, one])), genres: new Set(genres) };
  } catch {
    return { ratings: new Map(), genres: new Set() };
  }
}

/** `ratings` maps an id to `{item, title}` with a `rating` or an `event`, oldest first. */
export const { ratings, genres } = restore();
export const changes = new EventTarget();

function changed() {
  changes.dispatchEvent(new Event("change"));
  localStorage.setItem(KEY, JSON.stringify({ ratings: [...ratings.values()], genres: [...genres] }));
}

export function remember(given) {
  for (const one of given) {
    ratings.delete(one.item);
    ratings.set(one.item, one);
  }
  changed();
}

export function forget(items) {
  for (const item of items) ratings.delete(item);
  changed();
}

/** Giving the same verdict again takes it back. */
export function toggleRating({ item, title }, verdict) {
  const before = ratings.get(item);
  if (before && before.rating === verdict.rating && before.event === verdict.event) forget([item]);
  else remember([{ item, title, ...verdict }]);
}

export function toggleGenre(genre) {
  if (!genres.delete(genre)) genres.add(genre);
  changed();
}

export function history() {
  return [...ratings.values()].map(({ item, rating, event }) => ({ item, rating, event }));
}
