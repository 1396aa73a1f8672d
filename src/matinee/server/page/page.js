// The page: one list, which follows the visitor's taste, the filters and the address (#like=ID).

import { ask, element, latestOnly } from "./api.js";
import { markRatings, model, show, spoken } from "./films.js";
import { startSearch } from "./search.js";
import * as taste from "./taste.js";

const PAGE_LENGTH = 24;
const LONGEST = 240;
const RATINGS_SHOWN = 200;
const GENRES_SHOWN = 20;

const $ = (id) => document.getElementById(id);
const filters = $("filters").elements;
const columns = [];
let length = PAGE_LENGTH;

const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
const chosenGenres = () => [...$("genres").children].map((chip) => chip.value).filter((one) => taste.genres.has(one));

function conditions() {
  const typed = { [`${model.genreColumn}=`]: filters.genre, "year>=": filters.from, "year<=": filters.to };
  return Object.entries(typed).flatMap(([start, input]) => (input.value ? [start + input.value] : []));
}

async function forYou() {
  const genres = chosenGenres();
  const user = filters.user.value.trim() || null;
  const question = {
    user,
    history: taste.history(),
    interests: genres.map((genre) => `${model.genreColumn}=${genre}`),
    where: conditions(),
    diversity: filters.diversity.valueAsNumber,
    novelty: filters.novelty.valueAsNumber,
    n: length,
    why: true,
    columns,
  };
  const { items } = await ask("POST", "v1/recommendations", [], JSON.stringify(question));
  if (items.length && items.every((film) => film.source === "popular")) {
    const advice = "Rate a few that you know, or pick a genre, and watch the list become yours.";
    return { items, heading: "Popular picks", lead: user ? `Nothing is known of user ${user}. ${advice}` : advice };
  }
  const basis = [user && `the history of user ${user}`, taste.ratings.size && counted(taste.ratings.size, "rating"), ...genres];
  const words = new Intl.ListFormat("en").format(basis.filter(Boolean));
  return { items, heading: "Picked for you", lead: words && `Based on ${words}.` };
}

async function like(item) {
  const query = [["item", item], ["n", length + 1], ["include_self", true]];
  query.push(...conditions().map((one) => ["where", one]), ...columns.map((name) => ["columns", name]));
  const [film, ...items] = (await ask("GET", "v1/similar", query)).items;
  return { items, heading: `More like ${spoken(film).name}`, lead: "The closest first." };
}

function showTrouble(title, text, action, act) {
  const [heading, paragraph, button] = $("trouble").children;
  heading.textContent = title;
  paragraph.textContent = text;
  Object.assign(button, { textContent: action, onclick: act, hidden: !action });
  $("trouble").hidden = false;
}

function showFailure(error, retry) {
  show($("list"), "card", []);
  $("lead").textContent = "";
  $("more").hidden = true;
  $("list").ariaBusy = false;
  showTrouble("The list could not be loaded", error.message, "Try again", retry);
}

function clearFilters() {
  filters.genre.value = filters.from.value = filters.to.value = "";
  refresh();
}

const refresh = latestOnly(async (isStale) => {
  const item = new URLSearchParams(location.hash.slice(1)).get("like");
  $("list").ariaBusy = true;
  $("back").hidden = !item;
  const view = await (item ? like(item) : forYou()).catch((error) => error);
  if (isStale()) return;
  if (view instanceof Error) return showFailure(view, refresh);
  $("heading").textContent = view.heading;
  $("lead").textContent = view.items.length ? view.lead : "";
  $("trouble").hidden = true;
  $("more").hidden = view.items.length < length || length >= LONGEST;
  show($("list"), "card", view.items);
  $("list").ariaBusy = false;
  if (view.items.length) return;
  if (conditions().length) showTrouble("Nothing matches", "No title passes these filters.", "Clear filters", clearFilters);
  else showTrouble("Nothing to show", item ? "Too little is known of this title." : "You have seen it all.");
});

function showTaste() {
  const { size } = taste.ratings;
  show($("rated"), "rating", [...taste.ratings.values()].slice(-RATINGS_SHOWN).reverse());
  $("rated-count").textContent = size ? size.toLocaleString("en") : "";
  $("unrated").hidden = size > 0;
  $("forget").hidden = !size;
  for (const chip of $("genres").children) chip.ariaPressed = taste.genres.has(chip.value);
  markRatings();
}

function notify(text) {
  $("notice").firstElementChild.textContent = text;
  $("notice").hidden = false;
}

async function importRatings() {
  const [file] = $("file").files;
  if (!file) return;
  try {
    const { items, notes } = await ask("POST", "v1/history", [], file);
    notify([`Imported ${counted(items.length, "title")} from ${file.name}.`, ...notes.map((note) => `It ${note}.`)].join(" "));
    location.hash = "";
    taste.remember(items);
  } catch (error) {
    notify(`Could not import ${file.name}: ${error.message}`);
  }
  $("file").value = "";
}

function adaptTo(info) {
  const facets = Object.keys(info.values);
  model.genreColumn = facets.find((name) => /genre|categor/i.test(name)) ?? facets[0];
  model.topRating = info.feedback === "stars" ? info.scale[1] : null;
  const hasYears = info.columns.year === "number";
  columns.push(...[model.genreColumn, hasYears && "year"].filter(Boolean));

  const genres = info.values[model.genreColumn] ?? [];
  const chip = (value) => element("button", { value, onclick: () => taste.toggleGenre(value) }, value);
  $("genres").append(...genres.slice(0, GENRES_SHOWN).sort().map(chip));
  filters.genre.append(...genres.toSorted().map((genre) => new Option(genre, genre)));
  $("moods").hidden = $("only").hidden = !genres.length;
  for (const label of document.querySelectorAll("label.year")) label.hidden = !hasYears;
  $("about").textContent = `${info.model} · ${counted(info.ratings, "rating")} · ${counted(info.items, "title")} ·`;
}

function listen() {
  taste.changes.addEventListener("change", () => {
    showTaste();
    refresh();
  });
  addEventListener("hashchange", async () => {
    length = PAGE_LENGTH;
    await refresh();
    $("heading").focus({ preventScroll: true });
    scrollTo(0, 0);
  });
  $("genres").onclick = () => (location.hash = "");
  $("filters").onchange = refresh;
  $("filters").onsubmit = (event) => event.preventDefault();
  $("more").onclick = () => {
    length += PAGE_LENGTH;
    refresh();
  };
  $("forget").onclick = () => confirm("Clear all your ratings?") && taste.forget([...taste.ratings.keys()]);
  $("import").onclick = () => $("file").click();
  $("file").onchange = importRatings;
  $("notice").lastElementChild.onclick = () => ($("notice").hidden = true);
  $("skip").onclick = () => $("heading").focus();
}

async function start() {
  const info = await ask("GET", "v1/info").catch((error) => showFailure(error, start));
  if (!info) return;
  adaptTo(info);
  listen();
  startSearch(columns);
  showTaste();
  refresh();
}

$("ratings").open = $("refine").open = !matchMedia("(max-width: 52rem)").matches;
start();
