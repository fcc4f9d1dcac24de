// Starts an exported talk: the page itself, with recorded answers in place of a server.
import { showError } from "../core/notices.js";
import { openRecording } from "../talks/recorded-server.js";
import { pinPhotos, sceneOf } from "../talks/talk.js";
import { followColourScheme } from "../viewer/standalone.js";
import { showPage } from "./page.js";

/** @import { Question, ReplyTo } from "../core/message-types.js" */
/** @import { Talk } from "../talks/talk.js" */
/** @import { Setup } from "../wire.js" */

/**
 * The data that talks/html-export.js writes into the file.
 * @typedef {object} Exported
 * @property {Setup} setup
 * @property {Talk} talk Its photos include the examples.
 * @property {[string, ReplyTo<Question>[]][]} answers
 * @property {Record<string, unknown>} files The JSON files, by their paths on the server.
 */

const NOT_RECORDED = "This file contains only the talk’s own scenes. To try other settings, use the vitdemo app.";

/** @param {HTMLElement} root @param {Exported} exported */
export async function playRecording(root, { setup, talk, answers, files }) {
  const { store, runs, recording } = await openRecording(setup, {
    // A reader may keep any patch, although the file has every head's maps only for the patch that a scene keeps.
    repliesTo: (question) => (question === "maps_of_heads" ? Promise.reject(new Error(NOT_RECORDED)) : takeBack()),
    fileAt: async (path) => files[path] ?? takeBack(),
    pictures: new Map(),
    hasEveryLayer: true,
  });
  /** The latest scene that the file is known to have all the answers for. */
  let lastWhole = sceneOf(store, talk.scenes[0].query).scene;

  /** Undoes the choice that led to a question with no recorded answer. @returns {Promise<never>} */
  async function takeBack() {
    await null; // This lets the change of scene that asked the question finish first.
    store.open(lastWhole);
    showError(NOT_RECORDED);
    throw new Error(NOT_RECORDED);
  }

  store.replies.pinned = new Map(answers);
  pinPhotos(store, talk);
  followColourScheme();
  root.classList.add("exported");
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
