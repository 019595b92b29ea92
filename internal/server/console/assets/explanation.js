// Shows an explain.Explanation.
import { button, el, facts, fill, place, when } from "./dom.js";
import { denial, groupList, spelt } from "./subject.js";

export const outcomes = { 200: "Allowed", 400: "Malformed", 401: "Unauthorized", 403: "Forbidden", 502: "Unreadable", 503: "Unavailable" };
const verdicts = { Allow: ["good", "allows"], Deny: ["bad", "denies"], NoOpinion: ["muted", "no opinion"] };

/** @param {number} status */
export function badge(status) {
  const tone = { 200: "good", 403: "bad" }[status] ?? "warn";
  return el(`span.badge.${tone}`, outcomes[status] ?? String(status));
}

/** @param {object} e */
export function explanation(e) {
  const then = e.recorded, passes = e.dryRun && !e.allowed;
  return el("div.why",
    el("h2", badge(e.status), e.method && el("code", `${e.method} ${e.path ?? ""}`)),
    then && atTheTime(then, e),
    then?.statusNow && el("p.note.now", "Asked now, the same user would get: ", badge(then.statusNow), " A Grant or a deny rule depends on the time."),
    passes && !then?.only && el("p.note", "A dry run is on, so this request passes all the same."),
    e.filter && el("p.note", "In the module this request passes, and its list has only the items that allow ", el("code", e.filter), "."),
    facts([
      ["User", spelt(e.user)],
      ["Groups", e.groups?.length > 0 && groupList(e.groups)],
      ["Acting for it", e.impersonator],
      ["Host", e.host],
      ["Asked", e.at && `at ${e.at.replace(/\.\d+/, "")}, from ${e.clientAddress ?? "an unknown address"}`],
      ["Route", e.routeSource ? place({ ...e.routeSource, object: e.route }) : e.route],
      ["Team", e.team],
      ["Needs the scopes", e.scopes?.join(" ")],
      ["Reason", !then?.only && (e.checks.length === 0 || e.status === 503) && e.reason],
      ["Ended the stream of", then?.endsStream && el("code", then.endsStream)],
      ["Stream ends", e.streamEnds?.replace(/\.\d+/, "")],
      ["Hint", e.hint],
      ["Decided", then && when(then.time)],
      ["Decision", then && el("code", then.id)],
    ]),
    then && !then.only && !then.partly && el("p.muted", "This is the current policy's answer for the user, groups, time and address as recorded. "
      + "The caller's credential may have changed since, or be gone."),
    ...e.checks.map((one, i) => check(one, e.alternatives > 1 && i % e.alternatives > 0)),
    e.grant && grant(e));
}

/** Puts words for the stand-in value in a trial's answer. A grant to or for it would be of no use. */
export function inWords({ other, ...e }) {
  const grant = e.grant?.includes(other) ? "" : e.grant;
  const user = e.user === other ? "someone who is in just these groups" : e.user;
  return JSON.parse(JSON.stringify({ ...e, user, grant }).replaceAll(other, "(any other)"));
}

/** Shows what was recorded, unless the answer of the current policy says it all. */
function atTheTime(then, e) {
  const passed = then.dryRun && then.status !== 200;
  if (!then.only && !then.partly && !then.error && !passed && then.status === e.status && then.revision === e.revision) return null;
  return el("div.note.recorded",
    el("p", "At the time: ", badge(then.status), then.revision && ` by revision ${then.revision}.`, passed && " A dry run let it pass.", then.filtered && " It got a filtered list."),
    then.reason && (then.only || then.status !== 200) && el("p", then.reason),
    then.error && el("p", el("code", then.error)),
    (then.only || then.partly) && el("p", `It ${then.only ? "cannot be decided again" : "can be decided again only in part"}, so the answer today may differ.`));
}

function check(c, isAlternative) {
  return el("section",
    el("h3", isAlternative ? "Or: " : "Check: ", el("span.question", c.question)),
    el("table.engines", ...c.engines.map(engineRow)),
    c.rule && el("h4", "The rule"),
    c.rule && el("p", place(c.rule.source)),
    c.rule && el("pre", c.rule.text),
    c.rule?.condition && el("p.note", `It holds only ${c.rule.condition}`),
    c.denial && el("h4", "The deny rule"),
    c.denial && el("ul.misses", denial(c.denial)),
    c.nearMisses && el("h4", "Nearest misses"),
    c.nearMisses && el("ul.misses", ...c.nearMisses.map(nearMiss)));
}

function engineRow(answer) {
  const [tone, verdict] = verdicts[answer.verdict];
  const reason = (answer.verdict === "Deny" || !answer.source) && answer.reason;
  return el("tr", el("th", answer.engine), el(`td.${tone}`, verdict),
    el("td", place(answer.source), reason && el("div", reason), answer.error && el("div.warn", answer.error)));
}

function nearMiss(miss) {
  const boundElsewhere = miss.binding.object !== miss.source.object;
  return el("li", place(miss.source), el("div", miss.message), boundElsewhere && el("div.muted", "bound by ", place(miss.binding)));
}

function grant({ grant: manifests, grantTeam, user }) {
  const copy = button("button.small", "Copy", async () => {
    fill(copy, await navigator.clipboard.writeText(manifests).then(() => "Copied", () => "Could not copy"));
  });
  return el("section", el("h3", "The smallest grant that would allow it", copy),
    user === "system:anonymous" && el("p.note", "This would open the request to everyone, without a credential. Most likely the caller should sign in instead."),
    grantTeam && el("p.muted", `The team ${grantTeam} can put this in its own folder.`),
    el("pre.grant", manifests));
}
