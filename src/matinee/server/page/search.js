// Search as you type. Results can be rated where they stand, while the list behind them changes.

import { refresh } from "./address.js";
import { get, latestOnly } from "./api.js";
import { line } from "./cards.js";
import { bookmark, rating } from "./controls.js";
import { element, icon } from "./dom.js";
import { model } from "./model.js";

const RESULTS = 7;

/** A search box whose ratings go on `shelf`. `offer(text)` may give a link, which heads the results and takes Enter. */
export function searchBox(label, shelf, offer = () => null) {
  const input = element("input", { type: "search", maxLength: 200, autocomplete: "off", ariaLabel: label, placeholder: label });
  const [first, list, status] = [element("div"), element("ul.lines", { ariaLabel: "Search results" }), element("p", { role: "status" })];
  const found = element("div.found", { hidden: true }, first, list, status);
  const box = element("search", {}, icon("lens"), input, found);
  const typed = () => input.value.trim();
  const open = () => (found.hidden = !typed());
  const close = () => (found.hidden = true);

  input.oninput = latestOnly(async (isStale) => {
    const q = typed();
    first.replaceChildren(offer(q) ?? "");
    open();
    const { items = [], message } = q ? await get("v1/search", { q, n: RESULTS, columns: model.asked }).catch((error) => error) : {};
    if (isStale()) return;
    list.replaceChildren(...items.map((film) => line(film, rating(film, shelf), shelf === "ratings" && bookmark(film))));
    status.textContent = message ?? (items.length ? "" : `No title is close to “${q}”.`);
  });
  for (const kind of ["focus", "click"]) input.addEventListener(kind, open);
  for (const kind of ["pointerdown", "focusin"]) addEventListener(kind, ({ target }) => box.contains(target) || close());
  found.addEventListener("click", ({ target }) => (target.closest("a") ? close() : target.closest("button") && refresh()));

  box.onkeydown = (event) => {
    const stops = [input, ...found.querySelectorAll("a")];
    const at = stops.indexOf(event.target.closest("li")?.querySelector("a") ?? event.target);
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (step) {
      event.preventDefault();
      open();
      stops[at + step]?.focus();
    } else if (event.key === "Enter" && event.target === input && typed() && !event.isComposing) {
      event.preventDefault();
      if (first.firstElementChild) first.firstElementChild.click();
      else stops[1]?.focus();
    } else if (event.key === "Escape") {
      input.focus();
      close();
    }
  };
  return box;
}
