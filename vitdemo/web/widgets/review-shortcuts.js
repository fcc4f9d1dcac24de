// Shows a review's page on shortcut learning: a class's mean map, and how erasing its bright region changes the score.
import { followScene } from "../core/follow-scene.js";
import { report } from "../core/notices.js";
import { mergeReplies } from "../core/reply-stream.js";
import { same } from "../scene/values.js";
import { button, element, setAttribute, setText } from "../viewer/dom.js";
import { MeanMap } from "../viewer/mean-map.js";
import { fillList } from "./shared-controls.js";

/** @import { FolderRequest } from "../core/message-types.js" */
/** @import { LabelledFolder } from "../pictures/labelled-folder.js" */
/** @import { ErasingReply, Erasure, MeanMapReply } from "../wire.js" */

/**
 * @typedef {{ region: number[], isErased: boolean, verdict?: string }} Trial A class's ringed patches, and their test.
 */

const MOST_VERDICTS = 20; // The server accepts this many in a report.

/** @param {import("../scene/store.js").Store} store */
export function shortcutsPage(store) {
  /**
   * The request that identifies the review. It is null until the review is complete.
   * @type {FolderRequest<"review"> | null}
   */
  let review = null;
  let isOpen = false;
  /**
   * The trials, by class. They last as long as the review, whichever page or class is on show.
   * @type {Map<number, Trial>}
   */
  const trials = new Map();
  const classes = element("select", { "aria-label": "Class of the mean map", onchange: update });
  const map = new MeanMap((patch) =>
    choose(region().includes(patch) ? region().filter((each) => each !== patch) : [...region(), patch], false),
  );
  const hint = element(
    "p",
    { class: "quiet" },
    "Choose a patch to mark it with a ring. Choose it again to remove the ring.",
  );
  const erase = button("Erase the marked patches from every picture", () => choose(region(), true), {
    class: "primary",
  });
  const progress = element("progress", { "aria-label": "Pictures done" });
  const verdict = element("p", { class: "verdict" });
  const box = element(
    "div",
    { class: "page-of-review shortcuts", hidden: true },
    classes,
    map.element,
    hint,
    erase,
    progress,
    verdict,
  );

  const target = () => Number(classes.value);
  const trial = () => trials.get(target());
  /** @returns {number[]} */
  const region = () => trial()?.region ?? mean.query.answer?.mean?.region ?? [];

  /** @param {number[]} patches @param {boolean} isErased */
  function choose(patches, isErased) {
    trials.set(target(), { region: patches, isErased });
    update();
  }

  function update() {
    mean.update();
    erasing.update();
  }

  function draw() {
    box.hidden = !isOpen;
    if (!review) return;
    const { answer, isBusy } = mean.query;
    const test = erasing.query;
    map.element.style.visibility = answer ? "" : "hidden";
    if (answer?.mean) map.show(answer.mean, isBusy ? [] : region());
    erase.disabled = isBusy || Boolean(trial()?.isErased) || !region().length;
    progress.hidden = !isBusy && !test.isBusy;
    progress.value = (isBusy ? answer?.done : test.answer?.done) ?? 0;
    setAttribute(box, "aria-busy", String(!progress.hidden));
    setText(verdict, trial()?.verdict ?? "");
  }

  /**
   * The erasing goes on while the visitor looks at the mistakes, until its verdict has come.
   * @returns {FolderRequest<"erasing"> | null}
   */
  function erasingRequest() {
    const { isErased, verdict } = trial() ?? {};
    return review && isErased && !verdict ? { ...review, target: target(), region: region() } : null;
  }

  const folder = () => /** @type {LabelledFolder} */ (store.folder);
  const mean = followScene(store, {
    /** @returns {FolderRequest<"mean_map"> | null} */
    request: () => (review && isOpen ? { ...review, target: target() } : null),
    /** @returns {Promise<MeanMapReply>} */
    load: (request, signal, publish) => mergeReplies(folder().replies("mean_map", request, signal), publish),
    onRefusal: report,
    draw,
  });
  const erasing = followScene(store, {
    request: erasingRequest,
    /** @returns {Promise<ErasingReply>} */
    load: (request, signal, publish) => mergeReplies(folder().replies("erasing", request, signal), publish),
    onRefusal(refusal) {
      report(refusal);
      choose(region(), false); // This lets the visitor press the button again.
    },
    draw({ answer }) {
      if (answer?.verdict) trials.set(target(), { region: region(), isErased: true, verdict: answer.verdict });
      draw();
    },
  });

  return {
    element: box,
    /** Returns the erasures whose verdicts have been shown, for the report. @returns {Erasure[]} */
    erasures: () =>
      [...trials]
        .filter(([, each]) => each.verdict)
        .map(/** @returns {Erasure} */ ([index, each]) => ({ target: index, region: each.region }))
        .slice(-MOST_VERDICTS),
    /** @param {FolderRequest<"review"> | null} asked @param {[number, string][]} trueClasses @param {boolean} opens */
    show(asked, trueClasses, opens) {
      if (same(asked, review) && opens === isOpen) return;
      if (!same(asked, review)) {
        trials.clear();
        const options = trueClasses.map(([value, text]) => ({ value, text }));
        const chosen = options.find(({ value }) => String(value) === classes.value) ?? options[0];
        if (asked) fillList(classes, options, chosen.value);
      }
      review = asked;
      isOpen = opens;
      update();
    },
  };
}
