// This browser's runs. Those that have ended join the model list of every tab.
import { dismiss, showProgress } from "./notices.js";

/** @import { Run } from "./types.js" */

const WHILE_TRAINING = 500; // milliseconds between looks
const AFTER_A_FAILURE = 2000;

/** The secret that owns them. Saved runs depend on its name in the storage. */
export function visitorSecret() {
  const fresh = crypto.getRandomValues(new Uint32Array(4)).join("-");
  try {
    localStorage.vitdemoVisitor ??= fresh;
    return String(localStorage.vitdemoVisitor);
  } catch {
    return fresh; // a browser may deny storage to a page in a frame, whose runs are then its own until it reloads
  }
}

export class Runs {
  /** @type {Run[]} Oldest first. Each title begins with its number, since two may otherwise read alike. */
  list = [];
  /** @type {Error | null} Why the list may be out of date. */
  error = null;
  isKnown = false;
  onChange = () => {};
  #timer = 0;
  #looks = 0;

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

  /** Look again, and go on looking while one is training. */
  async refresh() {
    clearTimeout(this.#timer);
    this.#looks += 1;
    const look = this.#looks;
    const [outcome] = await Promise.allSettled([this.store.transport.json("runs")]);
    if (look !== this.#looks) return;

    this.error = outcome.status === "rejected" ? outcome.reason : null;
    if (outcome.status === "fulfilled") {
      /** @type {Run[]} */
      const runs = outcome.value;
      this.isKnown = true;
      this.list = runs.map((run, place) => ({ ...run, title: `${place + 1}. ${run.title}` }));
      this.store.offerRuns(this.list.filter((run) => run.is_saved && !run.training));
    }
    if (this.error || this.list.some((run) => run.training)) {
      this.#timer = window.setTimeout(() => this.refresh(), this.error ? AFTER_A_FAILURE : WHILE_TRAINING);
    }
    this.onChange();
  }
}
