// Shows the question of a talk's scene, and its answer once the student has asked for it.
import { directionOf } from "../viewer/bidi.js";
import { element, setAttribute, setText } from "../viewer/dom.js";
import { withTerms } from "../viewer/terms.js";

const LABEL = /^\p{L}{1,12}(: |：)/u; // A first word such as "Predict:" is shown in bold.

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
    setText(page.exerciseQuestion, exercise?.question ?? "", paragraphs);
    setText(page.exerciseAnswer, isAnswerShown ? answer : "", paragraphs);
  }

  /** Lets the Tab key go on from the exercise, if there is one. */
  focus() {
    this.page.exercise.focus({ preventScroll: true });
  }
}

/**
 * Returns each line of a text as a paragraph, in its own direction and with the glossary's terms explained.
 * @param {string} text
 */
function paragraphs(text) {
  const explained = new Set();
  const lines = text.split("\n").filter((line) => line.trim());
  return lines.map((line) => {
    const label = line.match(LABEL)?.[0] ?? "";
    const rest = withTerms(line.slice(label.length), explained);
    return element("p", { dir: directionOf(line) }, label && element("b", {}, label), rest);
  });
}
