// The overview of one namespace: shows pages of a matrix.Matrix.
import { holdingsAddress } from "./access.js";
import { address, go, readForm, writeForm } from "./address.js";
import { Panel } from "./api.js";
import { button, byId, el, fill, link, note, pager, place, redraw } from "./dom.js";
import { explanation, inWords } from "./explanation.js";
import { arrowKeys } from "./keys.js";
import { spelt, subjectName } from "./subject.js";

const meanings = {
  allowed: "allowed", named: "some objects only", conditional: "unless a deny rule's condition holds", terms: "only on terms, such as a Grant's",
  excepted: "only those whom a deny rule excepts", denied: "taken by a deny rule", inactive: "by a Grant that has ended or not started", none: "not granted",
};
const letters = new Map(Object.entries({ get: "g", list: "l", watch: "w", create: "c", post: "c", update: "u", put: "u", patch: "p", delete: "d", deletecollection: "D" }));
const maxChips = 8, typingPause = 200;

const markOf = (cell) => (cell.except && cell.access === "denied" ? "excepted" : cell.access ?? "none");
const spared = (cell) => cell.except?.map(subjectName).join("; or ");

export function startMatrix() {
  const form = byId("matrix-query"), view = byId("matrix-page"), panel = new Panel(view, null), why = new Panel(byId("matrix-explanation"), byId("matrix-why"));
  let params = {}, matrix, typing;
  const move = (changes) => go("matrix", { ...params, cell: "", ...changes });

  function draw(m) {
    matrix = m;
    fill(byId("namespaces"), ...m.namespaces.map((name) => el("option", name)));
    queueMicrotask(showCell);
    return [
      el("p.chips", ...["", ...m.namespaces.slice(0, maxChips)].map(chip)),
      note(m.hint), ...(m.incomplete ?? []).map(note),
      m.rows.length ? table(m, (cell) => move({ cell })) : el("p.card.empty", "No subject matches the filters."),
      el("p.pagers", pager("Subjects", m.rowPage, (firstRow) => move({ firstRow })), pager("Resources", m.columnPage, (firstColumn) => move({ firstColumn }))),
      legend(),
    ];
  }

  function chip(namespace) {
    const element = button("button.small", namespace || "Cluster scope", () => move({ namespace, firstRow: 0, firstColumn: 0 }));
    return Object.assign(element, { ariaPressed: namespace === (params.namespace ?? "") });
  }

  function showCell() {
    const chosen = [...view.querySelectorAll("button.verb")].find(({ dataset }) => dataset.key === params.cell);
    view.querySelector("[aria-current]")?.removeAttribute("aria-current");
    byId("matrix-why").hidden = !chosen;
    if (!chosen) return why.clear();
    chosen.ariaCurrent = "true";
    redraw(byId("matrix-mark"), mark(chosen.place, matrix.other));
    why.show("try", trial(chosen.place), (e) => [explanation(inWords(e))]);
  }

  form.onsubmit = (event) => event.preventDefault();
  form.oninput = () => {
    clearTimeout(typing);
    typing = setTimeout(() => form.checkVisibility() && go("matrix", readForm(form), true), typingPause);
  };
  return (next) => {
    params = next;
    const { namespace = "", subject = "", resource = "", firstRow, firstColumn } = params;
    writeForm(form, { namespace, subject, resource });
    panel.show("matrix", { namespace: namespace.trim(), subject: subject.trim(), resource: resource.trim(), firstRow: +firstRow || 0, firstColumn: +firstColumn || 0 }, draw);
    showCell();
  };
}

function table(m, choose) {
  const verb = (row, column, cell, name) => {
    const key = [row.subject, name, column.name].join("|");
    const element = button(`button.verb.${markOf(cell)}`, letters.get(name) ?? name, () => choose(key));
    const title = `${name}: ${meanings[markOf(cell)]}${cell.terms ? `${cell.access === "named" ? ", and more only" : ":"} ${cell.terms}` : ""}`;
    element.dataset.key = key;
    return Object.assign(element, { title, ariaLabel: title, tabIndex: -1, place: { row, column, verb: name, cell } });
  };
  const cells = (row) => m.columns.map((column, i) => el("td", ...row.cells[i].map((cell, j) => verb(row, column, cell, column.verbs[j])),
    ...[...new Set(row.cells[i].map(spared))].map((who) => who && el("div.aside", `only ${who}`))));
  const heading = (row) => el("th", Object.assign(link(holdingsAddress({ ...row, user: row.user.includes(m.other) ? "" : row.user }), spelt(row.subject)), { tabIndex: -1 }),
    row.elsewhere && el("div.aside", `is also granted something in ${row.elsewhere.slice(0, 3).join(", ")}${row.elsewhere.length > 3 ? " and more" : ""}`));
  const body = el("tbody", ...m.rows.map((row) => el("tr", heading(row), ...cells(row))));
  arrowKeys(body, (tr) => [...tr.querySelectorAll("a, button")])();
  return el("div.card.scroll", el("table.matrix",
    el("thead", el("tr", el("th", "Subject"), ...m.columns.map(({ name }) => el("th", name === "*.*" ? "anything else" : name)))), body));
}

/** Says what is behind a letter's mark, which the one question below it may not meet. */
function mark({ row, column, verb, cell }, other) {
  const { group, resource, subresource, namespace, path } = column.resourceAttributes ?? column.nonResourceAttributes;
  const who = { ask: "who", verb, resource: path ?? (group ? `${resource}.${group}` : resource), subresource, namespace };
  return el("div.why",
    el("h2", `${spelt(row.subject)}: ${verb} ${column.name}`),
    el("p", el(`span.verb.${markOf(cell)}`, letters.get(verb) ?? verb), ` ${meanings[markOf(cell)]}`, cell.except && `: ${spared(cell)}`),
    cell.limits && el("ul.misses", ...cell.limits.map(({ source, text }) => el("li", place(source), el("div", text)))),
    !JSON.stringify(who).includes(other) && el("p", link(address("access", who), "Who else can do this?")));
}

function trial({ row: { user, groups }, column, verb, cell: { sample } }) {
  if (sample) return { user, groups, ...sample };
  if (column.nonResourceAttributes) return { user, groups, nonResourceAttributes: { ...column.nonResourceAttributes, verb } };
  return { user, groups, resourceAttributes: { ...column.resourceAttributes, verb } };
}

function legend() {
  return el("div.legend",
    el("p", ...Object.entries(meanings).map(([access, meaning]) => el("span", el(`span.verb.${access}`, "g"), ` ${meaning}`))),
    el("p", "g get, l list, w watch, c create or post, u update or put, p patch, d delete, D deletecollection. A * in a heading is for what no rule names. "
      + "Choose a letter to see why, or a subject to see all its access. The arrow keys move in the table."));
}
