// All that the visitor has told the page, kept in the browser and shared by its tabs.
//
// An entry is `{shelf, item, title, …}`, and those three are its key: another catalog may use the id for something else.

const KEY = `matinee-2:${location.pathname}`;
const KEY_OF_FORMAT_1 = `matinee:${location.pathname}`;

/** Fires "change" after any change, "elsewhere" if another tab made it, and "unsaved" if the browser has no room. */
export const changes = new EventTarget();
const announce = (name) => changes.dispatchEvent(new Event(name));

export const keyOf = ({ shelf, item, title }) => JSON.stringify([shelf, item, title ?? null]);

let entries = new Map();
let lastText = null;
let isSaved = true;

/** Take up what other tabs wrote. Each write starts with this, so that no tab overwrites another's. */
export function sync() {
  const text = localStorage.getItem(KEY);
  if (text === lastText) return;
  entries = new Map(JSON.parse(text ?? "[]").map((entry) => [keyOf(entry), entry]));
  lastText = text;
}

export const find = (entry) => entries.get(keyOf(entry));

/** The entries of some shelves, or of all, oldest first. */
export function all(...shelves) {
  sync();
  return [...entries.values()].filter(({ shelf }) => !shelves.length || shelves.includes(shelf));
}

/** Remove some entries and write others, as one step. Returns the function that undoes it. */
export function save(written, removed = []) {
  sync();
  const before = [...written, ...removed].map(find).filter(Boolean);
  const added = written.filter((entry) => !find(entry));
  for (const entry of removed) entries.delete(keyOf(entry));
  for (const entry of written) entries.set(keyOf(entry), entry);
  try {
    const text = JSON.stringify([...entries.values()]);
    localStorage.setItem(KEY, text);
    [lastText, isSaved] = [text, true];
  } catch {
    isSaved = false;
    queueMicrotask(() => announce("unsaved")); // After whatever the caller says of its success.
  }
  announce("change");
  return () => save(before, added);
}

/** Format 1 did not record its scale, so stars are a guess, and `rating` stays until a model settles them. */
export function migrate() {
  const { ratings } = JSON.parse(localStorage.getItem(KEY_OF_FORMAT_1)) ?? {};
  if (!ratings) return;
  const top = [5, 10].find((top) => ratings.every(({ rating }) => !(rating > top))) ?? 100;
  const guess = (rating) => (rating > 0 ? { rating, stars: Math.min((rating * 5) / top, 5) } : { rating, event: "dislike" });
  const old = ratings.map(({ item, title, rating, event }) => ({ shelf: "ratings", item, title, ...(event ? { event } : guess(rating)) }));
  sync();
  save(old.filter((entry) => !find(entry)));
  if (isSaved) localStorage.removeItem(KEY_OF_FORMAT_1);
}

addEventListener("storage", ({ key }) => {
  if (key !== KEY && key !== null) return;
  sync();
  announce("change");
  announce("elsewhere");
});
