// Keeps in this tab, across reloads, what is too long or too private for an address.

const prefix = "kept:", orderKey = "order";

/** If the storage is full, what was kept longest ago makes room. @param {string} key @param {object} value */
export function keep(key, value) {
  const earlier = JSON.parse(sessionStorage.getItem(orderKey) ?? "[]").filter((other) => other !== key);
  for (;;) {
    try {
      sessionStorage.setItem(orderKey, JSON.stringify([...earlier, key]));
      return sessionStorage.setItem(prefix + key, JSON.stringify(value));
    } catch {
      if (earlier.length === 0) return;
      sessionStorage.removeItem(prefix + earlier.shift());
    }
  }
}

/** @param {string} [key] */
export const kept = (key) => JSON.parse(sessionStorage.getItem(prefix + key));
