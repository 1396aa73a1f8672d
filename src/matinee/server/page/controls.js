// Stars, thumbs and the bookmark. Each shows what is stored, and a click on one never moves a list.

import { element, icon, iconButton } from "./dom.js";
import { STARS, model, outOf, reactionOf } from "./model.js";
import * as storage from "./storage.js";
import { mention } from "./toast.js";
import { words } from "./words.js";

const markers = new WeakMap();

/** Make `node` follow the storage. */
function marked(node, mark) {
  node.classList.add("marked");
  markers.set(node, mark);
  mark();
  return node;
}

export function markAll() {
  for (const node of document.querySelectorAll(".marked")) markers.get(node)();
}

function say(key, opinion, text) {
  mention(text, { Undo: opinion ? storage.save([{ ...key, ...opinion }]) : storage.save([], [key]) });
}

const keyFor = (shelf, { item, title }) => ({ shelf, item, title });
const clear = (key, name) => say(key, null, `Removed the rating of ${name}.`);

/** Pressing a star again makes it a half, and once more clears it. */
function stars(key, name) {
  const given = () => storage.find(key)?.stars;
  const buttons = Array.from({ length: STARS }, (_, at) => {
    const whole = at + 1;
    const onclick = () => {
      const stars = given() === whole ? whole - 0.5 : whole;
      if (given() === whole - 0.5) clear(key, name);
      else say(key, { stars }, `Rated ${name} ${outOf(stars)}.`);
    };
    // The group is one stop for Tab, and the arrow keys move within it.
    const onkeydown = ({ key }) => ({ ArrowLeft: buttons[at - 1], ArrowRight: buttons[at + 1] })[key]?.focus();
    const labels = { ariaLabel: `Rate ${name} ${outOf(whole)}`, title: `${outOf(whole)}; again for a half` };
    return element("button.icon", { ...labels, onclick, onkeydown, tabIndex: at ? -1 : 0 }, icon("star"), icon("star"));
  });
  const group = element("span.stars", { role: "group" }, buttons);
  return marked(group, () => {
    const stars = given();
    group.ariaLabel = stars === undefined ? `${name}, not rated` : `${name}, rated ${outOf(stars)}`;
    buttons.forEach((star, at) => {
      star.style.setProperty("--lit", Math.min(Math.max((stars ?? 0) - at, 0), 1));
      star.ariaPressed = Math.ceil(stars) === at + 1;
    });
  });
}

/** Which of the three toggles stands for an entry. Stars have their own control, where the model takes them. */
function eventOf(entry) {
  const event = entry && (entry.event ?? reactionOf(entry).event);
  return !event || event === "like" || event === "dislike" ? event : "watched";
}

function toggle(key, name, event, label) {
  const isOn = () => eventOf(storage.find(key)) === event;
  const node = iconButton(event, label, () => (isOn() ? clear(key, name) : say(key, { event }, `${label}.`)));
  return marked(node, () => {
    node.ariaPressed = isOn();
    node.disabled = event === "watched" && Boolean(storage.find(key)) && !isOn(); // It would replace an opinion.
  });
}

export function rating(film, shelf = "ratings") {
  const [key, name] = [keyFor(shelf, film), film.display_title];
  const labels = { like: `Liked ${name}`, dislike: `Disliked ${name}`, watched: `${words.seen}: ${name}` };
  const toggles = Object.entries(labels).map(([event, label]) => toggle(key, name, event, label));
  return element("div.rate", {}, model.hasStars && stars(key, name), element("span.toggles", {}, toggles));
}

export function remover(film, shelf) {
  const [key, name] = [keyFor(shelf, film), film.display_title];
  const node = iconButton("cross", `Remove the rating of ${name}`, () => clear(key, name));
  return marked(node, () => (node.disabled = !storage.find(key)));
}

export function bookmark(film) {
  const [key, name] = [keyFor("watchlist", film), film.display_title];
  const node = iconButton("bookmark", `${words.watchlist}: ${name}`, () => {
    const isOn = Boolean(storage.find(key));
    say(key, isOn ? null : {}, `${name} is ${isOn ? "no longer " : ""}${words.onWatchlist}.`);
  });
  return marked(node, () => (node.ariaPressed = Boolean(storage.find(key))));
}
