// The filter of the decision list: words, and fields as in user:ann.
import { outcomes } from "./explanation.js";

const checksOf = (line) => [line, ...(line.checks ?? [])].map((check) => check.resourceAttributes ?? check.nonResourceAttributes ?? {});
const asked = (name) => (line) => checksOf(line).map((check) => check[name]);

const fields = {
  user: (line) => [line.user, line.impersonator?.user],
  group: (line) => line.groups,
  outcome: (line) => [outcomes[line.status], !line.allowed && "refused", !line.allowed && line.dryRun && "dryRun", line.filtered && "filtered"],
  status: (line) => String(line.status),
  method: (line) => line.method,
  host: (line) => line.host,
  path: (line) => line.path,
  route: (line) => line.route,
  verb: asked("verb"),
  resource: asked("resource"),
  namespace: asked("namespace"),
  name: asked("name"),
  address: (line) => line.clientAddress,
  engine: (line) => line.engine,
  source: (line) => line.source?.object,
  team: (line) => line.source?.team,
  id: (line) => [line.id, line.requestID],
};

/** Returns what a filter looks at in a line of the decision log. */
export function searchable(line) {
  const values = (of) => [of(line)].flat().filter(Boolean).map((value) => value.toLowerCase());
  const found = Object.fromEntries(Object.entries(fields).map(([name, of]) => [name, values(of)]));
  return { ...found, text: [...Object.values(found), values(asked("group")), values(asked("subresource"))].flat().join(" ") };
}

const anID = /[0-9a-f]{8}(?:-?[0-9a-f]{4}){3}-?[0-9a-f]{12}/.source;
const pasted = new RegExp(String.raw`(?:^|\bid\b|requestid)["'\s:=]*(${anID})["',\s]*$`);

/** Returns the id that the filter ends in, if it is alone or has a label, as in "decision id: 4991…". @param {string} filter */
export const pastedID = (filter) => filter.toLowerCase().match(pasted)?.[1];

/** A field must have the whole value, or its start if that ends in *. Any other word may be anywhere. @param {string} filter */
export function matcher(filter) {
  const id = pastedID(filter);
  if (id) return (found) => found.text.includes(id);
  const tests = (filter.toLowerCase().match(/(?:"[^"]*"?|[^\s"])+/g) ?? []).map((term) => {
    const word = term.replaceAll('"', ""), [, name, wanted] = word.match(/^(\w+):(.*)/) ?? [];
    if (!Object.hasOwn(fields, name)) return (found) => found.text.includes(word);
    if (wanted === "") return () => true; // It is still being typed.
    return (found) => found[name].some((value) => (wanted.endsWith("*") ? value.startsWith(wanted.slice(0, -1)) : value === wanted));
  });
  return (found) => tests.every((test) => test(found));
}
