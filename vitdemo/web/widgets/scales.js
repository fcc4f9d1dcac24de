// Draws the legend of a figure's colour scale, and writes the value of a cell as text.
import { paletteOf } from "../viewer/colours.js";
import { bytes, element, setText } from "../viewer/dom.js";

/** @import { AttentionMatrixPart, ColourScale, HeatMapPart, NumbersPart } from "../wire.js" */

/** Formats a number to a few significant digits, with a true minus sign. @param {number} value */
export const numberText = (value, unit = "", digits = 3) =>
  `${Number(value.toPrecision(digits))}${unit}`.replace("-", "−");

/**
 * Returns the value of one cell as text. An attention matrix has no exact values, so they are read off its scale.
 * @param {HeatMapPart | NumbersPart | AttentionMatrixPart} part @param {number} cell
 */
export function cellText(part, cell) {
  const { low, high, unit } = part.scale;
  if (part.kind !== "attention_matrix") return numberText(new Float32Array(bytes(part.values).buffer)[cell], unit);
  const level = bytes(part.levels)[cell];
  return `${level ? "about" : "under"} ${numberText(low * (high / low) ** (level / 255), unit, 2)}`;
}

export class Legend {
  #ends = [element("span"), element("span")];
  #bar = element("i");
  element = element("span", { class: "legend", hidden: true }, this.#ends[0], this.#bar, this.#ends[1]);

  /** @param {ColourScale | null} scale */
  show(scale) {
    this.element.hidden = !scale;
    if (!scale) return;
    const palette = paletteOf(scale.is_signed);
    const stops = Array.from(
      { length: 9 },
      (_, i) => `rgb(${palette.slice(3 * Math.round(31.875 * i)).subarray(0, 3)})`,
    );
    this.#bar.style.background = `linear-gradient(to right, ${stops})`;
    setText(this.#ends[0], numberText(scale.low, scale.unit, 2));
    setText(
      this.#ends[1],
      numberText(scale.high, scale.unit, 2) + (scale.is_logarithmic ? " (logarithmic scale)" : ""),
    );
  }
}
