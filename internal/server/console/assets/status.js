// The policy's state: in the header, in the banner and in its own view.
import { byId, el, facts, fill, link, plural, problems, redraw, when } from "./dom.js";
import { teamsBadge, teamsCard } from "./teams.js";

const consequences = {
  policy: "The last reload failed, so the policy before it still decides, less what the files that load revoke. ",
  tls: "The TLS files failed to reload, so the certificates before them are still in use. ",
  cluster: "The cluster's credentials failed to reload, so those before them are still in use. ",
};

export function showStatus(s) {
  const failure = s.reloadFailure, failing = failure && !failure.mended;
  fill(byId("summary"),
    s.dryRun && el("span.badge.warn", "Dry run"),
    s.warnings.total > 0 && el("span.badge.warn", plural(s.warnings.total, "warning")),
    teamsBadge(s.teams),
    el("span", "revision ", el("code", s.revision)));
  fill(byId("banner"),
    s.unavailable && el("p", `Checks are answered with 503: ${s.unavailable}`),
    failing && el("p", consequences[failure.files], el("code", failure.errors.lines[0])));
  redraw(byId("view-policy"),
    el("div.card.why", el("h2", "In force"), facts([
      ["Revision", el("code", s.revision)],
      ["Since", when(s.since)],
      ["Answers as", `Kubernetes ${s.emulatedVersion}`],
      ["Engines", s.modes?.join(", ")],
      ["From files", plural(s.objects, "object")],
      ["Routes", routes(s)],
      ["Profiles", link("debug/pprof/", "pprof")],
    ])),
    el("div.card.why", el("h2", "Last reload error", failure && el(`span.badge.${failing ? "bad" : "good"}`, failing ? "Not mended" : "Mended since")),
      failure && el("p.muted", when(failure.time)), failure ? problems(failure.errors) : el("p.muted", "No reload has failed.")),
    el("div.card.why", el("h2", "Warnings"), s.warnings.total ? problems(s.warnings) : el("p.muted", `The ${s.teams ? "platform's " : ""}policy loaded without warnings.`)),
    teamsCard(s.teams));
}

/** @param {Error} error */
export function showUnreachable(error) {
  const text = `The server does not answer, so this page may be out of date: ${error.name === "TimeoutError" ? "it took too long" : error.message}`;
  // A screen reader announces each change.
  if (byId("banner").textContent !== text) fill(byId("banner"), el("p", text));
}

function routes({ routes: count, unmapped }) {
  if (!unmapped) return plural(count, "route");
  return count ? `${plural(count, "route")} of teams. On other hosts, URLs are read as Kubernetes reads them.` : "None: URLs are read as Kubernetes reads them";
}
