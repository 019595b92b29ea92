// Makes a table one stop for the Tab key, with the arrow keys to move inside it.

/**
 * @param {HTMLElement} body The table's body.
 * @param {(row: HTMLTableRowElement) => HTMLElement[]} stopsOf What can have the focus in a row.
 * @returns {(preferred?: HTMLElement) => void} Call it when the rows have changed.
 */
export function arrowKeys(body, stopsOf) {
  let current;
  function settle(preferred = current) {
    if (current) current.tabIndex = -1;
    current = body.contains(preferred ?? null) ? preferred : body.rows[0] && stopsOf(body.rows[0])[0];
    if (current) current.tabIndex = 0;
  }
  body.addEventListener("focusin", ({ target }) => settle(target));
  body.addEventListener("keydown", (event) => {
    if (event.altKey || event.ctrlKey || event.metaKey) return;
    const row = event.target.closest("tr"), stops = stopsOf(row), x = stops.indexOf(event.target), y = row.sectionRowIndex;
    const inRow = (i) => stopsOf(body.rows[Math.max(0, Math.min(i, body.rows.length - 1))])[x];
    const ends = stops.length > 1 ? { Home: stops[0], End: stops.at(-1) } : { Home: inRow(0), End: inRow(Infinity) };
    const to = {
      ArrowLeft: stops[x - 1], ArrowRight: stops[x + 1], ArrowUp: inRow(y - 1), ArrowDown: inRow(y + 1), PageUp: inRow(y - 10), PageDown: inRow(y + 10), ...ends,
    }[event.key];
    if (!to) return;
    event.preventDefault();
    to.focus();
  });
  return settle;
}
