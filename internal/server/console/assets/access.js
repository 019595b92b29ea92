// A reviewer's questions. The answers are those of who-can, where-can and can-i --list -A.
import { address, go, lines, readForm, writeForm } from "./address.js";
import { Panel } from "./api.js";
import { byId, el, link, note, pager, place } from "./dom.js";

const leadsToMore = /^(\*|impersonate.*|bind|escalate)$/;

export function startAccess() {
  const forms = { who: byId("who"), what: byId("what") }, panel = new Panel(byId("access-answer"));
  for (const [ask, form] of Object.entries(forms)) {
    form.onsubmit = (event) => {
      event.preventDefault();
      go("access", { ask, ...readForm(form) });
      byId("access-answer").scrollIntoView({ block: "nearest" });
    };
  }

  return (params) => {
    if (!Object.hasOwn(forms, params.ask)) return panel.clear();
    writeForm(forms[params.ask], params);
    const question = { groups: lines(params.groups), first: Number(params.first) || 0 };
    for (const name of ["verb", "resource", "subresource", "namespace", "user"]) question[name] = params[name]?.trim();
    const [path, draw] = params.ask === "who" ? ["who-can", audience] : question.verb || question.resource ? ["where-can", reach] : ["holdings", holdings];
    panel.show(path, question, (answer) => {
      const [title, ...parts] = draw(answer, question), turn = (first) => go("access", { ...params, first });
      return [el("div.why",
        el("h2", title, pager("Entries", answer.page, turn)),
        ...(answer.hints ?? []).map(note),
        ...(answer.incomplete ?? answer.caveats ?? []).map((reason) => note(`the list is incomplete: ${reason}`)),
        ...parts,
        answer.denied && el("section", el("h3", "Deny rules that can take some of this away"), el("ul.misses", ...answer.denied.map(denial))))];
    });
  };
}

/** The address of all that a subject may do. @param {{user?: string, groups?: string[]}} subject */
export const holdingsAddress = ({ user, groups }) => address("access", { ask: "what", user, groups: groups?.join("\n") });

/** @param {{user?: string, groups?: string[]}} subject */
export const subjectName = ({ user, groups = [] }) => [user && `User ${user}`, ...groups.map((group) => `Group ${group}`)].filter(Boolean).join(" when in ");

const whom = ({ user, groups }) => user || `any member of ${groups.join(" and ")}`;
const scopeName = (namespace) => (namespace === "*" ? "Cluster-wide" : namespace || "The cluster scope");

/** Leaves out the columns that are empty in every row. */
function table(tag, headings, rows) {
  const used = (cells) => cells.filter((_, i) => rows.some((row) => row[i]));
  return el(tag, el("thead", el("tr", ...used(headings).map((heading) => el("th", heading)))),
    el("tbody", ...rows.map((row) => el("tr", ...used(row).map((cell) => el("td", cell))))));
}

function holders(kind, title, list) {
  const rows = (list ?? []).map((h) => [
    "namespace" in h && scopeName(h.namespace), h.subject === "every node" ? h.subject : link(holdingsAddress(h), h.subject), h.engine, place(h.source), h.condition,
  ]);
  return rows.length > 0 && el(`section.${kind}`, title && el("h3", title), table("table.list", ["Namespace", "Subject", "Engine", "Granted by", "Only"], rows));
}

function audience(a) {
  return [`Who can ${a.question}`,
    a.page.first === 0 && a.allowed.length === 0 && el("p", "Nobody."),
    holders("allowed", "", a.allowed), holders("partial", "For some objects only", a.partial), holders("inactive", "Not in force now", a.inactive)];
}

function reach(r, question) {
  return [`Where ${whom(question)} can ${r.question}`,
    r.page.first === 0 && r.allowed.length === 0 && el("p", r.partial ? "Nowhere for every object." : "Nowhere."),
    holders("allowed", "", r.allowed), holders("partial", "For some objects only", r.partial), holders("inactive", "Not in force now", r.inactive)];
}

function holdings(h, question) {
  return [`What ${whom(question)} can do`,
    el("p.muted", `Counting the groups ${h.groups.join(", ")}. The console cannot know of others that a credential gives.`),
    h.scopes.length === 0 && el("p", "Nothing is granted."),
    ...h.scopes.map(({ namespace, holdings }) =>
      el("section.scope", el("h3", namespace && namespace !== "*" ? `Namespace ${namespace}` : scopeName(namespace)), ...holdings.map(holding)))];
}

function holding(h) {
  const only = [h.names && `for the names ${h.names.join(" or ")}`, h.condition].filter(Boolean).join(", ");
  const resources = (rule) => rule.apiGroups.flatMap((group) => rule.resources.map((resource) => resource.replace(/(?=\/)|$/, () => group && `.${group}`)));
  const rows = [
    ...(h.resourceRules ?? []).map((rule) => [verbs(rule.verbs), resources(rule).map((name) => (name === "*.*" ? "* (every resource)" : name)).join(", "), rule.resourceNames?.join(", ")]),
    ...(h.nonResourceRules ?? []).map((rule) => [verbs(rule.verbs), rule.nonResourceURLs.map((path) => (path === "*" ? "* (every path)" : path)).join(", ")]),
  ];
  return el("div.holding",
    el("p", place(h.source), el("span.muted", `, as ${h.subject}`), h.withSubresources && h.resourceRules && ", with all subresources", only && el("span.warn", `, only ${only}`)),
    table("table.list.rules", ["Verbs", "Resources and paths", "Only the names"], rows));
}

function verbs(names) {
  return el("span", ...names.flatMap((verb, i) => [i > 0 && ", ", leadsToMore.test(verb) ? el("strong.warn", verb === "*" ? "* (every verb)" : verb) : verb]));
}

function denial(d) {
  const names = (subjects) => subjects.map(subjectName).join(", ");
  return el("li", place(d.source),
    el("div", `denies ${names(d.subjects)}`, d.except?.length > 0 && `, except ${names(d.except)}`, d.namespaces && `, in ${d.namespaces.join(", ")}`,
      d.inForce && `, ${d.inForce}`, d.condition && `, when ${d.condition}`),
    ...d.rules.map((rule) => el("div", el("code", rule))));
}
