// Drawing films. Whatever comes from the catalog goes in as text, never as markup.

import * as taste from "./taste.js";

const STARS = 5;
const MOTIFS = 6;
const HUES = [20, 35, 5, 345, 310, 285, 260, 235, 200, 165];
const VERDICTS = { like: "Liked", dislike: "Disliked", watched: "Seen" };

/** What the page learned of the model: the top of its star scale, and its column of genres, where it has them. */
export const model = { topRating: null, genreColumn: null };

const template = (id) => document.getElementById(id).content.cloneNode(true);

/** "Matrix, The (1999)" is "The Matrix", of 1999. */
export function spoken(film) {
  const [, full, year] = (film.title ?? film.item).match(/^(.*?)(?:\s+\((\d{4})\))?\s*$/s);
  const name = (year && full.replace(/\s+\([^()]*\)/g, "")) || full;
  return { name: name.replace(/^(.+), (The|An?|L[ae]s?|Il|El|D(?:er|ie|as))$/, "$2 $1"), year: film.year ?? year ?? "" };
}

function hash(text) {
  let value = 2166136261;
  for (const letter of text) value = Math.imul(value ^ letter.codePointAt(0), 16777619);
  return value >>> 4;
}

function draw(kind, film) {
  const node = template(kind).firstElementChild;
  const { name, year } = spoken(film);
  const genres = [film[model.genreColumn] ?? []].flat().join(" · ");
  for (const [part, text] of Object.entries({ name, year, genres })) node.querySelector(`.${part}`)?.append(text);
  Object.assign(node.querySelector(".like"), {
    href: `#${new URLSearchParams({ like: film.item })}`,
    title: `More like ${film.title ?? film.item}`,
  });
  Object.assign(node.dataset, { item: film.item, motif: hash(film.item) % MOTIFS });
  node.style.setProperty("--hue", HUES[hash(`${film.item}hue`) % HUES.length]);
  node.querySelector(".rate")?.append(controls(film, name));
  return node;
}

function controls(film, name) {
  const parts = template("controls");
  for (const thumb of parts.querySelectorAll("[data-event]")) {
    thumb.ariaLabel = `I ${thumb.dataset.event} ${name}`;
    thumb.onclick = () => taste.toggleRating(film, { event: thumb.dataset.event });
  }
  const group = parts.querySelector(".stars");
  const stars = Array.from({ length: model.topRating ? STARS : 0 }, (_, at) => {
    const star = group.firstElementChild.cloneNode(true);
    const rating = ((at + 1) * model.topRating) / STARS;
    star.dataset.rating = rating;
    star.onclick = () => taste.toggleRating(film, { rating });
    // The group is one stop for Tab, and the arrow keys move within it.
    star.onkeydown = ({ key }) => ({ ArrowLeft: stars[at - 1], ArrowRight: stars[at + 1] })[key]?.focus();
    return Object.assign(star, { ariaLabel: `Rate ${name} ${rating} of ${model.topRating}`, tabIndex: at ? -1 : 0 });
  });
  group.ariaLabel = `Rate ${name}`;
  group.replaceChildren(...stars);
  return parts;
}

/** Light the stars and thumbs of every film on the page. */
export function markRatings() {
  for (const button of document.querySelectorAll(".rate button")) {
    const { rating, event } = taste.ratings.get(button.closest("[data-item]").dataset.item) ?? {};
    const own = Number(button.dataset.rating);
    button.ariaPressed = button.dataset.event ? button.dataset.event === event : own === rating;
    button.classList.toggle("lit", own <= rating);
  }
}

/** Show films in a list. Those that stay keep their nodes and glide to their places, and the focus is not lost. */
export function show(list, kind, films) {
  const before = new Map([...list.children].map((node) => [node.dataset.item, [node, node.getBoundingClientRect()]]));
  const focused = document.activeElement;
  const focusedAt = [...list.children].findIndex((node) => node.contains(focused));
  const nodes = films.map((film) => {
    const node = before.get(film.item)?.[0] ?? draw(kind, film);
    node.querySelector(".reason")?.replaceChildren(film.reason ?? "");
    if (kind === "rating") describeRating(node, film);
    return node;
  });
  list.replaceChildren(...nodes);
  markRatings();
  if (focusedAt >= 0) {
    const successor = nodes[Math.min(focusedAt, nodes.length - 1)]?.querySelector("a");
    (focused.isConnected ? focused : successor)?.focus({ preventScroll: true });
  }
  if (kind === "card" && !matchMedia("(prefers-reduced-motion)").matches) {
    for (const node of nodes) glide(node, before.get(node.dataset.item)?.[1]);
  }
}

function describeRating(node, film) {
  node.querySelector(".verdict").textContent = VERDICTS[film.event] ?? `${+film.rating.toFixed(2)} ★`;
  Object.assign(node.querySelector("button"), {
    ariaLabel: `Remove the rating of ${spoken(film).name}`,
    onclick: () => taste.forget([film.item]),
  });
}

function glide(node, from) {
  const to = node.getBoundingClientRect();
  const start = from ? { translate: `${from.x - to.x}px ${from.y - to.y}px` } : { opacity: 0, scale: 0.95 };
  node.animate([{ ...start, offset: 0 }], { duration: 350, easing: "ease-out" });
}
