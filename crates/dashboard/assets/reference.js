/** Starts Swagger UI, and gives each operation a command to copy. */

import { copy, find } from "./widgets.js";

/** The variable that a command reads its key from, for the first scheme that its operation takes. */
const KEY_VARIABLES = {
  api_key: "RENDERHOOK_API_KEY",
  publish_key: "RENDERHOOK_PUBLISH_KEY",
  operator_key: "RENDERHOOK_OPERATOR_KEY",
  service_key: "RENDERHOOK_SERVICE_KEY",
};

const place = find("#reference");

/**
 * Whatever the reader has to fill in is a shell variable, such as `$WEBHOOK_ID`.
 * @param {string} path
 * @param {string} method
 * @param {any} operation
 */
function curlCommand(path, method, { security = [], parameters = [], requestBody }) {
  const variable = (/** @type {string} */ name) => `$${name.toUpperCase()}`;
  const required = parameters.filter((/** @type {any} */ parameter) => parameter.in === "query" && parameter.required);
  const query = required.map((/** @type {any} */ { name, example }) => `${name}=${example ?? variable(name)}`).join("&");
  const url = place.dataset.origin + path.replace(/\{(\w+)\}/g, (_, name) => variable(name)) + (query && `?${query}`);
  const lines = [`curl ${method === "get" ? "" : `-X ${method.toUpperCase()} `}"${url}"`];
  const key = Object.entries(KEY_VARIABLES).find(([scheme]) => security.some((/** @type {object} */ option) => scheme in option));
  if (key) lines.push(`-H "Authorization: Bearer $${key[1]}"`);
  const json = requestBody?.content["application/json"];
  if (json) lines.push('-H "Content-Type: application/json"', `-d '${JSON.stringify(json.example ?? {}).replaceAll("'", "\\u0027")}'`);
  else if (requestBody) lines.push('-H "Content-Type: application/octet-stream"', '--data-binary "@$FILE"');
  return lines.join(" \\\n  ");
}

/** Puts the command above an operation's responses. */
const commands = () => ({
  wrapComponents: {
    /** @type {(Original: unknown, system: any) => (props: {path: string, method: string}) => unknown} */
    responses: (Original, { React, specSelectors }) => (props) => {
      const element = React.createElement;
      const operation = specSelectors.specJson().getIn(["paths", props.path, props.method]).toJS();
      const onClick = (/** @type {{currentTarget: HTMLElement}} */ event) => copy(event.currentTarget);
      const command = element("pre", { tabIndex: 0 }, curlCommand(props.path, props.method, operation));
      const button = element("button", { className: "quiet small", "aria-label": "Copy the command", onClick }, "Copy");
      return element("div", {}, element("div", { className: "code command" }, command, button), element(Original, props));
    },
  },
});

const darkness = matchMedia("(prefers-color-scheme: dark)");
const followDarkness = () => document.documentElement.classList.toggle("dark-mode", darkness.matches);
darkness.addEventListener("change", followDarkness);
followDarkness();

/** @type {any} */ (window).SwaggerUIBundle({
  domNode: place,
  url: "/v1/openapi.json",
  plugins: [commands],
  deepLinking: true,
  tagsSorter: "alpha",
  defaultModelsExpandDepth: -1,
  defaultModelExpandDepth: 3,
  showCommonExtensions: true,
  validatorUrl: null,
  // So that a request from this page does what the same command would, and never falls back on the session.
  requestInterceptor: (/** @type {RequestInit} */ request) => Object.assign(request, { credentials: "omit" }),
});
