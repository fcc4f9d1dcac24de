// Shows the question of a talk's scene, and its answer once the student has asked for it.
import { directionOf, element, setAttribute, setText } from "../viewer/dom.js";
import { withTerms } from "../viewer/terms.js";

/** @type {WeakMap<Element, string>} The text last written to each box. Writing it again would undo a translation. */
const written = new WeakMap();

export class ExercisePanel {
  /** @param {Record<string, any>} page @param {() => void} onToggleAnswer */
  constructor(page, onToggleAnswer) {
    this.page = page;
    page.reveal.onclick = onToggleAnswer;
  }

  /** @param {import("../wire.js").TalkScene | null} exercise @param {boolean} isAnswerShown */
  show(exercise, isAnswerShown) {
    const { page } = this;
    const answer = exercise?.answer?.trim() ?? "";
    page.exercise.hidden = !exercise;
    page.startAgain.hidden = !exercise;
    page.reveal.hidden = !answer;
    setText(page.reveal, isAnswerShown ? "Hide the answer" : "Show the answer");
    setAttribute(page.reveal, "aria-expanded", String(isAnswerShown));
    setParagraphs(page.exerciseQuestion, exercise?.question ?? "");
    setParagraphs(page.exerciseAnswer, isAnswerShown ? answer : "");
  }

  /** Brings the exercise into view, if there is one, and lets the Tab key go on from it. */
  focus() {
    const { exercise, bar } = this.page;
    if (exercise.hidden) return;
    exercise.focus({ preventScroll: true });
    bar.scrollIntoView({ block: "nearest" });
  }
}

/**
 * Shows each line of a text as a paragraph, in its own direction and with the glossary's terms explained.
 * @param {Element} box @param {string} text
 */
function setParagraphs(box, text) {
  if (written.get(box) === text) return;
  written.set(box, text);
  const explained = new Set();
  const lines = text.split("\n").filter((line) => line.trim());
  box.replaceChildren(...lines.map((line) => element("p", { dir: directionOf(line) }, withTerms(line, explained))));
}
