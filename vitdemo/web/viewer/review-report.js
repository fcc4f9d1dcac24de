// Runs the HTML report of a review, which review/reporting/report.py writes.
import { Choices } from "./choice-buttons.js";
import { bitmap, element } from "./dom.js";
import { Maps } from "./maps.js";
import { meanMap } from "./mean-map.js";
import { PhotoInColour } from "./photo-in-colour.js";
import { Findings } from "./review-findings.js";
import { Mistakes } from "./review-mistakes.js";
import { pagesOf } from "./review-pages.js";
import { PictureGroups } from "./review-picture-groups.js";
import { Similar } from "./review-similar.js";
import { followColourScheme, Standalone } from "./standalone.js";

/** @import { PictureSource } from "./review-gallery.js" */
/** @import { ReportData, ReportedGroups } from "../wire.js" */

/**
 * Returns a source of these pictures. `mark` is told which of them is open, or null when another picture is.
 * @typedef {(explained: ReportData["explained"], mark?: (id: number | null) => void) => PictureSource} SourceOf
 */

/** @param {HTMLElement} root @param {ReportData & import("./standalone.js").SelfContained} report */
export function showReport(root, report) {
  followColourScheme();
  const { summary, explained } = report;
  const shown = element("div", { class: "vd viewer standalone", hidden: true });
  const sourceOf = picturesIn(shown, report);

  const source = sourceOf(explained, (id) => {
    mistakes.mark(id);
    if (id === null || !report.similar) return;
    similar.offer(summary, id, Object.keys(report.similar).length);
    similar.show(report.similar[id] ?? null);
    notSearched.hidden = id in report.similar;
  });
  const mistakes = new Mistakes(source);
  const similar = new Similar(source);
  const notSearched = element("p", { class: "quiet" }, "This report has no search for this picture. Choose another.");
  /** @type {Record<string, HTMLElement | null>} */
  const pages = {
    mistakes: mistakes.element,
    cues: cuesPage(report, sourceOf),
    similar:
      report.similar && element("div", { class: "page-of-review" }, similar.choice, notSearched, similar.element),
    labels: groupsPage(report.doubtful, sourceOf),
    comparison: groupsPage(report.comparison, sourceOf),
  };
  const offered = pagesOf(summary.plots.length > 0).filter(({ value }) => pages[value]);

  /** @param {string} chosen */
  function open(chosen) {
    choices.show(offered, chosen);
    for (const [name, page] of Object.entries(pages)) page?.toggleAttribute("hidden", name !== chosen);
    similar.showTheChosen();
  }

  const choices = new Choices("What to see", open);
  choices.element.hidden = offered.length < 2;
  const heading = [element("h2", {}, `Review of ${summary.title}`), mistakes.headline, choices.element];
  root.replaceChildren(
    element("aside", { class: "folder" }, heading, Object.values(pages)),
    element("div", { class: "viewer-box" }, shown),
  );
  mistakes.show(summary);
  open("mistakes");
  if (source.thumbnailOf(summary.pictures[0])) source.open(summary.pictures[0]);
}

/**
 * Starts the viewer that all pages open their pictures in.
 * @param {HTMLElement} box @param {import("./standalone.js").SelfContained} settings @returns {SourceOf}
 */
function picturesIn(box, settings) {
  const standalone = new Standalone(box, settings, { isWholePage: true });
  const inColour = new PhotoInColour(standalone.viewer.slots.stage);
  /** @type {((id: number | null) => void) | undefined} */
  let lastMark;
  return (explained, mark) => ({
    thumbnailOf: ({ id }) => (Object.hasOwn(explained, id) ? `data:image/jpeg;base64,${explained[id].picture}` : null),
    async open({ id, file }, cue) {
      lastMark?.(null);
      lastMark = mark;
      mark?.(id);
      const picture = await bitmap(explained[id].picture);
      box.hidden = false;
      standalone.show({ maps: new Maps(explained[id].result), picture });
      standalone.title.textContent = file;
      inColour.show(picture, cue);
    },
  });
}

/** Returns the page with each class's findings and mean map. @param {ReportData} report @param {SourceOf} sourceOf */
function cuesPage({ classes, summary }, sourceOf) {
  if (!classes.length) return null;
  const shown = element("div", { class: "stack" });
  const options = classes.map(({ label, found }) => element("option", {}, found ? label : `${label}: mean map`));
  const list = element("select", { onchange: () => show(classes[list.selectedIndex]) }, options);

  /** @param {ReportData["classes"][number]} reported */
  function show({ found, explained, mean }) {
    const findings = new Findings(sourceOf(explained).open);
    findings.show(found);
    shown.replaceChildren(...(found ? [findings.element] : []), ...(mean ? [meanMap(mean)] : []));
  }

  show(classes[0]);
  const choice = element("label", { class: "row", hidden: !summary.true_classes.length }, "Class", list);
  return element("div", { class: "page-of-review" }, choice, shown);
}

/** @param {ReportedGroups | null} reported @param {SourceOf} sourceOf */
function groupsPage(reported, sourceOf) {
  if (!reported) return null;
  /** @type {PictureGroups} */
  const groups = new PictureGroups(sourceOf(reported.explained, (id) => groups.mark(id)));
  groups.show(reported);
  return element("div", { class: "page-of-review" }, groups.element);
}
