// All of one person's ratings, to be changed in place, downloaded or cleared.

import { link, refine, refresh } from "../address.js";
import { line } from "../cards.js";
import { rating, remover } from "../controls.js";
import { button, confirmed, element } from "../dom.js";
import { download, fileOf } from "../download.js";
import { chooseFile, importFile, lastImport, undoImport } from "../imports.js";
import { LINES, empty, heading, paged, slicesOf } from "../parts.js";
import * as storage from "../storage.js";
import { rowOf, setAside, shelf, summary } from "../taste.js";
import { announce } from "../toast.js";
import { counted, words } from "../words.js";
import { doubts } from "./review.js";
import { guestName } from "./together.js";

const liking = ({ stars, event }) => stars ?? { like: 4, dislike: 2 }[event] ?? 0;
const ORDERS = {
  Latest: () => 0,
  Best: (a, b) => liking(b) - liking(a),
  Name: (a, b) => rowOf(a).display_title.localeCompare(rowOf(b).display_title),
};

const notice = (text, action) => element("div.notice", {}, element("p", {}, text), action);

/** Every entry that is meant for these shelves, including those of other catalogs and those not matched. */
const everything = (shelves) => storage.all().filter((entry) => shelves.includes(entry.to ?? entry.shelf) && !entry.isSettled);

function notices(name, shelves) {
  const [open, last, aside] = [doubts().length, lastImport(), setAside(...shelves)];
  const titled = aside.filter(({ title }) => title);
  const match = () => importFile(fileOf(titled, "earlier-ratings.csv"), name);
  return [
    open && notice(`To check: ${counted(open, "imported title")} that did not match exactly.`, element("a.link", { href: link("review") }, "Review")),
    last && notice(`Last imported: ${last.name}.`, button("Undo this import", () => undoImport(last), "link")),
    aside.length && notice(`Kept, but not used: ${counted(aside.length, "title")} from another catalog.`, titled.length && button("Match by title", match, "link")),
  ].filter(Boolean);
}

async function clear(name) {
  const entries = [...shelf(name), ...storage.all("unmatched").filter(({ to }) => to === name)];
  if (!(await confirmed(`Clear ${summary(name)}?`, "Clear"))) return;
  const undo = storage.save([], entries);
  announce("Cleared.", { Undo: () => (undo(), refresh()) });
  refresh();
}

export async function ratings(params) {
  const name = params.get("of") === "guest" ? "guest" : "ratings";
  const shelves = name === "guest" ? [name] : [name, "watchlist"];
  const order = Object.keys(ORDERS).find((one) => one === params.get("order")) ?? "Latest";
  const films = shelf(name).reverse().sort(ORDERS[order]).map(rowOf);
  const { node } = await paged(slicesOf(films), { ...LINES, draw: (film) => line(film, rating(film, name), remover(film, name)) });
  const sorter = (one) => element("button", { ariaPressed: one === order, onclick: () => refine({ order: one }) }, one);
  const actions = element(
    "div.actions",
    {},
    button("Import", () => chooseFile(name)),
    everything(shelves).length && button("Download", () => download(everything(shelves), `matinee-${name}.csv`)),
    films.length && [button("Clear all", () => clear(name)), element("div.chips", { role: "group", ariaLabel: "Order" }, Object.keys(ORDERS).map(sorter))],
  );
  const title = name === "guest" ? `Ratings of ${guestName()}` : "Your ratings";
  const advice = `Search for ${words.item}s that you know and rate them, or import ${words.exports}.`;
  return {
    head: heading(title, "They are kept in this browser only. Download them to keep a copy."),
    body: [element("div.narrow", {}, actions, notices(name, shelves), films.length ? node : empty("No ratings yet", advice))],
  };
}
