// Draws the controls under the picture: the colour legend, the choice of look, and a menu for opacity and grid lines.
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
  #buttons;
  #scaleShown = "";

  /** @param {(changes: Partial<Look>) => void} onLook */
  constructor(onLook) {
    this.#buttons = LOOKS.map(({ look, text, title }) => button(text, () => onLook({ look }), { title }));
    this.#opacity.oninput = () => onLook({ opacity: Number(this.#opacity.value) });
    this.#lines.onchange = () => onLook({ grid_lines: this.#lines.checked });
    const more = element(
      "details",
      { class: "menu upward" },
      element("summary", { "aria-label": "Opacity and grid", title: "Opacity and grid" }, "⋯"),
      element("div", {}, element("label", {}, "Opacity", this.#opacity), element("label", {}, this.#lines, "Grid")),
    );
    closesOutside(more);
    const looks = element("div", { class: "choices", role: "group", "aria-label": "Look" }, this.#buttons);
    this.elements = [this.#legend, element("div", { class: "row looks" }, looks, more)];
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
