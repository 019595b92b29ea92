// The form that tries a request.
import { go, lines, readForm, writeForm } from "./address.js";
import { Panel } from "./api.js";
import { byId, el, note } from "./dom.js";
import { explanation, inWords } from "./explanation.js";
import { keep, kept } from "./kept.js";
import { typedSubject } from "./subject.js";

const separators = { headers: ":", context: "=" };

export function startTry() {
  const form = byId("trial"), why = new Panel(byId("try-why"));
  form.oninput = ({ target }) => target.setCustomValidity("");
  form.onsubmit = (event) => {
    event.preventDefault();
    for (const [name, separator] of Object.entries(separators)) {
      const field = form.elements[name];
      if (lines(field.value).some((line) => line.indexOf(separator) < 1)) field.setCustomValidity(`Write each line as "${field.placeholder}".`);
    }
    if (!form.reportValidity()) return;
    // Headers and a body may hold credentials, which must not travel with the address.
    const { headers, body, ...params } = readForm(form);
    if (headers || body) keep((params.kept = Date.now().toString(36)), { headers, body });
    why.clear(); // A webhook or the time may give the same question another answer.
    go("try", params);
  };

  return (params) => {
    const fields = { ...params, ...kept(params.kept) };
    writeForm(form, fields);
    if (!params.target) return why.clear();
    if (params.kept && !kept(params.kept)) return why.clear(el("p.empty", "This request had headers or a body, which an address leaves out. Fill them in, and choose Explain."));
    why.show("try", trial(fields), (answer) => {
      const e = inWords(answer);
      return [...[e.warning, ...(e.hints ?? [])].map(note), explanation(e)];
    });
  };
}

function trial({ method = "GET", target, host, user, groups, scopes = "", headers, body, context, at, clientAddress }) {
  const subject = typedSubject({ user, groups });
  return {
    method: method.trim(),
    target: target.trim(),
    host: host?.trim(),
    ...(subject.user || subject.groups.length > 0 ? subject : { user: "system:anonymous" }),
    headers: pairs(headers, separators.headers).map(([name, value]) => ({ name, value })),
    scopes: scopes.split(/\s+/).filter(Boolean),
    body,
    at: at?.trim(),
    clientAddress: clientAddress?.trim(),
    context: Object.fromEntries(pairs(context, separators.context)),
  };
}

/** Reads a name and a value from each line. @param {string | undefined} text @param {string} separator */
function pairs(text, separator) {
  return lines(text).map((line) => {
    const at = line.indexOf(separator);
    return [line.slice(0, at).trim(), line.slice(at + 1).trim()];
  });
}
