// Entries as a CSV file that /v1/history, and so this page and `matinee recommend --history`, read again.

import { element } from "./dom.js";
import { model } from "./model.js";
import { rowOf } from "./taste.js";

/** A spreadsheet would run a cell that starts like a formula. */
function cell(value) {
  const text = String(value ?? "");
  const safe = /^[=+\-@\t\r]/.test(text) && !/^-[\d.]+$/.test(text) ? `'${text}` : text;
  return /[",\r\n]/.test(safe) ? `"${safe.replaceAll('"', '""')}"` : safe;
}

function fieldsOf(entry) {
  const row = entry.shelf !== "unmatched" && rowOf(entry);
  return {
    item: row || !entry.title ? entry.item : null, // Another catalog's id would name something else.
    title: entry.title,
    year: row ? row[model.yearColumn] : entry.year,
    star_value: entry.stars, // A column of this name is read as out of five, whatever the model's scale.
    count: entry.count,
    event: (entry.to ?? entry.shelf) === "watchlist" ? "watchlist" : entry.event === "watched" ? null : entry.event,
  };
}

export function fileOf(entries, name) {
  const rows = entries.map(fieldsOf);
  const columns = Object.keys(rows[0]).filter((column) => column === "event" || rows.some((row) => cell(row[column])));
  const lines = [columns, ...rows.map((row) => columns.map((column) => cell(row[column])))];
  return new File(["\ufeff", ...lines.map((cells) => `${cells.join(",")}\r\n`)], name, { type: "text/csv" });
}

export function download(entries, name) {
  element("a", { href: URL.createObjectURL(fileOf(entries, name)), download: name }).click();
}
