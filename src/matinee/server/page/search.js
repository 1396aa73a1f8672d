// Search as you type. Results can be rated where they stand, while the list behind them changes.

import { ask, latestOnly } from "./api.js";
import { show } from "./films.js";

const [box, query, found, list, status] = ["search", "query", "found", "found-list", "found-status"].map((id) =>
  document.getElementById(id),
);

export function startSearch(columns) {
  const search = latestOnly(async (isStale) => {
    const q = query.value.trim();
    const { items, message } = q
      ? await ask("GET", "v1/search", [["q", q], ["n", 7], ...columns.map((name) => ["columns", name])]).catch((error) => error)
      : { items: [] };
    if (isStale()) return;
    show(list, "result", items ?? []);
    status.textContent = message ?? (items.length ? "" : `No title is close to “${q}”.`);
    found.hidden = !q || !box.contains(document.activeElement);
  });
  query.oninput = search;
  query.onfocus = query.onclick = () => (found.hidden = !query.value.trim());
  if (query.value) search();

  const close = () => (found.hidden = true);
  for (const kind of ["pointerdown", "focusin"]) addEventListener(kind, ({ target }) => box.contains(target) || close());
  list.onclick = ({ target }) => target.closest("a") && close();

  box.onkeydown = (event) => {
    const stops = [query, ...list.querySelectorAll("a")];
    const at = stops.indexOf(event.target.closest("li")?.querySelector("a") ?? query);
    const step = { ArrowDown: 1, ArrowUp: -1, Enter: at ? 0 : 1 }[event.key];
    if (step) {
      event.preventDefault();
      stops[at + step]?.focus();
    } else if (event.key === "Escape") {
      query.focus();
      close();
    }
  };
  addEventListener("keydown", (event) => {
    if (event.key === "/" && !event.target.matches("input:not([type=range]), select")) {
      event.preventDefault();
      query.focus();
      query.select();
    }
  });
}
