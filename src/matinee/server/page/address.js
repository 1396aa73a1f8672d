// The view and its filters live in the address: #/picks?genre=Drama&n=48.

import { pairsOf } from "./api.js";

/** The view's name and its parameters. */
export function here() {
  const [, view, query] = location.hash.match(/^#\/(\w*)\??(.*)$/) ?? [];
  return { view: view || "home", params: new URLSearchParams(query) };
}

function spelled(view, params) {
  const query = String(new URLSearchParams(pairsOf(params).filter(([, value]) => value !== "")));
  return `#/${view === "home" ? "" : view}${query && "?"}${query}`;
}

/** A link to a view. Filters stay behind; only whose history is used goes along. */
export const link = (view, params = {}) => spelled(view, { user: here().params.get("user"), ...params });

/** The parameters in the address, as `link` takes them. */
export function current() {
  const { params } = here();
  return Object.fromEntries([...params.keys()].map((name) => [name, params.getAll(name)]));
}

/** Change some parameters, without a new step in the browser's history. */
export function amend(changes) {
  history.replaceState(history.state, "", spelled(here().view, { ...current(), ...changes }));
}

/** Ask the page to load its view again. */
export const refresh = () => dispatchEvent(new Event("refresh"));

export function refine(changes) {
  amend({ ...changes, n: null });
  refresh();
}
