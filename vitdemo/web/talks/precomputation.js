// Computes the scenes of a talk ahead, so that stepping through them takes no request.
import { report, showError } from "../core/notices.js";
import { Rehearsal } from "./rehearsal.js";

/** @import { Talk } from "./talk.js" */

export class TalkPreparation {
  onProgress = () => {};
  /** @type {Set<string>} The queries of the scenes that are ready. */
  #ready = new Set();
  #underWay = new AbortController();
  #original;

  /** @param {import("./rehearsal.js").Original} original */
  constructor(original) {
    this.#original = original;
  }

  /** @param {Talk} talk */
  countReady({ scenes }) {
    return scenes.filter(({ query }) => this.#ready.has(query)).length;
  }

  /** Loads its models and computes its scenes in order. Work on any other talk ends. @param {Talk} talk */
  async prepare(talk) {
    this.#underWay.abort();
    this.#underWay = new AbortController();
    const { signal } = this.#underWay;
    const rehearsal = new Rehearsal(this.#original, talk, { hasEveryLayer: false, signal });
    /** @type {string[]} */
    const faults = [];
    try {
      for (const [place, { query }] of talk.scenes.entries()) {
        if (this.#ready.has(query)) continue;
        const problems = await rehearsal.play(query);
        if (signal.aborted) return;
        faults.push(...problems.map((problem) => `Scene ${place + 1}: ${problem}`));
        if (!problems.length) this.#ready.add(query);
        this.onProgress();
      }
    } catch (error) {
      report(error);
    } finally {
      rehearsal.close();
    }
    if (faults.length) showError(faults.slice(0, 3).join(" "), "talk");
  }
}
