// The filters above a list. They show what the address says, and change it.

import { here, refine } from "./address.js";
import { button, byId, element, icon } from "./dom.js";
import { model } from "./model.js";
import { empty } from "./parts.js";

const LABELS = {
  genre: (value) => value,
  from: (value) => `From ${value}`,
  to: (value) => `To ${value}`,
  minutes: (value) => `Up to ${value} min`,
  where: (value) => value.replace(/(?<![<>!])=/, ": "),
  diversity: (value) => `Variety ${value}`,
  novelty: (value) => `Discovery ${value}`,
  user: (value) => `User ${value}`,
};
const form = byId("filters");
const values = (name) => here().params.getAll(name);
const toggle = (name, value) => refine({ [name]: values(name).includes(value) ? values(name).filter((one) => one !== value) : [...values(name), value] });

/** The address's filters as the server's `where`. */
export function conditions() {
  const condition = (column, relation, value) => column && value && `${column}${relation}${value}`;
  return [
    condition(model.genreColumn, "=", values("genre").join("|")),
    condition(model.yearColumn, ">=", values("from")[0]),
    condition(model.yearColumn, "<=", values("to")[0]),
    condition(model.runtimeColumn, "<=", values("minutes")[0]),
    ...values("where"),
  ].filter(Boolean);
}

/** With no history to go by, each chosen genre gets its share of a list. */
export function interests({ user, history }) {
  return user || history.length || !model.genreColumn ? [] : values("genre").map((genre) => `${model.genreColumn}=${genre}`);
}

export const reranking = () => ({ diversity: Number(values("diversity")[0] ?? 0), novelty: Number(values("novelty")[0] ?? 0) });

export const clearButton = () => button("Clear filters", () => refine({ genre: null, from: null, to: null, minutes: null, where: null }));

/** What stands in for a list without items. */
export function nothing(otherwise) {
  return conditions().length ? empty("Nothing matches", "No title passes these filters.", clearButton()) : empty("Nothing to show", otherwise);
}

export function buildFilters() {
  const genres = (model.values[model.genreColumn] ?? []).filter((genre) => !genre.startsWith("(")).sort();
  byId("genres").replaceChildren(...genres.map((value) => element("button", { type: "button", value, onclick: () => toggle("genre", value) }, value)));
  const columns = { from: model.yearColumn, to: model.yearColumn, minutes: model.runtimeColumn };
  for (const [name, column] of Object.entries(columns)) form.elements[name].closest("label").hidden = !column;
}

/** `kind` is "plain", "reranking" for a list that takes those too, or nothing for a view without filters. */
export function showFilters(kind) {
  form.hidden = !kind;
  for (const label of form.querySelectorAll(".reranking")) label.hidden = kind !== "reranking";
  for (const chip of byId("genres").children) chip.ariaPressed = values("genre").includes(chip.value);
  for (const input of form.querySelectorAll("input")) {
    if (input !== document.activeElement) input.value = values(input.name)[0] ?? input.defaultValue;
  }
  const pills = [...here().params].filter(([name]) => Object.hasOwn(LABELS, name)).map(([name, value]) => {
    const text = LABELS[name](value);
    return element("button", { type: "button", ariaLabel: `Remove the filter ${text}`, onclick: () => toggle(name, value) }, text, icon("cross"));
  });
  byId("applied").replaceChildren(...pills);
}

form.onsubmit = (event) => event.preventDefault();
form.onchange = ({ target }) => refine({ [target.name]: target.value === target.defaultValue ? null : target.value.trim() });
byId("fine-tune").onclick = ({ currentTarget }) => {
  byId("tuning").hidden = !byId("tuning").hidden;
  currentTarget.ariaExpanded = !byId("tuning").hidden;
};
