// The rows of imports that matched only roughly, or not at all.

import { link } from "../address.js";
import { yearOf } from "../cards.js";
import { button, element } from "../dom.js";
import { adds, unmatched } from "../imports.js";
import { model, outOf, reactionOf } from "../model.js";
import { LINES, empty, heading, paged, slicesOf } from "../parts.js";
import * as storage from "../storage.js";
import { check, rowOf } from "../taste.js";
import { counted, words } from "../words.js";
import { guestName } from "./together.js";

export function doubts() {
  const entries = storage.all();
  return [...entries.filter((entry) => entry.guess && rowOf(entry)), ...entries.filter((entry) => entry.shelf === "unmatched" && !entry.isSettled)];
}

const named = (name, year) => (year && !name.includes(`(${year})`) ? `${name} (${year})` : name);
const nameOf = (film) => named(film.display_title, yearOf(film));

function said(entry) {
  const shelf = entry.to ?? entry.shelf;
  if (shelf === "watchlist") return words.watchlist;
  const event = entry.event ?? reactionOf(entry).event;
  const text = model.hasStars && !event ? outOf(entry.stars) : ({ like: "Liked", dislike: "Disliked" }[event] ?? words.seen);
  return shelf === "guest" ? `${text}, ${guestName()}` : text;
}

/** The choices for a row: the button's text, what to say after it, and the entries to write and to remove. */
function choices(entry) {
  const { stars, event, count, from, was } = entry;
  if (entry.guess) {
    const rejected = { ...unmatched(entry.shelf, { title: entry.guess }, { stars, event, count }), from };
    return [
      [`Yes, ${nameOf(rowOf(entry))}`, `Taken as ${nameOf(rowOf(entry))}.`, () => [[{ ...entry, guess: undefined }]]],
      ["No", "Left out.", () => [[rejected, ...(was ? [was] : [])], [entry]]],
    ];
  }
  // A settled row is kept, so that importing the file again does not bring the question back.
  const settled = { ...entry, near: [], isSettled: true };
  const accept = (film) => {
    const taken = { shelf: entry.to, item: film.item, title: film.title, stars, event, count, from };
    return [[settled, ...(adds(taken) ? [{ ...taken, was: storage.find(taken) }] : [])]];
  };
  const near = entry.near.map(rowOf).filter(Boolean);
  return [...near.map((film) => [nameOf(film), `Taken as ${nameOf(film)}.`, () => accept(film)]), ["Skip", "Left out.", () => [[settled]]]];
}

/** A row keeps its place once answered, and can be reopened. */
function doubt(entry) {
  const answers = element("div.actions");
  const show = (...nodes) => {
    const hadFocus = answers.contains(document.activeElement);
    answers.replaceChildren(...nodes);
    if (hadFocus) answers.querySelector("button").focus();
  };
  const choice = ([text, outcome, changes]) =>
    button(text, () => {
      const undo = storage.save(...changes());
      show(element("span", {}, outcome), button("Undo", () => (undo(), offer()), "link"));
    });
  const offer = () => show(...choices(entry).map(choice));
  offer();
  const name = entry.guess ?? named(entry.title, entry.year);
  return element("li.doubt", {}, element("p", {}, element("b", {}, name), element("small.genres", {}, said(entry))), answers);
}

export async function review() {
  const open = doubts();
  await check(open.flatMap(({ near }) => near ?? []));
  const { node } = await paged(slicesOf(open), { ...LINES, draw: doubt });
  const lead = `${counted(open.length, "title")} did not match exactly. Choose the one that you meant, if the catalog has it.`;
  const done = empty("Nothing to check", "Every imported title is settled.", element("a.button", { href: link("home") }, "See your picks"));
  return { head: heading("Check your import", open.length && lead), body: [open.length ? node : done] };
}
