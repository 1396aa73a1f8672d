// What stands around every view: the search box, the links to the views, and the footer.

import { here, link, refresh } from "./address.js";
import { byId, element, icon } from "./dom.js";
import { chooseFile } from "./imports.js";
import { model } from "./model.js";
import { searchBox } from "./search.js";
import { check, shelf } from "./taste.js";
import { capitalized, counted, number, words } from "./words.js";

function described(q) {
  return element("a.describe", { href: link("about", { q }) }, icon("spark"), `${capitalized(words.item)}s that fit “${q}”`, element("kbd", {}, "Enter"));
}

const search = searchBox("Search", "ratings", described);
const query = search.querySelector("input");

export function buildFrame() {
  if (!search.isConnected) byId("search").append(search);
  query.placeholder = words.search;
  byId("import").title = capitalized(words.exports);
  byId("import").hidden = false;
  document.querySelector('[data-view="watchlist"] .name').textContent = words.watchlist;
  document.body.classList.toggle("with-posters", Boolean(model.posters));
  byId("about").textContent = `${model.model} · ${counted(model.users, "user")} · ${counted(model.items, words.item)} ·`;
}

export async function showFrame() {
  const tabs = [...document.querySelectorAll("nav a")];
  for (const tab of tabs) Object.assign(tab, { href: link(tab.dataset.view), ariaCurrent: tab.dataset.view === here().view ? "page" : null });
  if (!model.identity) return;
  await check().catch(() => {}); // The view reports a server that is down.
  for (const count of document.querySelectorAll("nav .count")) {
    const { length } = shelf(count.closest("a").dataset.view);
    count.textContent = length ? number(length) : "";
  }
}

byId("import").onclick = () => chooseFile("ratings");
// A link to the address that is already there would do nothing.
document.querySelector("nav").onclick = ({ target }) => {
  if (target.closest("a")?.hash !== location.hash) return;
  refresh();
  scrollTo(0, 0);
};
byId("skip").onclick = () => document.querySelector("h1")?.focus();
addEventListener("keydown", (event) => {
  if (event.key === "/" && !event.target.matches("input:not([type=range])")) {
    event.preventDefault();
    query.focus();
    query.select();
  }
});
