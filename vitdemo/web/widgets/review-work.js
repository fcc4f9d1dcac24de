// Asks a question about the open folder whose answer takes long, and shows its progress with a button to stop it.
import { followScene } from "../core/follow-scene.js";
import { mergeReplies } from "../core/reply-stream.js";
import { same } from "../scene/values.js";
import { button, element, setAttribute, setText } from "../viewer/dom.js";
import { Refusal } from "../viewer/errors.js";

/** @import { FolderQuestion, FolderRequest, ReplyTo } from "../core/message-types.js" */
/** @import { LabelledFolder } from "../pictures/labelled-folder.js" */

/**
 * @template Answer
 * @typedef {object} Work
 * @property {Answer | null} answer As much of it as has arrived. It stays on show when the work is stopped.
 * @property {boolean} isWhole
 * @property {boolean} isBusy
 * @property {Error | null} error
 */

/**
 * The server stops as soon as `request` gives null or another request.
 * @template {FolderQuestion} Q
 * @param {import("../scene/store.js").Store} store
 * @param {Q} question
 * @param {object} options
 * @param {() => FolderRequest<Q> | null} options.request
 * @param {(work: Work<ReplyTo<Q>>) => void} options.draw
 * @param {() => LabelledFolder | null} [options.training] The second folder that the question needs, if any.
 * @param {() => void} [options.onStop]
 */
export function longWork(store, question, { request, draw, training, onStop }) {
  /** @type {FolderRequest<Q> | null} The request that the visitor has stopped. */
  let stopped = null;
  const stage = element("span", { class: "quiet" });
  const progress = element("progress", { "aria-label": "Progress" });
  const toggle = button("", () => {
    stopped = stopped ? null : request();
    if (stopped) onStop?.();
    update();
  });
  const bar = element("div", { class: "work" }, stage, progress, toggle);
  const problem = element("p", { class: "note" });
  const box = element("div", { class: "work-box", hidden: true }, bar);
  let isReady = false; // The caller cannot draw before this function has returned.

  const { update } = followScene(store, {
    request() {
      const wanted = isReady ? request() : null;
      if (!same(wanted, stopped)) stopped = null;
      return stopped ? null : wanted;
    },
    /** @returns {Promise<ReplyTo<Q>>} */
    load(wanted, signal, publish) {
      const folder = /** @type {LabelledFolder} */ (store.folder);
      return mergeReplies(folder.replies(question, wanted, signal, training?.()), publish);
    },
    onRefusal() {}, // The reason stands in place of the progress bar.
    draw({ answer, latest, isBusy, error }) {
      if (!isReady) return;
      const soFar = stopped && latest && same(latest.request, stopped) ? latest.answer : answer;
      bar.hidden = !isBusy && !stopped;
      if (!(error instanceof Refusal)) problem.remove();
      else if (!problem.parentNode) box.append(problem);
      box.hidden = bar.hidden && !problem.parentNode;
      setAttribute(box, "aria-busy", String(isBusy));
      setText(problem, error?.message ?? "");
      setText(toggle, stopped ? "Start again" : "Stop");
      setText(stage, stopped ? "Stopped before the end." : (soFar?.stage ?? "Starting…"));
      if (soFar?.done || stopped) progress.value = soFar?.done ?? 0;
      else progress.removeAttribute("value");
      draw({ answer: soFar, isWhole: Boolean(answer && latest?.isWhole), isBusy, error });
    },
  });
  isReady = true;
  return { element: box, update };
}
