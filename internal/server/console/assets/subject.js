// Subjects and deny rules, as every view shows them.
import { el, place } from "./dom.js";

/** Spells out a space at either end of a name, where it counts and does not show. @param {string} name */
export const spelt = (name) => name.replace(/^\s|\s$/g, (space) => `\\u{${space.codePointAt(0).toString(16)}}`);

/** @param {{user?: string, groups?: string[]}} subject */
export const subjectName = ({ user, groups = [] }) => [user && `User ${spelt(user)}`, ...groups.map((group) => `Group ${spelt(group)}`)].filter(Boolean).join(" when in ");

/** Reads a form's user and groups. It trims neither, since the policy may have a name with a space. @param {{user?: string, groups?: string}} fields */
export const typedSubject = ({ user = "", groups = "" }) => ({ user: user.trim() && user, groups: groups.split(/\r?\n/).filter((group) => group.trim()) });

/** @param {string[]} groups */
export const groupList = (groups) => el("span", ...groups.map((group) => el("span.group", spelt(group))));

/** Shows an access.Denial, as an item of a list. */
export function denial(d) {
  const names = (subjects) => subjects.map(subjectName).join(", ");
  return el("li", place(d.source),
    el("div", `denies ${names(d.subjects)}`, d.except?.length > 0 && `, except ${names(d.except)}`, d.namespaces && `, in ${d.namespaces.join(", ")}`,
      d.inForce && `, ${d.inForce}`, d.condition && `, when ${d.condition}`),
    ...d.rules.map((rule) => el("div", el("code", rule))));
}
