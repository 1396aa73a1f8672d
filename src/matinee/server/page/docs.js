// The OpenAPI document as a page, with a form to try each route.

import { get, latestOnly, send } from "./api.js";
import { confirmed, element } from "./dom.js";

const spec = await get("openapi.json");
const LIMITS = { minimum: "from", maximum: "to", maxItems: "at most", maxProperties: "at most", default: "default" };

const resolved = (schema) => (schema.$ref ? spec.components.schemas[schema.$ref.split("/").pop()] : schema);
const choices = (schema) => (resolved(schema).anyOf ?? [schema]).map(resolved).filter((one) => one.type !== "null");

function typeOf(schema) {
  const names = choices(schema).map((one) => {
    const name = one.enum?.join(" | ") ?? (one.type === "array" ? `list of ${typeOf(one.items)}` : (one.type ?? "anything"));
    const limits = Object.entries(LIMITS).filter(([key]) => key in one && one[key] !== null && one[key].length !== 0);
    return [name, ...limits.map(([key, word]) => `${word} ${one[key]}`)].join(", ");
  });
  return [...new Set(names)].join(" or ");
}

function field(name, schema, isRequired, ...input) {
  const kind = element("small", {}, typeOf(schema) + (isRequired ? "; required" : ""));
  const about = element("span", {}, schema.description ?? "", kind);
  return element(input.length ? "label" : "div", { className: "field" }, element("code", {}, name), about, ...input);
}

/** The fields of an object, and within it those of a list's rows. */
function fields(schema, prefix = "") {
  const { properties = {}, required = [] } = choices(schema)[0];
  return Object.entries(properties).flatMap(([name, part]) => [
    field(prefix + name, part, required.includes(name)),
    ...(part.items?.$ref ? fields(part.items, "· ") : []),
  ]);
}

const section = (title, parts) => (parts.length ? [element("h2", {}, title), ...parts] : []);

function parameter({ name, schema, required }) {
  const isList = choices(schema)[0].type === "array";
  const input = element(isList ? "textarea" : "input", { name, required, value: schema.examples?.[0] ?? "" });
  if (isList) Object.assign(input, { rows: 1, placeholder: "One a line" });
  return field(name, schema, required, input);
}

const destroys = (method, path) => method === "DELETE" || path === "/v1/users/merge";

async function exchange(method, path, query, body) {
  const response = await send(method, path.slice(1), query, body);
  const isJson = response.headers.get("Content-Type") === "application/json";
  const text = isJson ? JSON.stringify(await response.json(), null, 2) : await response.text();
  return `${method} ${response.url}\n${response.status} ${response.statusText}\n\n${text}`;
}

function route(path, method, { description, parameters = [], requestBody, responses }) {
  const body = requestBody?.content["application/json"]?.schema;
  const example = body && JSON.stringify(choices(body)[0].examples?.[0] ?? {}, null, 2);
  const editor = body
    ? element("textarea", { value: example, rows: 7, ariaLabel: "Body", spellcheck: false })
    : requestBody && element("input", { type: "file", required: true, ariaLabel: "Body" });
  const output = element("pre", { role: "status" });
  const form = element(
    "form",
    {},
    ...section("Query", parameters.map(parameter)),
    ...section("Body", editor ? [...(body ? fields(body) : []), editor] : []),
    element("button", { className: "button" }, "Send"),
    output,
    ...section("Answer", fields(responses[200].content["application/json"]?.schema ?? {})),
  );
  const tryOut = latestOnly(async (isStale, query) => {
    output.textContent = `${method} ${path}\nWaiting for the answer…`;
    const text = await exchange(method, path, query, editor?.files?.[0] ?? editor?.value).catch((error) => error.message);
    if (!isStale()) output.textContent = text;
  });
  form.onsubmit = async (event) => {
    event.preventDefault();
    const query = [...new FormData(form)].flatMap(([name, text]) => text.split(/\r?\n/).filter(Boolean).map((one) => [name, one]));
    const what = editor?.value ?? query.map((pair) => pair.join(" ")).join(", ");
    if (!destroys(method, path) || (await confirmed(`${description} This is done for real, to ${what}.`, "Go ahead"))) tryOut(query);
  };
  const badge = element("span", { className: `method ${method.toLowerCase()}` }, method);
  const summary = element("summary", {}, badge, element("code", {}, path), element("span", { className: "quiet" }, description));
  return element("details", {}, summary, form);
}

const paths = Object.entries(spec.paths).sort(([a], [b]) => b.startsWith("/v1") - a.startsWith("/v1"));
for (const [path, methods] of paths) {
  for (const [method, operation] of Object.entries(methods)) {
    document.getElementById("routes").append(route(path, method.toUpperCase(), operation));
  }
}
