// Making nodes. Strings always go in as text, never as markup.

const SVG = "http://www.w3.org/2000/svg";
const DOUBLE_CLICK = { milliseconds: 400, pixels: 12 };

export const byId = (id) => document.getElementById(id);

/** `element("p.quiet", {title}, "text")`. Children that are false, empty or missing are left out. */
export function element(selector, properties = {}, ...children) {
  const [tag, ...classes] = selector.split(".");
  const made = Object.assign(document.createElement(tag), properties);
  made.classList.add(...classes);
  made.append(...children.flat().filter(Boolean));
  return made;
}

/** One of the symbols in index.html. */
export function icon(name) {
  const svg = document.createElementNS(SVG, "svg");
  svg.ariaHidden = true;
  svg.appendChild(document.createElementNS(SVG, "use")).setAttribute("href", `#${name}`);
  return svg;
}

export const button = (text, onclick, style = "button") => element(`button.${style}`, { type: "button", onclick }, text);

export function iconButton(name, label, onclick) {
  return element(`button.icon.${name}`, { type: "button", ariaLabel: label, title: label, onclick }, icon(name));
}

/** Show a modal dialog until it closes. Resolves to whether its form was submitted. */
export function dialog(label, parts, action) {
  const cancel = button("Cancel", () => box.close());
  const buttons = element("div.actions", {}, cancel, element("button.button.primary", {}, action));
  const form = element("form", {}, parts, buttons);
  const box = document.body.appendChild(element("dialog", { ariaLabel: label }, form));
  form.onsubmit = (event) => {
    event.preventDefault();
    box.close("yes");
  };
  box.showModal();
  return new Promise((resolve) => {
    box.onclose = () => {
      box.remove();
      resolve(box.returnValue === "yes");
    };
  });
}

/** Cancel has the focus, so a second Enter does no harm. */
export const confirmed = (question, action) => dialog(action, [element("p", {}, question)], action);

/** The second click of a pair would undo the first, or hit whatever has since appeared under the finger. */
export function ignoreDoubleClicks() {
  let last = null;
  const guard = (click) => {
    if (!click.detail) return; // From the keyboard or a script.
    const isNear = last && Math.hypot(click.clientX - last.clientX, click.clientY - last.clientY) < DOUBLE_CLICK.pixels;
    if (isNear && (click.detail > 1 || click.timeStamp - last.timeStamp < DOUBLE_CLICK.milliseconds)) {
      click.preventDefault();
      click.stopPropagation();
    } else {
      last = click.target.closest("a, button:not(.repeatable)") ? click : null;
    }
  };
  addEventListener("click", guard, { capture: true });
}
