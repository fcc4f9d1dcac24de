// Makes one row of the Talk menu, in which a speaker writes a scene's title, question and answer, and moves the scene.
import { isExercise } from "../talks/talk.js";
import { directionOf } from "../viewer/bidi.js";
import { button, element } from "../viewer/dom.js";

const PAUSE = 300; // Text counts as typed this many milliseconds after the last key.

/**
 * @typedef {object} Actions
 * @property {() => void} onPlay
 * @property {(step: -1 | 1) => void} onMove
 * @property {() => void} onRemove
 * @property {() => void} onType It is called after each key, when the scene already has the new text.
 * @property {() => void} onTyped It is called when the speaker pauses, or leaves a field that they changed.
 */

/**
 * @param {import("../wire.js").TalkScene} scene Typing changes it in place.
 * @param {number} number The scene's number, from 1.
 * @param {number} count
 * @param {import("../wire.js").TalkSetup} limits
 * @param {Actions} actions
 */
export function sceneEditor(scene, number, count, limits, { onPlay, onMove, onRemove, onType, onTyped }) {
  /**
   * @param {"input" | "textarea"} tag @param {"title" | "question" | "answer"} key
   * @param {import("../viewer/dom.js").Attributes} attributes
   */
  function field(tag, key, attributes) {
    const box = element(tag, attributes);
    box.value = scene[key] ?? "";
    box.dir = directionOf(box.value);
    let timer = 0;
    box.oninput = () => {
      if (box.value || key === "title") scene[key] = box.value;
      else delete scene[key];
      box.dir = directionOf(box.value);
      onType();
      clearTimeout(timer);
      timer = window.setTimeout(onTyped, PAUSE);
    };
    box.onchange = onTyped;
    return box;
  }

  const longText = { rows: 3, maxlength: limits.exercise_letters };
  const row = element(
    "div",
    { class: "row" },
    button(`▶ ${number}`, onPlay, { "aria-label": `Play from scene ${number}` }),
    field("input", "title", { type: "text", maxlength: limits.letters, "aria-label": `Title of scene ${number}` }),
    button("↑", () => onMove(-1), { "aria-label": `Move scene ${number} up`, disabled: number === 1 }),
    button("↓", () => onMove(1), { "aria-label": `Move scene ${number} down`, disabled: number === count }),
    button("✕", onRemove, { class: "remove", "aria-label": `Remove scene ${number}` }),
  );
  const exercise = element(
    "details",
    {},
    element("summary", {}, isExercise(scene) ? "Edit the question" : "Add a question"),
    element(
      "label",
      {},
      "Question. Ask for a prediction, and say how to check it.",
      field("textarea", "question", { ...longText, "aria-label": `Question of scene ${number}` }),
    ),
    element(
      "label",
      {},
      "Answer. It stays hidden until the student asks for it.",
      field("textarea", "answer", { ...longText, "aria-label": `Answer of scene ${number}` }),
    ),
  );
  return element("li", {}, row, exercise);
}
