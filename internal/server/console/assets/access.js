// A reviewer's questions. The answers are those of who-can, where-can and can-i.
import { address, go, lines, readForm, writeForm } from "./address.js";
import { Panel } from "./api.js";
import { byId, el, link, note, pager, place, reveal } from "./dom.js";
import { explanation, inWords } from "./explanation.js";
import { denial, groupList, spelt, typedSubject } from "./subject.js";

const leadsToMore = /^(\*|impersonate.*|bind|escalate)$/;

export function startAccess() {
  const forms = { who: byId("who"), what: byId("what"), can: byId("can") }, panel = new Panel(byId("access-answer"));
  for (const [ask, form] of Object.entries(forms)) {
    form.onsubmit = (event) => {
      event.preventDefault();
      go("access", { ask, ...readForm(form) });
      reveal(byId("access-answer"));
    };
  }

  return (params) => {
    if (!Object.hasOwn(forms, params.ask)) return panel.clear();
    writeForm(forms[params.ask], params);
    const question = { ...typedSubject(params), first: Number(params.first) || 0 };
    for (const name of ["verb", "resource", "subresource", "namespace"]) question[name] = params[name]?.trim();
    // An object's name, or a path, may end in a space.
    if (params.resource?.includes("/")) question.resource = params.resource.trimStart();
    if (params.ask === "can") {
      return panel.show("can-i", { ...question, properties: lines(params.properties) }, (answer) => [...(answer.hints ?? []).map(note), explanation(inWords(answer))]);
    }
    const [path, draw] = params.ask === "who" ? ["who-can", audience] : question.verb || question.resource ? ["where-can", reach] : ["holdings", holdings];
    panel.show(path, question, (answer) => {
      const [title, ...parts] = draw(answer, question), turn = (first) => go("access", { ...params, first });
      return [el("div.why",
        el("h2", title, pager("Entries", answer.page, turn)),
        ...(answer.hints ?? []).map(note),
        ...(answer.incomplete ?? answer.caveats ?? []).map((reason) => note(`the list is incomplete: ${reason}`)),
        answer.groups && el("p.muted", "Counting the groups ", groupList(answer.groups), " The console cannot know of others that a credential gives."),
        ...parts,
        el("p.pagers", pager("Entries", answer.page, turn)),
        answer.denied && el("section", el("h3", "Deny rules that can take some of this away"), el("ul.misses", ...answer.denied.map(denial))))];
    });
  };
}

/** The address of all that a subject may do. @param {{user?: string, groups?: string[]}} subject */
export const holdingsAddress = ({ user, groups }) => address("access", { ask: "what", user, groups: groups?.join("\n") });

const whom = ({ user, groups }) => spelt(user) || `any member of ${groups.map(spelt).join(" and ")}`;
const scopeName = (namespace) => (namespace === "*" ? "Cluster-wide" : namespace || "The cluster scope");

/** Leaves out the columns that are empty in every row. */
function table(tag, headings, rows) {
  const used = (cells) => cells.filter((_, i) => rows.some((row) => row[i]));
  return el(tag, el("thead", el("tr", ...used(headings).map((heading) => el("th", heading)))),
    el("tbody", ...rows.map((row) => el("tr", ...used(row).map((cell) => el("td", cell))))));
}

function holders(kind, title, list) {
  const rows = (list ?? []).map((h) => [
    "namespace" in h && scopeName(h.namespace), h.subject === "every node" ? h.subject : link(holdingsAddress(h), spelt(h.subject)), h.engine, place(h.source), h.condition,
  ]);
  return rows.length > 0 && el(`section.${kind}`, title && el("h3", title), table("table.list", ["Namespace", "Subject", "Engine", "Granted by", "Limits"], rows));
}

/** Shows an access.Listing. none is the word for an empty one. */
function listing(l, none) {
  const unless = l.partial ? " for every object" : l.denied ? ", after the deny rules below" : "";
  return [l.page.first === 0 && l.allowed.length === 0 && el("p", `${none}${unless}.`),
    holders("allowed", "", l.allowed), holders("partial", "For some objects only", l.partial), holders("inactive", "Not in force now", l.inactive)];
}

const audience = (a) => [`Who can ${a.question}`, ...listing(a, "Nobody")];
const reach = (r, question) => [`Where ${whom(question)} can ${r.question}`, ...listing(r, "Nowhere")];

function holdings(h, question) {
  const scopes = (tag, state, list = []) => list.map(({ namespace, holdings }) =>
    el(tag, el("h3", state && el("span.warn", `${state}: `), namespace && namespace !== "*" ? `Namespace ${namespace}` : scopeName(namespace)), ...holdings.map(holding)));
  return [`What ${whom(question)} can do`,
    h.page.first === 0 && h.scopes.length === 0 && el("p", h.page.total === 0 ? "Nothing is granted." : "Nothing at present."),
    ...scopes("section.scope", "", h.scopes),
    ...scopes("section.withheld", "Granted, and taken away by deny rules", h.withheld),
    ...scopes("section.inactive", "Not in force now", h.inactive)];
}

function holding(h) {
  const only = [h.names && `for the names ${h.names.join(" or ")}`, h.condition].filter(Boolean).join(", ");
  const resources = (rule) => rule.apiGroups.flatMap((group) => rule.resources.map((resource) => resource.replace(/(?=\/)|$/, () => group && `.${group}`)));
  const rows = [
    ...(h.resourceRules ?? []).map((rule) => [verbs(rule.verbs), resources(rule).map((name) => (name === "*.*" ? "* (every resource)" : name)).join(", "), rule.resourceNames?.join(", ")]),
    ...(h.nonResourceRules ?? []).map((rule) => [verbs(rule.verbs), rule.nonResourceURLs.map((path) => (path === "*" ? "* (every path)" : path)).join(", ")]),
  ];
  return el("div.holding",
    el("p", place(h.source), el("span.muted", `, as ${spelt(h.subject)}`), h.withSubresources && h.resourceRules && ", with all subresources", only && el("span.warn", `, only ${only}`)),
    rows.length > 0 && table("table.list.rules", ["Verbs", "Resources and paths", "Only the names"], rows),
    h.impersonation && rows.length > 0 && note(`impersonation holds only ${h.impersonation}`));
}

function verbs(names) {
  return el("span", ...names.flatMap((verb, i) => [i > 0 && ", ", leadsToMore.test(verb) ? el("strong.warn", verb === "*" ? "* (every verb)" : verb) : verb]));
}
