// The stored entries that belong to the catalog in service, and the histories made of them.
//
// Shelves: "ratings", "watchlist", "guest" (a second person's ratings) and "unmatched" (rows of imports).

import { get, post } from "./api.js";
import { model, opinionOf, reactionOf } from "./model.js";
import * as storage from "./storage.js";
import { counted, listed } from "./words.js";

export const MOST_IDS = 10_000; // In one request.
const SHELVES = ["ratings", "watchlist", "guest"];

const catalog = new Map(); // An id's row, or null if the catalog has none.
export const forgetCatalog = () => catalog.clear();

/** The catalog's row for a stored entry, provided that its id still has the same title. */
export function rowOf({ item, title }) {
  const row = catalog.get(item);
  return row && (row.title ?? null) === (title ?? null) ? row : null;
}

/** Look up the ids that have not been yet. */
export async function check(entries = storage.all(...SHELVES)) {
  const ids = [...new Set(entries.map(({ item }) => item))].filter((id) => !catalog.has(id));
  while (ids.length) {
    const items = ids.splice(0, MOST_IDS);
    const found = await post("v1/items/lookup", { items, columns: model.asked });
    for (const id of items) catalog.set(id, null);
    for (const row of found.items) catalog.set(row.item, row);
  }
  settleOldRatings();
}

/** Ratings of format 1 are on the scale of the first model that has their titles, if they fit it. */
function settleOldRatings() {
  const old = shelf("ratings").filter((entry) => "rating" in entry);
  const fits = old.every(({ rating }) => !model.scale || rating <= model.scale[1]);
  if (old.length && fits) storage.save(old.map(({ shelf, item, title, rating }) => ({ shelf, item, title, ...opinionOf({ rating }) })));
}

export const shelf = (name) => storage.all(name).filter(rowOf);

/** What was said of another catalog. It is kept, but counts for nothing here. */
export const setAside = (...shelves) => storage.all(...shelves).filter((entry) => !rowOf(entry));

export const isOpinion = ({ stars, event }) => stars !== undefined || event === "like" || event === "dislike";

/** A person as a request takes them. What was typed or imported has no order that says what comes next. */
export function person(name, user = null) {
  const history = shelf(name).slice(-MOST_IDS).map((entry) => ({ item: entry.item, ...reactionOf(entry) }));
  return { user, history, ordered: false };
}

/** "3 ratings and 2 more without one". */
export function summary(name) {
  const entries = shelf(name).slice(-MOST_IDS);
  const rated = entries.filter(isOpinion).length;
  return listed([rated && counted(rated, "rating"), rated < entries.length && counted(entries.length - rated, "unrated title")]);
}

/** What is known of a person, in words, and a note if their `user` is not known. */
export async function basis(name, user) {
  const isKnown = user && (await get("v1/info", { user })).user_known;
  const notes = user && !isKnown ? [`nothing is known of user ${user}`] : [];
  return { text: listed([isKnown && `the history of user ${user}`, summary(name)]), notes };
}
