// Shows the view that the address names, and keeps it current.
import { startAccess } from "./access.js";
import { here } from "./address.js";
import { call, setGeneration } from "./api.js";
import { startDecisions } from "./decisions.js";
import { byId } from "./dom.js";
import { startMatrix } from "./matrix.js";
import { showStatus, showUnreachable } from "./status.js";
import { startTry } from "./try.js";

const pollPause = 1000;
const decisions = startDecisions();
// Each takes the address's parameters, and may be called again with the same.
const views = { decisions: decisions.show, try: startTry(), access: startAccess(), matrix: startMatrix(), policy() {} };

function showView() {
  const { view: named, params } = here(), view = Object.hasOwn(views, named) ? named : "decisions";
  for (const name in views) byId(`view-${name}`).hidden = name !== view;
  for (const link of document.querySelectorAll("nav a")) {
    const leadsTo = link.dataset.views.split(" ");
    link.ariaCurrent = leadsTo.includes(view) ? "page" : null;
    // A tab leads back to where its view was left.
    if (leadsTo[0] === view && named === view) link.hash = location.hash;
  }
  document.title = `${document.querySelector("nav [aria-current]").textContent} · kube-extauthz console`;
  views[view](params);
}

/** Ends after a pause, or as soon as the tab is shown again. */
const rest = () => new Promise((resolve) => {
  document.onvisibilitychange = resolve;
  setTimeout(resolve, pollPause);
});

async function poll() {
  let last, outages = 0;
  for (;; await rest()) {
    if (document.hidden) continue;
    try {
      const status = await call("status"), text = JSON.stringify(status);
      if (text !== last) {
        showStatus(status);
        // Questions that failed in an outage are asked again too.
        setGeneration(`${status.generation} ${outages}`);
        showView();
      }
      last = text;
      await decisions.fetch();
    } catch (error) {
      last = undefined;
      outages++;
      showUnreachable(error);
    }
  }
}

// What sticks to the top of the window must clear the header, whose height changes with the banner.
new ResizeObserver(() => document.documentElement.style.setProperty("--top", `${byId("frame").offsetHeight}px`)).observe(byId("frame"));
addEventListener("popstate", showView);
showView();
poll();
