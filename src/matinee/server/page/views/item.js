// One film: what the catalog says of it, what the visitor would make of it, and its like.

import { link } from "../address.js";
import { get, post } from "../api.js";
import { card, dotted, poster, runtimeOf, yearOf } from "../cards.js";
import { bookmark, rating } from "../controls.js";
import { element } from "../dom.js";
import { conditions, nothing } from "../filters.js";
import { STARS, model, starsOf } from "../model.js";
import { CARDS, heading, paged } from "../parts.js";
import { person } from "../taste.js";
import { capitalized, number, sentence } from "../words.js";

const PLOT = /^(overview|plot|description|synopsis|summary)$/i;
const OF_NO_INTEREST = /^(id|title|(imdb|tmdb).?id)$|_id$/i;
const MOST_VALUES = 12;

/** A column's value. Names lead to the picks that have them. */
function value(column, held) {
  if (!["list", "category"].includes(model.columns[column])) return typeof held === "number" ? number(held) : String(held);
  const filter = (one) => (column === model.genreColumn ? { genre: one } : { where: `${column}=${one}` });
  const links = [held].flat().slice(0, MOST_VALUES).map((one) => element("a", { href: link("picks", filter(one)) }, String(one)));
  return links.flatMap((one, at) => [at ? ", " : "", one]);
}

function facts(columns) {
  const shownElsewhere = [model.yearColumn, model.runtimeColumn, model.posters];
  const isShown = ([name, held]) => String(held ?? "") && !shownElsewhere.includes(name) && !PLOT.test(name) && !OF_NO_INTEREST.test(name);
  const term = ([name, held]) => [element("dt", {}, capitalized(name.replaceAll("_", " "))), element("dd", {}, value(name, held))];
  return element("dl", {}, Object.entries(columns).filter(isShown).flatMap(term));
}

function prediction({ value, low, high }) {
  const hasRange = low !== undefined;
  const meter = element("span.meter", { ariaHidden: true });
  const marks = { value, low: low ?? value, high: high ?? value };
  for (const [name, rating] of Object.entries(marks)) meter.style.setProperty(`--${name}`, `${(100 * starsOf(rating)) / STARS}%`);
  return [
    element("p", {}, "Predicted for you: ", element("b", {}, value.toFixed(1)), ` of ${number(model.scale[1])}`),
    hasRange && meter,
    hasRange && element("p.quiet", {}, `Likely between ${low.toFixed(1)} and ${high.toFixed(1)}.`),
  ];
}

/** Under the heading "More like Heat", a reason need not start with "like Heat". */
const draw = (film) => card({ ...film, reason: film.reason.replace(/^like .*?(; |$)/, "") });

export async function item(params) {
  const id = params.get("id") ?? "";
  const asked = { item: id, where: conditions(), why: true, columns: model.asked };
  const [found, similar] = await Promise.all([
    post("v1/item", { item: id, ...person("ratings", params.get("user")) }),
    paged((page) => get("v1/similar", { ...asked, ...page }), { ...CARDS, draw }),
  ]);
  const film = { ...found.columns, ...found };
  const plot = Object.entries(found.columns).find(([name, held]) => PLOT.test(name) && held)?.[1];
  const forYou = [...(model.hasStars && found.prediction ? prediction(found.prediction) : []), found.reason && element("p.why", {}, sentence(found.reason))];
  const hero = element(
    "article.hero",
    {},
    poster(film),
    element("header", {}, heading(film.display_title, dotted(yearOf(film), runtimeOf(film))), element("div.yours", {}, rating(film), bookmark(film))),
    element("div.details", {}, plot && element("p.plot", {}, String(plot)), facts(found.columns)),
    forYou.some(Boolean) && element("aside.forecast", {}, forYou),
  );
  return {
    head: [hero, element("h2", {}, `More like ${film.display_title}`)],
    notes: [...(found.notes ?? []), ...similar.notes],
    body: [similar.items.length ? similar.node : nothing("Too little is known of this title.")],
    filters: "plain",
  };
}
