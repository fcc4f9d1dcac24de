// Draws a row of buttons of which exactly one is pressed.
import { button, element, press } from "./dom.js";

/** @typedef {{ value: string | number, text: string, title?: string, group?: string, disabled?: boolean }} Option */

export class Choices {
  /** @type {HTMLButtonElement[]} */
  #buttons = [];
  #shown = "";

  /** @param {string} label @param {(value: any) => void} onChoose */
  constructor(label, onChoose) {
    this.element = element("div", { class: "choices", role: "group", "aria-label": label });
    this.onChoose = onChoose;
  }

  /** @param {Option[]} options @param {unknown} chosen */
  show(options, chosen) {
    const wanted = JSON.stringify(options, ["value", "text", "title"]);
    if (wanted !== this.#shown) {
      this.#buttons = options.map(({ value, text, title }) => button(text, () => this.onChoose(value), { title }));
      this.element.replaceChildren(...this.#buttons);
      this.#shown = wanted;
    }
    for (const [place, { value, disabled = false }] of options.entries()) {
      press(this.#buttons[place], value === chosen);
      this.#buttons[place].disabled = disabled;
    }
  }
}
