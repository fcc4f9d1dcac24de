// Connects a widget to the scene: it asks the server whenever the scene needs another answer, and then draws.
import { setAttribute } from "../viewer/dom.js";
import { LoggedOut, Unavailable } from "../viewer/errors.js";
import { LiveQuery } from "./live-query.js";
import { dismiss, showError, showProgress } from "./notices.js";

/** @import { Store } from "../scene/store.js" */

/**
 * Starts a live query whose request is derived from the scene. `draw` runs whenever the scene or the answer changes.
 * By default, a refusal takes back the choice that caused it.
 * @template Wanted, Answer
 * @param {Store} store
 * @param {Omit<import("./live-query.js").Options<Wanted, Answer>, "onChange"> & {
 *   request: () => Wanted | null, draw: (query: LiveQuery<Wanted, Answer>) => void }} options
 */
export function followScene(store, { request, draw, ...options }) {
  /** @type {LiveQuery<Wanted, Answer>} */
  const query = new LiveQuery({ onRefusal: (refusal) => store.refused(refusal), ...options, onChange: update });

  function update() {
    query.want(request());
    if (query.error instanceof LoggedOut) showError(query.error.message, LoggedOut);
    else if (query.error instanceof Unavailable) showProgress(query, `${query.error.message} Trying again…`);
    else dismiss(query);
    draw(query);
  }

  store.recording?.queries.push(query);
  store.subscribe(update);
  return { query, update };
}

/**
 * Marks whether a tab is still waiting for the scene's answer. It also counts the tab's paints, for tests and
 * benchmarks.
 * @param {HTMLElement} tab @param {boolean} isBusy
 */
export function markBusy(tab, isBusy) {
  const wasBusy = tab.getAttribute("aria-busy") === "true";
  setAttribute(tab, "aria-busy", String(isBusy));
  if (wasBusy && !isBusy) tab.dataset.paints = String(Number(tab.dataset.paints ?? 0) + 1);
}
