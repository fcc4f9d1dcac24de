// Starts an exported talk: the page itself, with recorded answers in place of a server.
import { showError } from "../core/notices.js";
import { openRecording } from "../talks/recorded-server.js";
import { pinPhotos, sceneOf } from "../talks/talk.js";
import { followColourScheme } from "../viewer/standalone.js";
import { showPage } from "./page.js";

/**
 * What core/talk-export.js writes.
 * @typedef {object} Exported
 * @property {import("../core/types.js").Setup} setup
 * @property {import("../talks/talk.js").Talk} talk Its photos include the examples.
 * @property {[string, import("../core/transport.js").Reply[]][]} answers
 * @property {Record<string, unknown>} files By their paths on the server.
 */

const NOT_RECORDED = "This file has only the talk’s own scenes. The app computes others.";

/** @param {HTMLElement} root @param {Exported} exported */
export async function playRecording(root, { setup, talk, answers, files }) {
  const { store, runs, recording } = await openRecording(setup, {
    repliesTo: takeBack,
    fileAt: async (path) => files[path] ?? takeBack(),
    pictures: new Map(),
    hasEveryLayer: true,
  });
  /** The latest scene that the file is known to have all the answers for. */
  let lastWhole = sceneOf(store, talk.scenes[0].query).scene;

  /** Undoes the choice that led to a question with no recorded answer. @returns {Promise<never>} */
  async function takeBack() {
    await null; // the change of the scene is still under way
    store.open(lastWhole);
    showError(NOT_RECORDED);
    throw new Error(NOT_RECORDED);
  }

  store.replies.pinned = new Map(answers);
  pinPhotos(store, talk);
  followColourScheme();
  store.open(lastWhole);
  const { player } = showPage(root, store, runs);
  store.subscribe(async () => {
    const { scene } = store;
    if (scene.slide !== lastWhole.slide) lastWhole = scene;
    await recording.untilIdle(() => store.scene !== scene);
    if (store.scene === scene) lastWhole = scene;
  });
  player.offer(talk);
  player.play("own");
}
