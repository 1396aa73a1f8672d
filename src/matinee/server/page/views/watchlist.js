// What was saved for later, the best for this person first.

import { post } from "../api.js";
import { line } from "../cards.js";
import { bookmark, rating } from "../controls.js";
import { button, element } from "../dom.js";
import { nothing } from "../filters.js";
import { chooseFile } from "../imports.js";
import { empty, heading, paged } from "../parts.js";
import { MOST_IDS, rowOf, shelf } from "../taste.js";
import { counted, words } from "../words.js";
import { introduction, question } from "./lists.js";

export const savedIds = () => shelf("watchlist").slice(-MOST_IDS).map(({ item }) => item);

export async function watchlist(params) {
  const among = savedIds();
  if (!among.length) {
    const advice = `Press the bookmark on any ${words.item}, or import ${words.exports}.`;
    return { head: heading(words.tonight), body: [empty("Nothing saved yet", advice, button("Import", () => chooseFile("ratings")))] };
  }
  const asked = { ...question(params), among };
  const { items, notes, node } = await paged((page) => post("v1/recommendations", { ...asked, ...page }));
  const intro = await introduction(items, params);
  const rated = new Set(asked.history.map(({ item }) => item));
  const seen = shelf("watchlist").filter(({ item }) => rated.has(item)).map(rowOf);
  const lines = element("ol.lines", {}, seen.map((film) => line(film, rating(film), bookmark(film))));
  const order = intro.isPersonal ? "the best for you first" : "the most popular first";
  return {
    head: heading(words.tonight, `${counted(among.length - seen.length, words.item)}, ${order}. ${intro.lead}`),
    notes: [...intro.notes, ...notes],
    body: [items.length ? node : nothing("Nothing is left to choose from."), ...(seen.length ? [element("h2", {}, `${words.seen} already`), lines] : [])],
    filters: "plain",
    follows: ["ratings", "watchlist"],
  };
}
