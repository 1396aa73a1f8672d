// A film, or any item, drawn as a poster, a card or a line.

import { link } from "./address.js";
import { bookmark, rating } from "./controls.js";
import { element } from "./dom.js";
import { model } from "./model.js";
import { capitalized } from "./words.js";

const MOTIFS = 6;
const HUES = [20, 35, 5, 345, 310, 285, 260, 235, 200, 165];

function hash(text) {
  let value = 2166136261;
  for (const letter of text) value = Math.imul(value ^ letter.codePointAt(0), 16777619);
  return value >>> 4;
}

export const yearOf = (film) => String(film[model.yearColumn] ?? film.title?.match(/\((\d{4})\)\s*$/)?.[1] ?? "");
export const genresOf = (film) => [film[model.genreColumn] ?? []].flat().map(String);

export function runtimeOf(film) {
  const minutes = Math.round(film[model.runtimeColumn]);
  return minutes >= 60 ? `${Math.floor(minutes / 60)} h ${minutes % 60} min` : minutes > 0 ? `${minutes} min` : "";
}

export const dotted = (...parts) => parts.flat().filter(Boolean).join(" · ");
const hrefOf = (film) => link("item", { id: film.item });

/** Drawn from a hue and a motif that follow from the id. The catalog's image, if it loads, covers that. */
export function poster(film, ...caption) {
  const node = element("span.poster", {}, caption);
  node.dataset.motif = hash(film.item) % MOTIFS;
  node.style.setProperty("--hue", HUES[hash(`${film.item}hue`) % HUES.length]);
  const src = model.posters && film[model.posters];
  if (src) node.append(element("img", { alt: "", loading: "lazy", referrerPolicy: "no-referrer", onerror: ({ target }) => target.remove(), src }));
  return node;
}

export function card(film, badge = "") {
  const name = element("h3.name", {}, film.display_title);
  const year = element("span.year", {}, dotted(yearOf(film), runtimeOf(film)));
  const reason = capitalized(film.reason ?? "");
  const node = element(
    "li.card",
    {},
    element("a", { href: hrefOf(film), title: film.title ?? "" }, model.posters ? [poster(film), name, year] : poster(film, year, name)),
    bookmark(film),
    badge && element("span.badge", {}, badge),
    element("p.genres", {}, dotted(genresOf(film))),
    element("p.reason", { title: reason }, reason),
    rating(film),
  );
  node.dataset.item = film.item;
  return node;
}

export function line(film, ...controls) {
  const text = element(
    "span",
    {},
    element("b.name", {}, film.display_title),
    " ",
    element("span.year", {}, yearOf(film)),
    element("small.genres", {}, dotted(genresOf(film))),
  );
  return element("li.line", {}, element("a", { href: hrefOf(film), title: film.title ?? "" }, poster(film), text), controls);
}
