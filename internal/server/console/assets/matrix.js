// The access matrix: shows pages of an analysis.Matrix.
import { latestOnly } from "./api.js";
import { button, byId, el, fill } from "./dom.js";
import { explainIn } from "./explanation.js";

const meanings = {
  allowed: "allowed", named: "some objects only", conditional: "unless a deny rule's condition holds",
  terms: "only on a Grant's terms", denied: "taken by a deny rule", none: "not granted",
};
const letters = { deletecollection: "D", post: "c", put: "u" };
const maxChips = 8, typingPause = 200;

/** Returns the function that loads the matrix. */
export function startMatrix() {
  const form = byId("matrix-query"), view = byId("matrix"), panel = byId("matrix-why");
  const ask = latestOnly((error) => fill(view, el("p.card.empty.bad", error.message))), explain = explainIn(panel);
  let page = {}, typing;

  async function load(turn = {}) {
    page = { ...page, ...turn };
    const query = Object.fromEntries([...new FormData(form)].map(([name, value]) => [name, value.trim()]));
    const m = await ask("matrix", { ...query, ...page });
    if (!m) return;
    fill(byId("namespaces"), ...m.namespaces.map((name) => el("option", name)));
    fill(view,
      el("p.chips", ...["", ...m.namespaces.slice(0, maxChips)].map((name) => chip(name, name === query.namespace))),
      ...(m.incomplete ?? []).map((reason) => el("p.note", reason)),
      m.rows.length && m.columns.length ? table(m, explain) : el("p.card.empty", "No subject or resource here matches the filters."),
      el("p.pagers", pager("Subjects", m.rowPage, (firstRow) => load({ firstRow })), pager("Resources", m.columnPage, (firstColumn) => load({ firstColumn }))),
      legend());
  }

  function restart() {
    page = {};
    panel.hidden = true;
    load();
  }

  function chip(namespace, current) {
    const element = button("button.small", namespace || "Cluster scope", () => {
      form.elements.namespace.value = namespace;
      restart();
    });
    element.setAttribute("aria-pressed", current);
    return element;
  }

  form.onsubmit = (event) => event.preventDefault();
  form.oninput = () => {
    clearTimeout(typing);
    typing = setTimeout(restart, typingPause);
  };
  return load;
}

function table(m, explain) {
  const verb = (row, column, cell, name) => {
    const access = cell.access ?? "none";
    const element = button(`button.verb.${access}`, letters[name] ?? name[0], () => {
      element.closest("table").querySelector("[aria-current]")?.removeAttribute("aria-current");
      element.ariaCurrent = "true";
      explain("try", trial(row, column, name, cell), (e) => inWords(e, m.other));
    });
    const terms = cell.terms ? `${access === "named" ? ", and more only" : ":"} ${cell.terms}` : "";
    const title = `${name}: ${meanings[access]}${terms}`;
    return Object.assign(element, { title, ariaLabel: title });
  };
  const cells = (row) => m.columns.map((column, i) => el("td", ...row.cells[i].map((cell, j) => verb(row, column, cell, column.verbs[j]))));
  return el("div.card.scroll", el("table.matrix",
    el("thead", el("tr", el("th", "Subject"), ...m.columns.map(({ name }) => el("th", name === "*.*" ? "anything else" : name)))),
    el("tbody", ...m.rows.map((row) => el("tr", el("th", row.subject), ...cells(row))))));
}

function trial({ user, groups }, column, verb, { name }) {
  if (column.nonResourceAttributes) return { user, groups, nonResourceAttributes: { ...column.nonResourceAttributes, verb } };
  return { user, groups, resourceAttributes: { ...column.resourceAttributes, verb, name } };
}

/** Puts words for the stand-in value. A grant to or for it would be of no use. */
function inWords(explanation, other) {
  const grant = explanation.grant?.includes(other) ? "" : explanation.grant;
  const user = explanation.user === other ? "any member of these groups" : explanation.user;
  return JSON.parse(JSON.stringify({ ...explanation, user, grant }).replaceAll(other, "(any other)"));
}

function pager(noun, { first, size, total }, turn) {
  const last = Math.min(first + size, total);
  const step = (label, to, disabled) => Object.assign(button("button.small", label, () => turn(to)), { disabled });
  return total > size && el("span", `${noun} ${first + 1}–${last} of ${total.toLocaleString("en")} `,
    step("Previous", first - size, first === 0), step("Next", last, last === total));
}

function legend() {
  return el("div.legend",
    el("p", ...Object.entries(meanings).map(([access, meaning]) => el("span", el(`span.verb.${access}`, "g"), ` ${meaning}`))),
    el("p", "g get, l list, w watch, c create or post, u update or put, p patch, d delete, D deletecollection. A * in a heading is for what no rule names. Choose a letter to see why."));
}
