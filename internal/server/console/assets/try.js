// The form that tries a request.
import { byId } from "./dom.js";
import { explainIn } from "./explanation.js";

export function startTry() {
  const form = byId("try"), explain = explainIn(byId("try-why"));
  form.oninput = ({ target }) => target.setCustomValidity("");
  form.onsubmit = (event) => {
    event.preventDefault();
    const { method, target, host, user, groups, headers, body, context, at, clientAddress } = form.elements;
    const trial = {
      method: method.value.trim(),
      target: target.value.trim(),
      host: host.value.trim(),
      user: user.value.trim() || user.placeholder,
      groups: items(groups.value, ","),
      headers: pairs(headers, ":").map(([name, value]) => ({ name, value })),
      body: body.value,
      at: at.value.trim(),
      clientAddress: clientAddress.value.trim(),
      context: Object.fromEntries(pairs(context, "=")),
    };
    if (form.reportValidity()) explain("try", trial);
  };
}

/** @param {string} text @param {string} separator */
const items = (text, separator) => text.split(separator).map((item) => item.trim()).filter(Boolean);

/** Reads a name and a value from each line, or marks the field invalid. @param {HTMLTextAreaElement} field @param {string} separator */
function pairs(field, separator) {
  return items(field.value, "\n").map((line) => {
    const at = line.indexOf(separator);
    if (at < 1) field.setCustomValidity(`Write each line as "${field.placeholder}".`);
    return [line.slice(0, at).trim(), line.slice(at + 1).trim()];
  });
}
