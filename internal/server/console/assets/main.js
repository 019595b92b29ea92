// Switches between the views, and keeps them current.
import { call } from "./api.js";
import { startDecisions } from "./decisions.js";
import { byId } from "./dom.js";
import { startMatrix } from "./matrix.js";
import { showStatus, showUnreachable } from "./status.js";
import { startTry } from "./try.js";

const pollPause = 1000;
const fetchDecisions = startDecisions(), loadMatrix = startMatrix();
startTry();

function showView() {
  const links = [...document.querySelectorAll("nav a")];
  const current = links.find((link) => link.hash === location.hash) ?? links[0];
  for (const link of links) {
    link.ariaCurrent = link === current ? "page" : null;
    byId(`view-${link.hash.slice(1)}`).hidden = link !== current;
  }
  if (!byId("view-access").hidden) loadMatrix();
}

/** @param {object} [last] The status on the page, if the last call got one. */
async function poll(last) {
  let status = last;
  try {
    if (!document.hidden) {
      status = await call("status");
      // Drawing it anew would drop a selection that is being copied.
      if (JSON.stringify(status) !== JSON.stringify(last)) showStatus(status);
      if (last && last.revision !== status.revision && !byId("view-access").hidden) loadMatrix();
      await fetchDecisions(!last);
    }
  } catch (error) {
    status = undefined;
    showUnreachable(error);
  }
  setTimeout(poll, pollPause, status);
}

addEventListener("hashchange", showView);
showView();
poll();
