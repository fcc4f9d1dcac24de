// Draws the colour legend, and the controls for a map's look, opacity and grid lines.
import { overlayGradient } from "./colours.js";
import { button, closesOutside, element, press, setText } from "./dom.js";
import { LOOKS } from "./looks.js";

/** @import { Look } from "./viewer.js" */

export class LookControls {
  #ends = [element("span"), element("span")];
  #scale = element("i");
  #legend = element("span", { class: "legend" }, this.#ends[0], this.#scale, this.#ends[1]);
  #opacity = element("input", { type: "range", min: 0, max: 1, step: 0.05 });
  #lines = element("input", { type: "checkbox" });
  #looks = element("div", { class: "choices", role: "group", "aria-label": "Look" });
  #buttons;
  #under;
  #options;
  #scaleShown = "";

  /**
   * @param {(changes: Partial<Look>) => void} onLook
   * @param {HTMLElement} under The box under the picture, which gets the legend.
   * @param {HTMLElement} [options] The box for the controls. Without one, they stand beside the legend.
   */
  constructor(onLook, under, options) {
    this.#buttons = LOOKS.map(({ look, text, title }) => button(text, () => onLook({ look }), { title }));
    this.#opacity.oninput = () => onLook({ opacity: Number(this.#opacity.value) });
    this.#lines.onchange = () => onLook({ grid_lines: this.#lines.checked });
    this.#looks.append(...this.#buttons);
    this.#under = under;
    this.#options = options;
    const labels = [element("label", {}, "Opacity", this.#opacity), element("label", {}, this.#lines, "Grid lines")];
    under.append(this.#legend);
    if (options) {
      options.append(this.#looks, element("div", { class: "row spread" }, labels));
    } else {
      const summary = element("summary", { "aria-label": "Opacity and grid", title: "Opacity and grid" }, "⋯");
      const menu = element("details", { class: "menu upward" }, summary, element("div", {}, labels));
      closesOutside(menu);
      under.append(element("div", { class: "row looks" }, this.#looks, menu));
    }
  }

  /** Moves the choice of look under the picture, for a view that hides the box of options. @param {boolean} isUnder */
  offerLooksUnderPicture(isUnder) {
    if (isUnder === this.#under.contains(this.#looks)) return;
    if (isUnder) this.#under.append(this.#looks);
    else this.#options?.prepend(this.#looks);
  }

  /** @param {Look} chosen @param {boolean} isSigned @param {boolean} hasScale @param {string[]} ends */
  show({ look, opacity, grid_lines }, isSigned, hasScale, ends) {
    this.#legend.style.visibility = look === "photo" || !hasScale ? "hidden" : "";
    for (const [place, each] of LOOKS.entries()) press(this.#buttons[place], each.look === look);
    Object.assign(this.#opacity, { value: String(opacity), disabled: look !== "heat" });
    this.#lines.checked = grid_lines;
    for (const [place, word] of ends.entries()) setText(this.#ends[place], word);
    if (this.#scaleShown === `${look} ${isSigned}`) return;
    this.#scaleShown = `${look} ${isSigned}`;
    if (look !== "photo") this.#scale.style.background = overlayGradient(look, isSigned);
  }
}
