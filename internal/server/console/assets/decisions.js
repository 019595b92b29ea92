// The list of live decisions.
import { go, keep, kept, readForm, writeForm } from "./address.js";
import { call, Panel } from "./api.js";
import { byId, el, fill, plural } from "./dom.js";
import { badge, explanation } from "./explanation.js";
import { matcher, searchable } from "./filter.js";
import { arrowKeys } from "./keys.js";

// As on the server, allows never push refusals out.
const keptOfEach = 500;
const maxRows = 200;

export function startDecisions() {
  const form = byId("decisions-query"), body = byId("decision-list").tBodies[0], why = new Panel(byId("decision-why"));
  const settleFocus = arrowKeys(body, (tr) => [tr]);
  // The page shows listed, which is latest unless the list is paused.
  let latest = { entries: [], count: 0 }, listed = latest, paused = false, params = {};

  function choose({ line }) {
    keep(line.id, line); // The server may drop it before the page is reloaded.
    go("decisions", { ...params, id: line.id });
    byId("decision-why").scrollIntoView({ block: "nearest" });
  }

  function render() {
    if (!paused || listed.instance !== latest.instance) listed = latest;
    const matches = matcher(`outcome:${params.outcome ?? ""} ${params.filter ?? ""}`);
    const matching = listed.entries.filter(({ found }) => matches(found));
    const chosen = matching.findIndex(({ line }) => line.id === params.id);
    const rows = matching.slice(0, Math.max(maxRows, chosen + 1)).map((entry) => (entry.row ??= row(entry.line, () => choose(entry))));
    // Rows that stay are not moved, which would take the keyboard's focus from them.
    const shown = new Set(rows);
    [...body.rows].filter((old) => !shown.has(old)).forEach((old) => old.remove());
    rows.forEach((wanted, i) => {
      wanted.ariaCurrent = i === chosen ? "true" : null;
      if (body.rows[i] !== wanted) body.insertBefore(wanted, body.rows[i] ?? null);
    });
    settleFocus(body.contains(document.activeElement) ? document.activeElement : rows[Math.max(chosen, 0)]);

    const waiting = latest.count - listed.count;
    byId("pause").classList.toggle("primary", waiting > 0);
    fill(byId("pause"), paused ? "Resume" : "Pause", waiting > 0 && `: ${waiting.toLocaleString("en")} new`);
    fill(byId("decisions-note"), summary(rows.length, listed.count), paused && " The list is paused.");
  }

  function explain() {
    const line = listed.entries.find((entry) => entry.line.id === params.id)?.line ?? kept(params.id);
    if (line) return why.show("explain", line, (e) => [explanation({ ...e, impersonator: line.impersonator?.user })]);
    why.clear(params.id && latest.instance && el("p.empty", `This server does not hold the decision ${params.id}. It may be too old, or another replica's. `,
      "Look for it in the decision log, with ", el("code", "kube-extauthz explain --id"), "."));
  }

  function pause(wanted) {
    paused = wanted;
    render();
  }

  form.onsubmit = (event) => event.preventDefault();
  form.oninput = () => go("decisions", { ...params, ...readForm(form) }, true);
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
      const restarted = fresh.instance !== latest.instance;
      if (restarted && latest.count > 0) [fresh, older] = [await call("decisions"), []];
      if (!restarted && fresh.count === latest.count) return;
      const added = fresh.entries.map(({ line }) => ({ line, found: searchable(line) })), room = { true: keptOfEach, false: keptOfEach };
      latest = { ...fresh, entries: [...added.reverse(), ...older].filter(({ line }) => room[line.allowed]-- > 0) };
      if (added.some(({ line }) => line.id === params.id)) listed = latest;
      render();
      if (!byId("view-decisions").hidden) explain();
    },
  };
}

function summary(shown, count) {
  if (count === 0) return "No decisions yet. They appear here as the server answers checks.";
  if (shown === 0) return "No recent decision matches the filter.";
  return `Showing ${shown} of ${plural(count, "decision")}.`;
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
    el("td.time", new Date(line.time).toLocaleTimeString("en-GB")),
    el("td", badge(line.status), line.dryRun && !line.allowed && el("div.muted", "dry run")),
    el("td.user", ...user(line.user)),
    el("td.request", ...request(line)));
  function onkeydown(event) {
    if (event.key !== "Enter" && event.key !== " ") return;
    event.preventDefault();
    choose();
  }
  return Object.assign(tr, { tabIndex: -1, onclick: choose, onkeydown });
}
