// Starts this browser's training runs, and polls the server for their state. Finished runs join the list of models.
import { rememberTrainingPictures } from "../pictures/pictures-of-runs.js";
import { retry } from "../viewer/retry.js";
import { dismiss, showProgress } from "./notices.js";

/** @import { RunListing, SavedRunListing } from "../wire.js" */

const POLL_INTERVAL = 500; // milliseconds
const LONGEST_PAUSE = 2000; // milliseconds

/** Returns the secret that identifies this browser's runs. Its key in the storage must not change, or they are lost. */
export function visitorSecret() {
  const fresh = crypto.getRandomValues(new Uint32Array(4)).join("-");
  try {
    localStorage.vitdemoVisitor ??= fresh;
    return String(localStorage.vitdemoVisitor);
  } catch {
    return fresh; // A browser may deny storage to an iframe. Its runs then last until it reloads.
  }
}

/**
 * Returns whether a run has ended with saved weights, and so is a model too.
 * @param {RunListing} run @returns {run is SavedRunListing}
 */
export const isExplorable = (run) => Boolean(run.is_saved) && !run.training;

export class Runs {
  /**
   * The runs, oldest first. Their titles are numbered, because two may otherwise be the same.
   * @type {(RunListing | SavedRunListing)[]}
   */
  list = [];
  /** @type {Error | null} Why the list may be out of date. */
  error = null;
  isKnown = false;
  onChange = () => {};
  #timer = 0;
  #polling = new AbortController();

  /** @param {import("../scene/store.js").Store} store */
  constructor(store) {
    this.store = store;
  }

  /** Sends a job or a saved run to the server, and chooses the new run. @param {FormData} body */
  async start(body) {
    const subject = {};
    showProgress(subject, "Starting the run…");
    try {
      const { name } = await this.store.transport.json("runs/new", { method: "POST", body });
      rememberTrainingPictures(name, body);
      await this.refresh();
      this.store.go({ train: { run: name, moment: null } });
    } finally {
      dismiss(subject);
    }
  }

  /** Shows a saved run on the Train tab. @param {File} zip */
  async open(zip) {
    const body = new FormData();
    body.append("run", zip);
    await this.start(body);
    this.store.go({ tab: "train", presenting: false });
  }

  /** Fetches the list of runs, waiting for an unavailable server. It keeps polling while a run is training. */
  async refresh() {
    clearTimeout(this.#timer);
    this.#polling.abort();
    this.#polling = new AbortController();
    const { signal } = this.#polling;
    /** @param {Error} error */
    const onWait = (error) => {
      signal.throwIfAborted();
      this.error = error;
      this.onChange();
    };
    const fetchRuns = () => this.store.transport.json("runs");
    const [outcome] = await Promise.allSettled([retry(fetchRuns, { signal, onWait, longestPause: LONGEST_PAUSE })]);
    if (signal.aborted) return;

    this.error = outcome.status === "rejected" ? outcome.reason : null;
    if (outcome.status === "fulfilled") {
      this.isKnown = true;
      this.list = outcome.value.map((run, place) => ({ ...run, title: `${place + 1}. ${run.title}` }));
      this.store.offerRuns(this.list.filter(isExplorable));
    }
    if (this.list.some((run) => run.training)) this.#timer = window.setTimeout(() => this.refresh(), POLL_INTERVAL);
    this.onChange();
  }
}
