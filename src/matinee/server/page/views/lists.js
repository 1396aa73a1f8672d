// The personal lists: the home page, all picks, and those that fit a description.

import { current, link } from "../address.js";
import { get, post } from "../api.js";
import { element } from "../dom.js";
import { conditions, reranking, interests, nothing } from "../filters.js";
import { model } from "../model.js";
import { heading, paged, row } from "../parts.js";
import { basis, person } from "../taste.js";
import { words } from "../words.js";

const ROW_LENGTH = 12;
const CLOSE_TITLE = 0.6; // The score in a search from which the words may well be a title.

/** What every personal list asks. */
export function question(params) {
  const asker = person("ratings", params.get("user"));
  return { ...asker, interests: interests(asker), where: conditions(), why: true, columns: model.asked };
}

/** A list is only called personal if the model made it so. */
export async function introduction(films, params) {
  const { text, notes } = await basis("ratings", params.get("user"));
  const isPersonal = Boolean(text) && (!films.length || films.some(({ source }) => source === "personal"));
  const advice = text ? `Too little follows from ${text}. Rate a few more.` : `Rate a few ${words.item}s that you know, or import ${words.exports}.`;
  return { title: isPersonal ? "Picked for you" : "Popular picks", lead: isPersonal ? `Based on ${text}.` : advice, isPersonal, notes };
}

export async function home(params) {
  const { rows, notes = [] } = await post("v1/home", { ...question(params), n: ROW_LENGTH });
  const intro = await introduction(rows[0]?.items ?? [], params);
  const body = rows.map(({ title, kind, items }) => row(title, items, kind === "top" && link("picks", current())));
  return {
    head: heading(intro.title, intro.lead),
    notes: [...intro.notes, ...notes],
    body: body.length ? body : [nothing("Nothing is left that you do not know.")],
    filters: "plain",
    follows: ["ratings"],
  };
}

export async function picks(params) {
  const asked = { ...question(params), ...reranking() };
  const { items, notes, node } = await paged((page) => post("v1/recommendations", { ...asked, ...page }));
  const intro = await introduction(items, params);
  return {
    head: heading(intro.title, intro.lead),
    notes: [...intro.notes, ...notes],
    body: [items.length ? node : nothing("Nothing is left that you do not know.")],
    filters: "reranking",
    follows: ["ratings"],
  };
}

/** Words from the search box may be a title as well as a mood, so close titles come first. */
export async function about(params) {
  const q = params.get("q") ?? "";
  const asked = { ...question(params), ...reranking(), about: q };
  const [{ items, notes, node }, found, known] = await Promise.all([
    paged((page) => post("v1/recommendations", { ...asked, ...page })),
    get("v1/search", { q, n: ROW_LENGTH, where: conditions(), columns: model.asked }),
    basis("ratings", params.get("user")),
  ]);
  const titles = found.items.filter(({ score }) => score >= CLOSE_TITLE);
  const named = titles.length ? [row("By that name", titles), element("h2", {}, "By description")] : [];
  return {
    head: heading(`“${q}”`, known.text && `Based on these words and ${known.text}.`),
    notes: [...known.notes, ...notes],
    body: [...named, items.length ? node : nothing("Nothing fits these words.")],
    filters: "reranking",
    follows: ["ratings"],
  };
}
