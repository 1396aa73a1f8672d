// Talking to the server. Paths are relative, so that the app works wherever it is mounted.

import { dialog, element } from "./dom.js";

let asking = null;

async function askForToken() {
  const input = element("input", { type: "password", autocomplete: "current-password", required: true, ariaLabel: "Token", pattern: "[ -~]+" });
  const text = sessionStorage.token ? "That token was not accepted. Try again." : "This server needs its token.";
  const isGiven = await dialog("Token needed", [element("p", {}, text), input], "Continue");
  if (isGiven) sessionStorage.token = input.value;
  asking = null;
  return isGiven;
}

/** Send a request, asking for the token if the server wants one. `query` is pairs; `body` is JSON text or a file. */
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
async function ask(...request) {
  const response = await send(...request);
  const answer = await response.json().catch(() => ({ message: `The server answered ${response.status}.` }));
  if (!response.ok) throw new Error(answer.message);
  return answer;
}

/** `{a: [1, 2], b: null}` is a=1&a=2. */
export function pairsOf(query) {
  return Object.entries(query).flatMap(([name, values]) => [values ?? []].flat().map((value) => [name, value]));
}

export const get = (path, query = {}) => ask("GET", path, pairsOf(query));
export const post = (path, body) => ask("POST", path, [], JSON.stringify(body));
export const upload = (path, file, query) => ask("POST", path, pairsOf(query), file);

/** Wrap a task so that it can tell, after waiting, whether a newer call has overtaken it. */
export function latestOnly(task) {
  let calls = 0;
  return (...given) => {
    const call = ++calls;
    return task(() => call !== calls, ...given);
  };
}
