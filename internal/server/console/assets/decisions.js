// The list of live decisions.
import { call } from "./api.js";
import { byId, el, fill, plural } from "./dom.js";
import { badge, explainIn } from "./explanation.js";

// As on the server, allows never push refusals out.
const keptOfEach = 500;
const maxRows = 200;

/** Returns the function that fetches new decisions. */
export function startDecisions() {
  const body = byId("decisions").tBodies[0];
  const explain = explainIn(byId("decision-why"));
  let entries = [], count = 0, paused = false, chosen;

  function choose(entry) {
    chosen?.row.removeAttribute("aria-current");
    (chosen = entry).row.setAttribute("aria-current", "true");
    const { line } = entry;
    explain("explain", line, (e) => ({ ...e, dryRun: line.dryRun, impersonator: line.impersonator?.user }));
  }

  function render() {
    const words = byId("filter").value.toLowerCase().split(/\s+/), outcome = byId("outcome").value;
    const matching = entries.filter((entry) => hasOutcome(entry.line, outcome) && words.every((word) => entry.text.includes(word)));
    const rows = matching.slice(0, maxRows).map((entry) => (entry.row ??= row(entry.line, () => choose(entry))));
    // Rows that stay are not moved, which would take the keyboard's focus from them.
    const shown = new Set(rows);
    [...body.rows].filter((old) => !shown.has(old)).forEach((old) => old.remove());
    rows.forEach((wanted, i) => body.rows[i] === wanted || body.insertBefore(wanted, body.rows[i] ?? null));
    fill(byId("decisions-note"), note(rows.length, entries.length, count));
  }

  byId("filter").oninput = byId("outcome").onchange = render;
  byId("pause").onclick = ({ target }) => {
    paused = !paused;
    target.setAttribute("aria-pressed", paused);
    fill(target, paused ? "Resume" : "Pause");
  };
  render();

  /** @param {boolean} reconnected The server may be a new one, which counts from the start. */
  return async (reconnected) => {
    if (reconnected) count = 0;
    if (paused) return;
    const fresh = await call(`decisions?after=${count}`);
    count = fresh.count < count ? 0 : fresh.count;
    const known = new Set(entries.map(({ line }) => line.id)), room = { true: keptOfEach, false: keptOfEach };
    const added = fresh.entries.filter(({ line }) => !known.has(line.id)).map(({ line }) => ({ line, text: searchText(line) }));
    entries = [...added.reverse(), ...entries].filter(({ line }) => room[line.allowed]-- > 0);
    render();
  };
}

function note(shown, kept, count) {
  if (kept === 0) return "No decisions yet. They appear here as the server answers checks.";
  if (shown === 0) return "No recent decision matches the filter.";
  return `Showing ${shown} of ${plural(Math.max(count, kept), "decision")}`;
}

function hasOutcome(line, outcome) {
  return { "": true, allowed: line.allowed, refused: !line.allowed, dryRun: line.dryRun && !line.allowed }[outcome];
}

function searchText(line) {
  const asked = Object.values(line.resourceAttributes ?? line.nonResourceAttributes ?? {}).filter((value) => typeof value === "string");
  return [line.id, line.requestID, line.user, ...(line.groups ?? []), line.method, line.host, line.path, line.clientAddress, line.route, line.status,
    line.engine, line.source?.object, ...asked].join(" ").toLowerCase();
}

function request(line) {
  if (!line.review) return [el("span.method", line.method), ` ${line.path}`];
  const { verb, resource, path } = line.resourceAttributes ?? line.nonResourceAttributes ?? {};
  return [el("span.method", "Review"), ` ${verb ?? ""} ${resource ?? path ?? ""}`];
}

function row(line, choose) {
  const tr = el("tr",
    el("td.time", new Date(line.time).toLocaleTimeString("en-GB")),
    el("td", badge(line.status), line.dryRun && !line.allowed && el("div.muted", "dry run")),
    el("td.user", line.user || el("span.muted", "not identified")),
    el("td.request", ...request(line)));
  return Object.assign(tr, { tabIndex: 0, onclick: choose, onkeydown: ({ key }) => key === "Enter" && choose() });
}
