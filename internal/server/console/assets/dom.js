/** @typedef {Node | string | false | null | undefined} Child */

/**
 * Builds an element. A string is always text, never markup.
 * @param {string} tag With any classes, as in "p.muted".
 * @param {...Child} children
 */
export function el(tag, ...children) {
  const [name, ...classes] = tag.split(".");
  const element = document.createElement(name);
  element.classList.add(...classes);
  fill(element, ...children);
  return element;
}

/** @param {Element} element @param {...Child} children */
export function fill(element, ...children) {
  element.replaceChildren(...children.filter(Boolean).map((child) => (typeof child === "string" ? visible(child) : child)));
}

/** Spells out the characters that would hide or reorder a name. @param {string} text */
export function visible(text) {
  return text.replace(/(?!\n)[\p{Cc}\p{Cf}]/gu, (c) => `\\u{${c.codePointAt(0).toString(16)}}`);
}

/** @param {string} tag @param {string} label @param {() => void} onclick */
export const button = (tag, label, onclick) => Object.assign(el(tag, label), { type: "button", onclick });

/** Lists the terms that have a value. @param {[string, Child][]} pairs */
export const facts = (pairs) => el("dl", ...pairs.filter(([, value]) => value).flatMap(([term, value]) => [el("dt", term), el("dd", value)]));

/** @param {string} id */
export const byId = (id) => document.getElementById(id);

/** @param {number} count @param {string} noun */
export const plural = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

/** Gives the date, the time and the browser's zone. @param {string} time */
export const when = (time) => new Date(time).toLocaleString("en-GB", { dateStyle: "medium", timeStyle: "long" });

/** Scrolls to an element that starts above the window or far down in it, as an answer does on a phone. @param {Element} element */
export function reveal(element) {
  const { top } = element.getBoundingClientRect();
  if (top < 0 || top > innerHeight / 2) element.scrollIntoView();
}

/** @param {string} href @param {...Child} children */
export const link = (href, ...children) => Object.assign(el("a", ...children), { href });

/** Shows a message of the server's as a sentence. @param {string} [text] */
export const note = (text) => text && el("p.note", text[0].toUpperCase() + text.slice(1).replace(/\.?$/, "."));

/** Names a piece of policy, with its file, line and team. @param {{object: string, file?: string, line?: number, team?: string}} [source] */
export const place = (source) => source?.object && el("span", source.object, source.file && el("span.place", ` ${source.file}`, source.line && `:${source.line}`),
  source.team && el("span.muted", ` (team ${source.team})`));

/** Lists errors or warnings. @param {{lines: string[], total: number}} some */
export const problems = ({ lines, total }) => el("ul.problems", ...lines.map((line) => el("li", line)), total > lines.length && el("li.muted", `and ${total - lines.length} more`));

/** @param {string} noun @param {{first: number, size: number, total: number}} page @param {(first: number) => void} turn */
export function pager(noun, { first, size, total }, turn) {
  const last = Math.min(first + size, total);
  // A disabled button would lose the focus.
  const step = (label, to, ends) => Object.assign(button("button.small", label, () => ends || turn(to)), { ariaDisabled: ends, ariaLabel: `${label} ${noun.toLowerCase()}` });
  return total > size && el("span.pager", `${noun} ${first + 1}–${last} of ${total.toLocaleString("en")} `,
    step("Previous", Math.max(first - size, 0), first === 0), step("Next", last, last === total));
}

const identity = (control) => control.dataset.key ?? control.ariaLabel ?? control.hash ?? control.textContent;

/**
 * Is fill, but keeps the focus and the scrolling. While the focused control is missing, the element holds the focus for it.
 * @param {HTMLElement} element
 * @param {...Child} children
 */
export function redraw(element, ...children) {
  const focused = document.activeElement, hadFocus = element.contains(focused);
  if (hadFocus && focused !== element) element.dataset.focus = identity(focused);
  const { scrollLeft, scrollTop } = element.querySelector(".scroll") ?? {};
  fill(element, ...children);
  element.querySelector(".scroll")?.scrollTo(scrollLeft, scrollTop);
  if (!hadFocus) return;
  element.tabIndex = -1;
  ([...element.querySelectorAll("a, button")].find((control) => identity(control) === element.dataset.focus) ?? element).focus({ preventScroll: true });
}
