// Shows an analysis.Explanation.
import { latestOnly } from "./api.js";
import { button, el, facts, fill } from "./dom.js";

const outcomes = { 200: "Allowed", 400: "Malformed", 401: "Unauthorized", 403: "Forbidden", 503: "Unavailable" };
const verdicts = { Allow: ["good", "allows"], Deny: ["bad", "denies"], NoOpinion: ["muted", "no opinion"] };

/** @param {number} status */
export function badge(status) {
  const tone = { 200: "good", 403: "bad" }[status] ?? "warn";
  return el(`span.badge.${tone}`, outcomes[status] ?? String(status));
}

/**
 * Returns a function that asks for an explanation and shows it in the panel.
 * @param {HTMLElement} panel
 * @returns {(path: string, question: object, adjust?: (explanation: object) => object) => Promise<void>}
 */
export function explainIn(panel) {
  const ask = latestOnly((error) => fill(panel, el("p.empty.bad", error.message)));
  return async (path, question, adjust = (e) => e) => {
    panel.hidden = false;
    const answer = await ask(path, question);
    if (answer) fill(panel, explanation(adjust(answer)));
    panel.scrollIntoView({ block: "nearest" });
  };
}

function place(source) {
  return source?.object && el("span", source.object, source.file && el("span.place", ` ${source.file}:${source.line}`));
}

function explanation(e) {
  const then = e.recorded;
  const changed = then && (then.revision !== e.revision || then.status !== e.status);
  return el("div.why",
    el("h2", badge(e.status), e.method && el("code", `${e.method} ${e.path ?? ""}`)),
    changed && el("p.note", "At the time: ", badge(then.status), ` by revision ${then.revision}. What follows is the answer now.`),
    e.dryRun && !e.allowed && el("p.note", "A dry run let this request pass."),
    facts([
      ["User", e.user],
      ["Groups", e.groups?.join(", ")],
      ["Acting for it", e.impersonator],
      ["Host", e.host],
      ["Asked", e.at && `at ${e.at.replace(/\.\d+/, "")}, from ${e.clientAddress ?? "an unknown address"}`],
      ["Route", e.routeSource ? place({ ...e.routeSource, object: e.route }) : e.route],
      ["Reason", e.checks.length === 0 || e.status === 503 ? e.reason : ""],
      ["Hint", e.hint],
      ["Decision", then && el("code", then.id)],
    ]),
    ...e.checks.map((one, i) => check(one, e.alternatives > 1 && i % e.alternatives > 0)),
    e.grant && grant(e.grant));
}

function check(c, isAlternative) {
  return el("section",
    el("h3", isAlternative ? "Or: " : "Check: ", el("span.question", c.question)),
    el("table.engines", ...c.engines.map(engineRow)),
    c.rule && el("h4", "The rule"),
    c.rule && el("p", place(c.rule.source)),
    c.rule && el("pre", c.rule.text),
    c.rule?.condition && el("p.note", `It holds only ${c.rule.condition}`),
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

function grant(manifests) {
  const copy = button("button.small", "Copy", async () => {
    fill(copy, await navigator.clipboard.writeText(manifests).then(() => "Copied", () => "Could not copy"));
  });
  return el("section", el("h3", "The smallest grant that would allow it", copy), el("pre.grant", manifests));
}
