// Draws a probability bar for each class, or lists a regressor's values.
// Rows are reused, so that a camera's next frame does not swallow a click.
import { directionOf } from "./bidi.js";
import { element, press, setAttribute, setText } from "./dom.js";

/** @import { ClassRow } from "../wire.js" */

export class ClassBars {
  /** @type {ReturnType<typeof makeRow>[]} */
  #rows = [];
  #none = element("p", { class: "quiet" }, "This model has no classifier, so it gives no answer.");

  /**
   * The rows are buttons if `onChoose` is given.
   * @param {HTMLElement} box @param {(index: number) => void} [onChoose]
   */
  constructor(box, onChoose) {
    this.box = box;
    this.onChoose = onChoose;
  }

  /** @param {ClassRow[]} classes @param {number | null} target @param {number | null} against */
  show(classes, target = null, against = null) {
    if (classes.length) this.#none.remove();
    else this.box.append(this.#none);
    for (const { row } of this.#rows.splice(classes.length)) row.remove();
    classes.forEach((each, place) => {
      this.#rows[place] ??= makeRow(this.box, this.onChoose);
      const { row, name, change, value, track, bar, mark } = this.#rows[place];
      row.dataset.index = String(each.index);
      if (this.onChoose) press(row, each.index === target);
      row.classList.toggle("target", each.index === target);
      row.classList.toggle("against", each.index === against);
      row.classList.toggle("unlikely", (each.probability ?? 1) < 0.001);
      setText(name, each.label);
      setAttribute(name, "dir", directionOf(each.label));
      name.title = each.label;
      setText(change, each.change ?? "");
      const unit = each.probability === null ? "" : ", in percentage points";
      change.title = each.change ? `This is the change from the untouched picture${unit}.` : "";
      setText(value, each.text);
      track.hidden = each.probability === null;
      bar.style.width = `${100 * (each.probability ?? 0)}%`;
      mark.hidden = each.before === undefined;
      mark.style.left = `${100 * (each.before ?? 0)}%`;
    });
  }
}

/** @param {HTMLElement} box @param {(index: number) => void} [onChoose] */
function makeRow(box, onChoose) {
  const name = element("span", { class: "name" });
  const change = element("span", { class: "change" });
  const value = element("span", { class: "value" });
  const bar = element("i");
  const mark = element("b");
  const row = onChoose ? element("button", { type: "button", class: "class" }) : element("div", { class: "class" });
  const track = element("span", { class: "bar" }, bar, mark);
  row.append(name, change, value, track);
  box.append(row);

  /** @type {string | undefined} The class that stood in the row when the pointer went down. */
  let pressed;
  row.onpointerdown = () => {
    pressed = row.dataset.index;
  };
  row.onclick = (event) => onChoose?.(Number((event.detail > 0 && pressed) || row.dataset.index));
  return { row, name, change, value, track, bar, mark };
}
