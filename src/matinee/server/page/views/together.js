// One list for the visitor and a second person, whose ratings are kept apart on the shelf "guest".

import { link, refine, refresh } from "../address.js";
import { post } from "../api.js";
import { card } from "../cards.js";
import { button, element } from "../dom.js";
import { conditions, nothing } from "../filters.js";
import { chooseFile } from "../imports.js";
import { model } from "../model.js";
import { CARDS, empty, heading, paged } from "../parts.js";
import { searchBox } from "../search.js";
import * as storage from "../storage.js";
import { basis, person, shelf } from "../taste.js";
import { listed, words } from "../words.js";
import { savedIds } from "./watchlist.js";

const NAME = { shelf: "settings", item: "guest" };
const YOU = "you";
export const guestName = () => storage.find(NAME)?.name || "your guest";

// The panel is made once, so that its search stays open while the list below it changes.
const name = element("input", { ariaLabel: "Their name", placeholder: "Their name", maxLength: 40, autocomplete: "off" });
name.onchange = () => (storage.save([{ ...NAME, name: name.value.trim() }]), refresh());
const onlySaved = element("input", { type: "checkbox", onchange: () => refine({ saved: onlySaved.checked ? 1 : null }) });
const onlySavedText = element("span");
const theirs = element("a.link", {}, "Their ratings");
const panel = element(
  "div.panel",
  {},
  name,
  searchBox("Search, and rate for them", "guest"),
  button("Import their ratings", () => chooseFile("guest")),
  element("div.actions", {}, theirs, element("label", {}, onlySaved, onlySavedText)),
);

function showPanel(params) {
  if (document.activeElement !== name) name.value = storage.find(NAME)?.name ?? "";
  Object.assign(theirs, { href: link("ratings", { of: "guest" }), hidden: !shelf("guest").length });
  onlySaved.checked = params.has("saved");
  onlySaved.parentElement.hidden = !savedIds().length && !params.has("saved");
  onlySavedText.textContent = `Only what is ${words.onWatchlist}`;
  return panel;
}

export async function together(params) {
  const [user, guest] = [params.get("user"), guestName()];
  if (!shelf("guest").length) {
    const advice = `Rate a few ${words.item}s for them above, or import ${words.exports} of theirs. Your own ratings stay as they are.`;
    const head = heading(words.together, "Find what is new to you both, and what neither would dislike.");
    return { head, panel: () => showPanel(params), body: [empty("Who is joining you?", advice)] };
  }
  const members = [{ name: YOU, ...person("ratings", user) }, { name: guest, ...person("guest") }];
  const asked = { members, among: params.has("saved") ? savedIds() : null, where: conditions(), why: true, columns: model.asked };
  const draw = (film) => card(film, film.suits.length > 1 ? "For both" : `For ${film.suits[0]}`);
  const [{ items, notes, node }, yours, theirs] = await Promise.all([
    paged((page) => post("v1/group", { ...asked, ...page }), { ...CARDS, draw }),
    basis("ratings", user),
    basis("guest"),
  ]);
  return {
    head: heading(words.together, `Based on ${listed([yours.text && `${yours.text} from you`, `${theirs.text} from ${guest}`])}.`),
    panel: () => showPanel(params),
    notes: [...yours.notes, ...notes],
    body: [items.length ? node : nothing("Nothing is new to you both.")],
    filters: "plain",
    follows: ["ratings", "guest"],
  };
}
