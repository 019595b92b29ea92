// The page's address is its state: "#view?name=value". Being a fragment, it reaches no server and no log.

/** @typedef {Record<string, string>} Params */

/** @returns {{view: string, params: Params}} */
export function here() {
  const [, view, query] = location.hash.match(/^#?([^?]*)\??(.*)/);
  return { view, params: Object.fromEntries(new URLSearchParams(query)) };
}

/** Leaves out what is empty. @param {string} view @param {object} params */
export function address(view, params) {
  const query = String(new URLSearchParams(Object.entries(params).filter(([, value]) => value)));
  return `#${view}${query && "?"}${query}`;
}

/** @param {string} view @param {object} params @param {boolean} [replace] For typing, which should not fill the history. */
export function go(view, params, replace) {
  const to = address(view, params);
  history[replace || to === location.hash ? "replaceState" : "pushState"](null, "", to);
  dispatchEvent(new Event("popstate"));
}

/** @param {HTMLFormElement} form @returns {Params} */
export const readForm = (form) => Object.fromEntries(new FormData(form));

/** Does nothing if it wrote the same last time, so that an update spares what is being typed. @param {HTMLFormElement} form @param {Params} params */
export function writeForm(form, params) {
  if (form.written === (form.written = JSON.stringify(params))) return;
  for (const field of form.querySelectorAll("[name]")) {
    const value = params[field.name] ?? field.defaultValue ?? "";
    if (field.value !== value) field.value = value;
  }
}

/** Returns the lines that are not blank. @param {string} [text] */
export const lines = (text = "") => text.split("\n").map((line) => line.trim()).filter(Boolean);
