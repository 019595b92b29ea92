// The list of live decisions.
import { go, readForm, writeForm } from "./address.js";
import { call, Panel } from "./api.js";
import { byId, el, fill, plural, reveal } from "./dom.js";
import { badge, explanation } from "./explanation.js";
import { matcher, pastedID, searchable } from "./filter.js";
import { keep, kept } from "./kept.js";
import { arrowKeys } from "./keys.js";

// As on the server, allows never push refusals out.
const keptOfEach = 500;
const day = new Intl.DateTimeFormat("en-GB", { day: "numeric", month: "short" }), clock = new Intl.DateTimeFormat("en-GB", { timeStyle: "medium" });

export function startDecisions() {
  const form = byId("decisions-query"), body = byId("decision-list").tBodies[0], why = new Panel(byId("decision-why"));
  const settleFocus = arrowKeys(body, (tr) => [tr]);
  // The page shows listed, which is latest unless the list is paused.
  let latest = { entries: [], count: 0 }, listed = latest, paused = false, params = {};
  // The open decision's line, which outlasts its place in the list.
  let open;

  /** Opens the decision whose id is pasted, and closes one that the filter leaves out. */
  function filter() {
    const next = { ...params, ...readForm(form) }, pasted = pastedID(next.filter);
    if (pasted) {
      const found = latest.entries.filter(matcherOf({ filter: next.filter }));
      next.outcome = "";
      next.id = found.length === 0 ? pasted : found.find((entry) => entry.found.id.includes(pasted))?.line.id;
    } else if (!open || !matcherOf(next)({ found: searchable(open) })) {
      next.id = "";
    }
    go("decisions", next, true);
  }

  function render() {
    if (!paused || !listed.instance) listed = latest;
    const matching = listed.entries.filter(matcherOf(params));
    const chosen = matching.findIndex(({ line }) => line.id === params.id);
    const rows = matching.map((entry) => (entry.row ??= row(entry.line, () => go("decisions", { ...params, id: entry.line.id }))));
    // Rows that stay are not moved, which would take the keyboard's focus from them.
    const shown = new Set(rows);
    [...body.rows].filter((old) => !shown.has(old)).forEach((old) => old.remove());
    rows.forEach((wanted, i) => {
      wanted.ariaCurrent = i === chosen ? "true" : null;
      if (body.rows[i] !== wanted) body.insertBefore(wanted, body.rows[i] ?? null);
    });
    settleFocus(body.contains(document.activeElement) ? document.activeElement : rows[Math.max(chosen, 0)]);

    const restarted = listed.instance !== latest.instance, waiting = latest.count - (restarted ? 0 : listed.count);
    byId("pause").classList.toggle("primary", waiting > 0);
    fill(byId("pause"), paused ? "Resume" : "Pause", waiting > 0 && `: ${waiting.toLocaleString("en")} new`);
    fill(byId("decisions-note"), summary(rows.length, listed, waiting),
      paused && (restarted ? " The list is paused, and the server has restarted since." : " The list is paused."));
  }

  function explain() {
    const line = listed.entries.find((entry) => entry.line.id === params.id)?.line ?? (open?.id === params.id ? open : kept(params.id));
    if (line && line !== open) keep(line.id, line);
    open = line;
    if (line) return why.show("explain", line, (e) => [explanation({ ...e, impersonator: line.impersonator?.user })]);
    why.clear(params.id && latest.instance && el("p.empty", `This server does not hold the decision ${params.id}. It may be too old, or another replica's. `,
      "Look for it in the decision log, with ", el("code", "kube-extauthz explain --id"), "."));
  }

  function pause(wanted) {
    paused = wanted;
    render();
  }

  form.onsubmit = (event) => event.preventDefault();
  form.oninput = filter;
  byId("pause").onclick = () => pause(!paused);
  // Rows must not move from under the pointer or the keyboard.
  body.addEventListener("focusin", () => pause(true));

  return {
    show(next) {
      const isListed = listed.entries.some(({ line }) => line.id === next.id);
      if (next.filter !== params.filter || next.outcome !== params.outcome || next.id !== params.id && !isListed) listed = latest;
      if (next.id !== params.id) paused = Boolean(next.id);
      params = next;
      writeForm(form, params);
      render();
      explain();
    },

    async fetch() {
      let fresh = await call(`decisions?after=${latest.count}`), older = latest.entries;
      const first = !latest.instance, restarted = fresh.instance !== latest.instance;
      if (restarted && latest.count > 0) [fresh, older] = [await call("decisions"), []];
      if (!restarted && fresh.count === latest.count) return;
      const added = fresh.entries.map(({ line }) => ({ line, found: searchable(line) })), room = { true: keptOfEach, false: keptOfEach };
      latest = { ...fresh, entries: [...added.reverse(), ...older].filter(({ line }) => room[line.allowed]-- > 0) };
      if (added.some(({ line }) => line.id === params.id)) listed = latest;
      render();
      if (!byId("view-decisions").hidden) explain();
      // On a phone, the first rows push down a decision that was already open.
      if (first && open) reveal(byId("decision-why"));
    },
  };
}

function matcherOf({ outcome = "", filter = "" }) {
  const tests = [matcher(`outcome:${outcome}`), matcher(filter)];
  return ({ found }) => tests.every((test) => test(found));
}

function summary(shown, { entries, count }, waiting) {
  if (count === 0) return waiting > 0 ? "There were no decisions before the pause." : "No decisions yet. They appear here as the server answers checks.";
  const dropped = entries.length < count ? " Older ones are not kept." : "";
  if (shown === 0) return `No decision in the list matches the filter.${dropped}`;
  return `Showing ${shown.toLocaleString("en")} of ${plural(count, "decision")}.${dropped}`;
}

function request(line) {
  if (!line.review) return [el("span.method", line.method), ` ${line.path}`];
  const { verb, resource, path } = line.resourceAttributes ?? line.nonResourceAttributes ?? {};
  return [el("span.method", "Review"), ` ${verb ?? ""} ${resource ?? path ?? ""}`];
}

/** Sets apart the start that all ServiceAccounts or nodes share. */
function user(name) {
  const [, shared, own] = name.match(/^(system:(?:serviceaccount|node):)(.+)/) ?? [];
  return shared ? [el("div.prefix", shared), own] : [name || el("span.muted", "not identified")];
}

function row(line, choose) {
  const tr = el("tr",
    el("td.time", el("span.prefix", `${day.format(new Date(line.time))} `), clock.format(new Date(line.time))),
    el("td", badge(line.status), line.dryRun && !line.allowed && el("div.muted", "dry run"), line.filtered && el("div.muted", "filtered"),
      line.endsStream && el("div.muted", "stream ended")),
    el("td.user", ...user(line.user)),
    el("td.request", ...request(line)));
  function onkeydown(event) {
    if (event.key !== "Enter" && event.key !== " ") return;
    event.preventDefault();
    choose();
  }
  return Object.assign(tr, { tabIndex: -1, onclick: choose, onkeydown });
}
