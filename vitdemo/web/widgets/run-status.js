// Describes the state of a training run in words.
import { directionOf } from "../viewer/bidi.js";
import { element, percent } from "../viewer/dom.js";
import { lessonStatus } from "./training-lesson.js";

/** @import { ClassCount, Point, RunListing } from "../wire.js" */

/**
 * @param {RunListing} run
 * @param {boolean} isStopping
 * @param {Error | null} serverError Why the run's state may be out of date.
 */
export function runStatus(run, isStopping, serverError) {
  const { training, error, history, finished, has_budget, counts, status, lesson } = run;
  const last = history.at(-1);
  if (training && serverError) return `${serverError.message} Training may have ended. Its last save is kept.`;
  if (error && lesson) return lessonStatus(lesson, training, error);
  if (error) return last ? `${error} ${scoreAt(last)}` : error;
  if (isStopping && !finished) return "Stopping, and saving…";
  if (status) return status;
  if (lesson) return lessonStatus(lesson, training);
  if (!last && training) return counts ? "Learning these classes…" : "Reading the pictures…";
  if (!last) return "Training was interrupted before its first save.";
  const score = scoreAt(last);
  if (training) return `Training is ${Math.round(100 * last.used)}% done${has_budget ? timeLeft(last) : ""}. ${score}`;
  return finished ? `Finished. ${score}` : `Stopped. ${score}`;
}

/** Estimates the time left from this machine's pace so far. The first saves are too uneven. @param {Point} save */
function timeLeft({ seconds, used }) {
  const left = used < 0.1 ? 0 : 5 * Math.round((seconds * (1 - used)) / used / 5);
  if (!left) return "";
  return `, with about ${left < 90 ? `${left} seconds` : `${Math.round(left / 60)} minutes`} left`;
}

/** @param {Point} save */
const scoreAt = (save) =>
  `The model gets ${percent(save.val_accuracy)} of ${save.val_pictures} held-out pictures right.`;

/**
 * Returns a list item with a class's numbers of pictures and, once the run has ended, its score.
 * @param {ClassCount} count
 * @param {boolean} isAtEnd Whether the last save is shown. The score belongs to that save.
 */
export function classCount({ name, training, held_out, right }, isAtEnd) {
  const isTested = isAtEnd && right !== null && held_out > 0;
  const text = isTested
    ? `: ${training} for training, ${right} of ${held_out} right in the test`
    : `: ${training} for training, ${held_out} held out`;
  return element("li", {}, element("b", { dir: directionOf(name) }, name), text);
}
