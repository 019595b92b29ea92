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
