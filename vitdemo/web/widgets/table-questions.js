// Asks the visitor how to read a table of labels, when the server has found several ways.
import { element } from "../viewer/dom.js";
import { Refusal } from "../viewer/errors.js";

/** @import { TableChoices, TableQuestion } from "../wire.js" */

const LABELS = {
  table: "Table of labels",
  picture_column: "Column of pictures",
  picture_folder: "Folder of pictures",
  split_column: "Column of splits",
  label_column: "Column of labels",
};

export class TableQuestions {
  element = element("div", { class: "table-questions", hidden: true });
  /** @type {TableChoices} */
  answers = {};
  /** @type {Map<TableQuestion["option"], HTMLElement>} The questions stay on show, so that an answer can be changed. */
  #fields = new Map();

  /** @param {() => void} onAnswer */
  constructor(onAnswer) {
    this.onAnswer = onAnswer;
  }

  /** Shows the question that a refusal asks, if it asks one. @param {unknown} error */
  ask(error) {
    const question = error instanceof Refusal && error.question;
    if (!question || this.#fields.has(question.option)) return;
    const { option, choices } = question;
    const list = element(
      "select",
      {},
      element("option", { value: "", disabled: true, selected: true }, "Choose…"),
      choices.map((names, value) => element("option", { value }, names.join(" + "))),
    );
    list.onchange = () => {
      const names = choices[Number(list.value)];
      const asked = [...this.#fields.keys()];
      this.#forget(asked.slice(asked.indexOf(option) + 1)); // Later questions may have depended on this answer.
      this.answers = { ...this.answers, [option]: names.length > 1 ? names : names[0] };
      this.onAnswer();
    };
    const field = element("label", {}, LABELS[option], list);
    this.#fields.set(option, field);
    this.element.append(field);
    this.element.hidden = false;
    field.scrollIntoView({ block: "nearest" }); // On a phone, it may be below the picture.
  }

  clear() {
    this.#forget([...this.#fields.keys()]);
    this.element.hidden = true;
  }

  /** @param {TableQuestion["option"][]} options */
  #forget(options) {
    for (const option of options) {
      this.#fields.get(option)?.remove();
      this.#fields.delete(option);
      this.answers = { ...this.answers, [option]: undefined };
    }
  }
}
