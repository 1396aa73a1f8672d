// What views are put together from.

import { amend, here } from "./address.js";
import { card } from "./cards.js";
import { button, element, iconButton } from "./dom.js";
import { announce } from "./toast.js";

const LONGEST = 1000; // The server's limit on a list.
const FEW = 3; // So many cards fit on any screen that has the arrows.
export const CARDS = { style: "cards", size: 24, most: LONGEST, draw: (film) => card(film) };
export const LINES = { style: "lines", size: 200, most: Infinity };

export const heading = (text, lead) => [element("h1", { tabIndex: -1 }, text), element("p.lead", {}, lead)];

export function empty(title, text, ...actions) {
  return element("div.empty", {}, element("h2", {}, title), element("p.quiet", {}, text), element("div.actions", {}, actions));
}

/** Cards side by side, which scroll. */
export function row(title, films, href = null) {
  const list = element("ol", { ariaLabel: title }, films.map((film) => card(film)));
  const scroller = (name, label, sign) => {
    const node = iconButton(name, label, () => list.scrollBy({ left: sign * list.clientWidth * 0.85, behavior: "smooth" }));
    node.classList.add("repeatable");
    return Object.assign(node, { tabIndex: -1, hidden: films.length <= FEW }); // Tab scrolls the row by itself.
  };
  const all = href && element("a.link", { href }, "See all");
  const header = element("header", {}, element("h2", {}, title), all, scroller("left", "Earlier", -1), scroller("right", "Later", 1));
  return element("section.row", {}, header, list);
}

/**
 * A list with "Show more", as long as the address says. `ask({offset, n})` gives `{items, notes}`.
 * Resolves to its first answer, with the `node` that shows it.
 */
export async function paged(ask, { style, size, most, draw } = CARDS) {
  const first = Math.min(Math.max(parseInt(here().params.get("n")) || 0, size), most);
  const list = element(`ol.${style}`);
  const more = button("Show more", showMore, "button.more");

  async function extend(n) {
    const answer = await ask({ offset: list.children.length, n });
    list.append(...answer.items.map(draw));
    more.hidden = answer.items.length < n || list.children.length >= most;
    return answer;
  }

  async function showMore() {
    const shown = list.children.length;
    more.disabled = true;
    await extend(size).catch((error) => announce(error.message));
    more.disabled = false;
    if (!list.isConnected) return;
    amend({ n: list.children.length });
    list.children[shown]?.querySelector("a, button").focus({ preventScroll: true });
  }

  return { notes: [], ...(await extend(first)), node: element("div", {}, list, more) };
}

/** For `paged`, where all the items are at hand. */
export const slicesOf = (items) => ({ offset, n }) => ({ items: items.slice(offset, offset + n) });
