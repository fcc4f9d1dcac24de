// Runs the HTML report of a review, which review/report.py writes.
import { Choices } from "./choice-buttons.js";
import { bitmap, element } from "./dom.js";
import { Maps } from "./maps.js";
import { MeanMap } from "./mean-map.js";
import { Mistakes, PAGES } from "./review-mistakes.js";
import { followColourScheme, Standalone } from "./standalone.js";

/** @import { ReportData, ReviewedPicture } from "../wire.js" */

/** @param {HTMLElement} root @param {ReportData & import("./standalone.js").SelfContained} report */
export function showReport(root, report) {
  followColourScheme();
  const { summary, explained, means } = report;
  const shown = element("div", { class: "vd viewer standalone", hidden: true });
  const standalone = new Standalone(shown, report, { isWholePage: true });

  /** @param {ReviewedPicture} picked */
  async function pick({ id, file }) {
    mistakes.mark(id);
    shown.hidden = false;
    standalone.show({ maps: new Maps(explained[id].result), picture: await bitmap(explained[id].picture) });
    standalone.title.textContent = file;
  }

  const isExplained = (/** @type {number} */ id) => Object.hasOwn(explained, id);
  const mistakes = new Mistakes(
    ({ id }) => (isExplained(id) ? `data:image/jpeg;base64,${explained[id].picture}` : null),
    pick,
  );
  const shortcuts = element("div", { class: "page-of-review" });
  for (const mean of means) {
    const map = new MeanMap();
    map.show(mean);
    shortcuts.append(map.element, element("p", { class: "verdict" }, mean.verdict));
  }

  /** @param {string} page */
  function open(page) {
    pages.show(PAGES, page);
    mistakes.element.hidden = page !== "mistakes";
    shortcuts.hidden = page === "mistakes";
  }

  const pages = new Choices("What to see", open);
  pages.element.hidden = !means.length;
  const parts = [element("h2", {}, summary.title), mistakes.headline, mistakes.remarks, pages.element];
  root.replaceChildren(
    element("aside", { class: "folder" }, parts, mistakes.element, shortcuts),
    element("div", { class: "viewer-box" }, shown),
  );
  mistakes.show(summary);
  open("mistakes");
  if (isExplained(summary.pictures[0].id)) pick(summary.pictures[0]);
}
