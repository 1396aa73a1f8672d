// Talking to the server. Paths are relative, so that the app works wherever it is mounted.

export function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

let asking = null;

function askForToken() {
  const input = element("input", { type: "password", autocomplete: "current-password", required: true, ariaLabel: "Token", pattern: "[ -~]+" });
  const text = sessionStorage.token ? "That token was not accepted. Try again." : "This server needs its token.";
  const form = element("form", {}, element("p", {}, text), input, element("button", { className: "button" }, "Continue"));
  const dialog = document.body.appendChild(element("dialog", { ariaLabel: "Token needed" }, form));
  form.onsubmit = (event) => {
    event.preventDefault();
    sessionStorage.token = input.value;
    dialog.close("given");
  };
  dialog.showModal();
  return new Promise((resolve) => {
    dialog.onclose = () => {
      dialog.remove();
      asking = null;
      resolve(dialog.returnValue === "given");
    };
  });
}

/** Send a request, asking for the token if the server wants one. A body is JSON text or a file. */
export async function send(method, path, query = [], body = undefined) {
  const url = query.length ? `${path}?${new URLSearchParams(query)}` : path;
  const headers = { "Content-Type": body instanceof Blob ? "application/octet-stream" : "application/json" };
  if (sessionStorage.token) headers.Authorization = `Bearer ${sessionStorage.token}`;
  const response = await fetch(url, { method, headers, body }).catch(() => {
    throw new Error("The server does not answer. Is it still running?");
  });
  const retry = response.status === 401 && (await (asking ??= askForToken()));
  return retry ? send(method, path, query, body) : response;
}

/** The answer to a request, or else an error with the server's message. */
export async function ask(...request) {
  const response = await send(...request);
  const answer = await response.json().catch(() => ({ message: `The server answered ${response.status}.` }));
  if (!response.ok) throw new Error(answer.message);
  return answer;
}

/** Wrap a task so that it can tell, after waiting, whether a newer call has overtaken it. */
export function latestOnly(task) {
  let calls = 0;
  return () => {
    const call = ++calls;
    return task(() => call !== calls);
  };
}
