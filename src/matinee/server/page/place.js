// Where the visitor was at each step of the browser's history, so that Back and a reload return there.

const KEPT_VIEWS = 12;

history.scrollRestoration = "manual";
const views = new Map();
const rows = () => [...document.querySelectorAll(".row ol")];

/** A name for the present step. */
export function step() {
  if (!history.state) history.replaceState(`place:${Date.now()}:${Math.random()}`, "");
  return history.state;
}

/** Note the place in the view on show, and keep its nodes: a list that is asked for again may have changed. */
export function leave(view) {
  sessionStorage.setItem(view.step, JSON.stringify({ top: scrollY, lefts: rows().map((row) => row.scrollLeft) }));
  views.delete(view.step);
  if (view.follows) views.set(view.step, { ...view, focused: document.activeElement });
  if (views.size > KEPT_VIEWS) views.delete(views.keys().next().value);
}

export const keptView = () => views.get(step());
export const forgetViews = () => views.clear();

export function restore(view) {
  const { top = 0, lefts = [] } = JSON.parse(sessionStorage.getItem(view.step)) ?? {};
  rows().forEach((row, at) => (row.scrollLeft = lefts[at] ?? 0));
  scrollTo(0, top);
}
