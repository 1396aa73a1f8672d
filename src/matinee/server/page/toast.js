// One message at a time, fixed to the foot of the screen.

import { button, byId, element, iconButton } from "./dom.js";

const SHOWN_FOR = 8000; // Milliseconds.
let timer;

function dismiss() {
  clearTimeout(timer);
  byId("toast").replaceChildren();
}

/** Show a message until it is dismissed or replaced. `actions` maps a button's text to what it does. */
export function announce(text, actions = {}) {
  dismiss();
  const buttons = Object.entries(actions).map(([name, act]) => button(name, () => (dismiss(), act()), "link"));
  byId("toast").append(element("p", {}, text), ...buttons, iconButton("cross", "Dismiss", dismiss));
}

/** The same, for a few seconds. */
export function mention(text, actions) {
  announce(text, actions);
  timer = setTimeout(dismiss, SHOWN_FOR);
}
