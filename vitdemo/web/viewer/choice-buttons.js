// A row of buttons of which one is down.
import { button, element, press } from "./dom.js";

/** @typedef {{ value: string | number, text: string, title?: string, group?: string }} Option */

export class Choices {
  /** @type {HTMLButtonElement[]} */
  buttons = [];
  #shown = "";

  /** @param {string} label @param {(value: any) => void} onChoose */
  constructor(label, onChoose) {
    this.element = element("div", { class: "choices", role: "group", "aria-label": label });
    this.onChoose = onChoose;
  }

  /** @param {Option[]} options @param {unknown} chosen */
  show(options, chosen) {
    if (JSON.stringify(options) !== this.#shown) {
      this.buttons = options.map(({ value, text, title }) => button(text, () => this.onChoose(value), { title }));
      this.element.replaceChildren(...this.buttons);
      this.#shown = JSON.stringify(options);
    }
    for (const [place, { value }] of options.entries()) press(this.buttons[place], value === chosen);
  }
}
