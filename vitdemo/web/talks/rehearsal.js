// Finds out what a talk needs from the server by playing it. A hidden copy of the page shows each scene, and whatever
// its widgets ask for is fetched and recorded. So no list of their questions has to be kept in step with them.
import { replies } from "../core/questions.js";
import { ReplyCache } from "../core/reply-cache.js";
import { repliesToCache } from "../core/reply-stream.js";
import { element } from "../viewer/dom.js";
import { LoggedOut } from "../viewer/errors.js";
import { retry } from "../viewer/retry.js";
import { sceneOf } from "./talk.js";

/** @import { PictureQuestion, SceneRequest } from "../core/message-types.js" */
/** @import { Source } from "./recorded-server.js" */
/** @import { Talk } from "./talk.js" */

/**
 * @typedef {object} Original The page that is copied.
 * @property {import("../scene/store.js").Store} store
 * @property {import("../core/training-runs.js").Runs} runs
 * @property {string} markup The page's HTML, from before any script changed it.
 * @property {string} moduleAddress The address of tabs/page.js.
 */

/** @implements {Source} */
export class Rehearsal {
  /** The replies to everything that the widgets have asked in this rehearsal. */
  replies = new ReplyCache();
  /** @type {Record<string, unknown>} */
  files;
  /** @type {Source["pictures"]} */
  pictures = new Map();
  /** @type {(error: Error) => void} It is called before each new try while the server is unavailable. */
  onWait = () => {};
  /** @type {string[]} Why the present scene cannot be shown as it was saved. */
  #problems = [];
  #frame = element("iframe", { hidden: true, inert: true });
  /** @type {Awaited<ReturnType<typeof import("./recorded-server.js").openRecording>> | null} */
  #copy = null;
  #original;
  #signal;

  /** @param {Original} original @param {Talk} talk @param {{ hasEveryLayer: boolean, signal: AbortSignal }} options */
  constructor(original, talk, { hasEveryLayer, signal }) {
    this.#original = original;
    this.#signal = signal;
    this.hasEveryLayer = hasEveryLayer;
    this.files = { runs: runsShownIn(talk, original) };
  }

  /**
   * Shows one scene until nothing more is asked. Returns a sentence for each thing that failed.
   * @param {string} query
   */
  async play(query) {
    const { store } = this.#original;
    const { scene, problems } = sceneOf(store, query);
    this.#problems = problems;
    try {
      const blob = await this.#untilAnswered(() => store.pictures.blob(scene.picture));
      if (!this.pictures.has(scene.picture)) this.pictures.set(scene.picture, { blob, file: blob });
    } catch (error) {
      return [/** @type {Error} */ (error).message];
    }
    this.#copy ??= await this.#startCopy(scene);
    this.#copy.store.open(scene);
    await this.#copy.recording.untilIdle(() => this.#signal.aborted);
    return [...new Set(problems)];
  }

  close() {
    this.#frame.remove();
  }

  /** @param {PictureQuestion} question @param {SceneRequest<PictureQuestion>} request */
  async repliesTo(question, request) {
    const { store } = this.#original;
    const all = await this.#untilAnswered(() => repliesToCache(replies(store, question, request, this.#signal)));
    for (const cache of [store.replies, this.replies]) cache.pin(question, request, all);
    return all;
  }

  /** @param {string} path */
  async fileAt(path) {
    const { transport } = this.#original.store;
    this.files[path] ??= await this.#untilAnswered(() => transport.json(path, { signal: this.#signal }));
    return this.files[path];
  }

  /**
   * Starts the copy in an iframe. That has modules of its own, so nothing that the copy does touches this page.
   * @param {import("../scene/scene.js").Scene} scene
   */
  async #startCopy(scene) {
    const { store, markup, moduleAddress } = this.#original;
    const script = `import * as pageModule from "${moduleAddress}"; Object.assign(window, { pageModule });`;
    await new Promise((onload) => {
      const srcdoc = markup + element("script", { type: "module" }, script).outerHTML;
      document.body.append(Object.assign(this.#frame, { onload, srcdoc }));
    });
    /** @type {{ document: Document, pageModule: typeof import("../tabs/page.js") }} */
    const { document: inFrame, pageModule } = /** @type {any} */ (this.#frame.contentWindow);
    const copy = await pageModule.openRecording(store.setup, this);
    copy.store.open(scene);
    pageModule.showPage(/** @type {HTMLElement} */ (inFrame.querySelector(".page")), copy.store, copy.runs);
    return copy;
  }

  /**
   * Waits for a server that is unavailable, and notes any other failure.
   * @template T @param {() => Promise<T>} attempt
   */
  async #untilAnswered(attempt) {
    /** @param {Error} error */
    const onWait = (error) => {
      if (error instanceof LoggedOut) throw error;
      this.onWait(error);
    };
    try {
      return await retry(attempt, { signal: this.#signal, onWait });
    } catch (error) {
      this.#problems.push(/** @type {Error} */ (error).message);
      throw error;
    }
  }
}

/**
 * Returns the runs that the scenes show. Of the browser's others, a scene of the Train tab shows only titles and
 * curves.
 * @param {Talk} talk @param {Original} original
 */
function runsShownIn({ scenes }, { store, runs }) {
  const named = scenes.map(({ query }) => query).join();
  const ofTrainTab = scenes.map(({ query }) => sceneOf(store, query).scene).filter(({ tab }) => tab === "train");
  const showsNewest = ofTrainTab.some(({ train }) => !runs.list.some(({ name }) => name === train.run));
  return runs.list.flatMap((run) => {
    const { name, history } = run;
    const listed = { name, history, title: run.title.replace(/^\d+\. /, ""), training: false };
    if (named.includes(name) || (showsNewest && run === runs.list.at(-1))) return { ...run, ...listed };
    return ofTrainTab.length ? listed : [];
  });
}
