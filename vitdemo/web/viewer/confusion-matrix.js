// Draws a confusion matrix, with a row for each true class and a column for each predicted class.
import { button, element } from "./dom.js";

const MOST_NAMED_CLASSES = 12;
const LONGEST_COLUMN_NAME = 2;

/**
 * @param {number[][]} confusion
 * @param {string[]} classes
 * @param {(cell: number[]) => void} [onCell] If it is given, each cell that has pictures is a button.
 */
export function confusionTable(confusion, classes, onCell) {
  // Long names give way to numbers. Short ones head their own columns, since a numbered list of digits would confuse.
  const areShort = classes.every((name) => name.length <= LONGEST_COLUMN_NAME);
  const heads = classes.map((name, j) => element("td", { title: name, class: "number" }, areShort ? name : `${j + 1}`));
  const rows = confusion.map((counts, i) => {
    const total = counts.reduce((sum, count) => sum + count, 0) || 1;
    const cells = counts.map((count, j) => {
      const title = `The model answered “${classes[j]}” for ${count} of the pictures of “${classes[i]}”.`;
      const style = `--share: ${(100 * count) / total}%`;
      const text = count ? String(count) : "";
      const content =
        onCell && count ? button(text, () => onCell([i, j]), { "aria-label": title, "data-cell": [i, j] }) : text;
      return element("td", { title, style, class: count / total > 0.5 ? "strong" : null }, content);
    });
    const number = areShort ? "" : `${i + 1} `;
    return element("tr", {}, element("th", { title: classes[i] }, number, element("bdi", {}, classes[i])), cells);
  });
  const kind = classes.length > MOST_NAMED_CLASSES ? "confusion dense" : "confusion";
  return element("table", { class: kind }, element("tr", {}, element("td", { class: "number corner" }), heads), rows);
}
