// How each team stands.
import { el, facts, plural, problems } from "./dom.js";

const states = {
  whole: ["good", "In force"],
  held: ["warn", "Held", "The last good version of its folder decides, less what the files that load revoke."],
  closed: ["bad", "Closed", "It has no good version, so its namespaces and hosts refuse everyone but the privileged groups."],
  unknown: ["warn", "No such Team", "Nothing in this folder counts."],
  partly: ["bad", "Partly closed", "An object in the cluster has no good version, so what it may be for refuses everyone but the privileged groups."],
  objects: ["warn", "Has errors", "Each error says what comes of it. The rest is in force."],
};

function stateOf({ state = "whole", closes, errors }) {
  if (closes && state !== "closed") return states.partly;
  return state === "whole" && errors.total > 0 ? states.objects : states[state];
}

/** Counts, for the header, the teams that have errors. @param {object[]} [teams] */
export function teamsBadge(teams = []) {
  const failing = teams.filter((team) => team.errors.total > 0), named = failing.filter((team) => team.name);
  const text = named.length > 0 ? `${plural(named.length, "team")} with errors` : "Objects with errors";
  return failing.length > 0 && el(`span.badge.${failing.some((team) => team.closes) ? "bad" : "warn"}`, text);
}

/** Those with errors come first, and then those with warnings. @param {object[]} [teams] */
export function teamsCard(teams) {
  const rank = ({ errors, warnings }) => (errors.total > 0 ? 0 : warnings.total > 0 ? 1 : 2);
  return teams && el("div.card.why.teams", el("h2", "Teams"), ...teams.toSorted((a, b) => rank(a) - rank(b)).map(section));
}

function section(team) {
  const [tone, label, consequence] = stateOf(team);
  return el("section",
    el("h3", team.name || "Outside any team", " ", el(`span.badge.${tone}`, label)),
    consequence && el("p", consequence),
    facts([["Namespaces", team.namespaces?.join(", ")], ["Hosts", team.hosts?.join(", ")], ["maxRole", team.maxRole]]),
    team.errors.total > 0 && el("h4", plural(team.errors.total, "error")), team.errors.total > 0 && problems(team.errors),
    team.warnings.total > 0 && el("h4", plural(team.warnings.total, "warning")), team.warnings.total > 0 && problems(team.warnings));
}
