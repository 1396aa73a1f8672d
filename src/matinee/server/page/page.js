// The page: shows the view that the address names, and keeps the frame around it current.
//
// A view is an async function of the address's parameters. It gives nodes (`head`, `body`, perhaps a `panel`), `notes`,
// the kind of `filters` that it takes, and the shelves that it `follows`: when those change, it offers to update.

import { here, refresh } from "./address.js";
import { latestOnly } from "./api.js";
import { markAll } from "./controls.js";
import { button, byId, element, ignoreDoubleClicks } from "./dom.js";
import { buildFilters, clearButton, conditions, showFilters } from "./filters.js";
import { buildFrame, showFrame } from "./frame.js";
import { loadModel, model } from "./model.js";
import { empty, heading } from "./parts.js";
import * as place from "./place.js";
import * as storage from "./storage.js";
import { check, forgetCatalog } from "./taste.js";
import { announce } from "./toast.js";
import { item } from "./views/item.js";
import { about, home, picks } from "./views/lists.js";
import { ratings } from "./views/ratings.js";
import { review } from "./views/review.js";
import { together } from "./views/together.js";
import { watchlist } from "./views/watchlist.js";
import { sentence } from "./words.js";

const VIEWS = new Map(Object.entries({ home, picks, about, item, watchlist, together, ratings, review }));
let shown = null;

const stateOf = (entries, shelves = []) => JSON.stringify(entries.filter(({ shelf }) => shelves.includes(shelf)));

/** Resolves to whether the server has another model or catalog than the page knew. */
async function followModel() {
  if (!(await loadModel())) return false;
  forgetCatalog();
  place.forgetViews();
  buildFrame();
  buildFilters();
  return true;
}

async function load() {
  const { view, params } = here();
  if (!model.identity || shown?.hasFailed) await followModel();
  await check();
  const entries = storage.all();
  const made = await (VIEWS.get(view) ?? home)(params);
  return { ...made, state: stateOf(entries, made.follows) };
}

function failure(error) {
  const actions = [button("Try again", refresh), conditions().length && clearButton(), element("a.button", { href: "#/" }, "Home")];
  const body = Object.assign(empty(sentence(error.message), "Your ratings are safe in this browser.", ...actions), { role: "alert" });
  return { head: heading("This could not be loaded"), body: [body], hasFailed: true };
}

function render(view) {
  shown = view;
  const panel = view.panel?.();
  byId("head").replaceChildren(...view.head);
  if (!byId("panel").contains(panel ?? null)) byId("panel").replaceChildren(panel ?? "");
  byId("notes").replaceChildren(...[...new Set(view.notes)].map((note) => element("li.notice", {}, sentence(note))));
  byId("body").replaceChildren(...view.body);
  byId("main").ariaBusy = false;
  document.title = `${document.querySelector("h1").textContent} · Matinee`;
  showFilters(view.filters);
  showChanges();
}

function showChanges() {
  markAll();
  showFrame();
  byId("update").hidden = !shown?.follows || shown.state === stateOf(storage.all(), shown.follows);
}

/** After a step in the browser's history, the place and the focus are set; after a refresh they stay. */
const show = latestOnly(async (isStale) => {
  const step = place.step();
  const [isFirst, isStep, focused] = [!shown, step !== shown?.step, document.activeElement];
  byId("main").ariaBusy = true;
  const view = (isStep && place.keptView()) || (await load().catch(failure));
  if (isStale()) return;
  render({ ...view, step });
  if (!isStep) return;
  place.restore(shown);
  const hasMovedOn = ![focused, document.body].includes(document.activeElement); // Say, to the search box.
  if (isFirst || hasMovedOn) return;
  (byId("main").contains(view.focused ?? null) ? view.focused : document.querySelector("h1")).focus({ preventScroll: true });
});

addEventListener("hashchange", () => (shown && place.leave(shown), show()));
addEventListener("pagehide", () => shown && place.leave(shown));
addEventListener("refresh", () => show());
// Whoever comes back from another window may have started another server there.
addEventListener("focus", async () => shown && !shown.hasFailed && (await followModel().catch(() => false)) && refresh());
storage.changes.addEventListener("change", showChanges);
storage.changes.addEventListener("elsewhere", refresh);
storage.changes.addEventListener("unsaved", () => announce("This browser has no room to keep that. Download your ratings before you close the page."));
byId("update").onclick = async () => {
  await show();
  scrollTo(0, 0);
  document.querySelector("h1").focus();
};

ignoreDoubleClicks();
storage.migrate();
show();
