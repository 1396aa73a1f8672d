// Taking in an export. Each entry that an import writes names it in `from`, and keeps what it replaced in `was`,
// so the import can be undone at any later time without touching what was changed since.

import { here, link, refresh } from "./address.js";
import { upload } from "./api.js";
import { byId, element } from "./dom.js";
import { opinionOf } from "./model.js";
import * as storage from "./storage.js";
import { isOpinion } from "./taste.js";
import { announce, mention } from "./toast.js";
import { counted, listed, number, sentence, words } from "./words.js";

/** Whether an entry says anything new. That a film was watched never replaces what one thought of it. */
export function adds(entry, before = storage.find(entry)) {
  if (!before) return true;
  return isOpinion(entry) && ["stars", "event", "count"].some((name) => entry[name] !== before[name]);
}

/** A row that has no item yet. `to` is the shelf that it is meant for. */
export function unmatched(to, { title, year = null, candidates = [] }, opinion) {
  const near = candidates.map(({ item, title }) => ({ item, title }));
  return { shelf: "unmatched", item: `${to} ${year}`, title, year, to, near, ...opinion };
}

/** The entries in an answer of /v1/history, one for each title. A guest's watchlist is left out. */
function entriesOf(answer, shelf) {
  const guesses = new Map(answer.guesses.map((guess) => [guess.item, guess.for]));
  const matched = (shelf, row) => ({ shelf, item: row.item, title: row.title, guess: guesses.get(row.item), ...opinionOf(row) });
  const entries = [
    ...answer.items.map((row) => matched(shelf, row)),
    ...answer.watchlist.map((row) => matched("watchlist", row)),
    ...answer.unmatched.map((row) => unmatched(row.watchlist ? "watchlist" : shelf, row, opinionOf(row))),
  ];
  const latest = new Map();
  for (const entry of entries.filter((entry) => shelf === "ratings" || (entry.to ?? entry.shelf) === shelf)) {
    if (adds(entry, latest.get(storage.keyOf(entry)) ?? null)) latest.set(storage.keyOf(entry), entry);
  }
  return [...latest.values()];
}

function outcomeOf(entry) {
  const before = storage.find(entry);
  if (entry.shelf === "unmatched") return "unmatched";
  if (!adds(entry)) return "kept";
  if (entry.shelf === "watchlist") return "saved";
  return !isOpinion(entry) ? "seen" : before && isOpinion(before) ? "changed" : "rated";
}

function report(entries) {
  const outcomes = entries.map(outcomeOf);
  const wordings = {
    rated: (count) => counted(count, "new rating"),
    changed: (count) => counted(count, "changed rating"),
    seen: (count) => `${number(count)} marked as ${words.seen.toLowerCase()}`,
    saved: (count) => `${number(count)} ${words.onWatchlist}`,
    kept: (count) => `${number(count)} already here`,
    unmatched: (count) => `${number(count)} not matched`,
  };
  const parts = Object.entries(wordings).map(([name, wording]) => {
    const count = outcomes.filter((outcome) => outcome === name).length;
    return count && wording(count);
  });
  return listed(parts) || "nothing to add";
}

export async function importFile(file, shelf) {
  announce(`Reading ${file.name}…`);
  const answer = await upload("v1/history", file, { name: file.name }).catch((error) => error);
  if (answer instanceof Error) return announce(`Could not import ${file.name}: ${answer.message}`);
  storage.sync();
  const [entries, from] = [entriesOf(answer, shelf), { name: file.name, time: Date.now() }];
  // The server's note on what it matched counts rows; the report counts titles.
  const notes = (answer.notes ?? []).filter((note) => !note.startsWith("matched ")).map(sentence);
  const text = [`${file.name}: ${report(entries)}.`, ...notes].join(" ");
  const written = entries.filter((entry) => adds(entry)).map((entry) => ({ ...entry, from, was: storage.find(entry) }));
  storage.save(written);
  const isDoubtful = written.some((entry) => entry.guess || entry.shelf === "unmatched");
  announce(text, {
    ...(isDoubtful && { Review: () => (location.hash = link("review")) }),
    ...(written.length && { Undo: () => undoImport(from) }),
  });
  if (written.length && written.every((entry) => (entry.to ?? entry.shelf) === "watchlist") && here().view !== "watchlist") {
    location.hash = link("watchlist");
  } else {
    refresh();
  }
}

export function chooseFile(shelf) {
  const input = element("input", { id: "file", type: "file", accept: ".csv,.zip,.txt,.tsv", hidden: true });
  input.onchange = () => input.files.length && importFile(input.files[0], shelf);
  byId("file").replaceWith(input);
  input.click();
}

/** The latest import of which anything is left. */
export const lastImport = () => storage.all().reduce((last, { from }) => (from?.time > (last?.time ?? 0) ? from : last), null);

export function undoImport({ name, time }) {
  const entries = storage.all().filter(({ from }) => from?.time === time);
  const redo = storage.save(entries.flatMap(({ was }) => was ?? []), entries.filter(({ was }) => !was));
  mention(`Took back the import of ${name}.`, { Redo: () => (redo(), refresh()) });
  refresh();
}
