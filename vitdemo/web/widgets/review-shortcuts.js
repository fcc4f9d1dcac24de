// The second page of a review: a class's mean map, and what erasing its bright region does to the whole folder.
import { followScene } from "../core/follow-scene.js";
import { report } from "../core/notices.js";
import { mergeReplies } from "../core/reply-stream.js";
import { same } from "../scene/values.js";
import { button, element, setAttribute, setText } from "../viewer/dom.js";
import { MeanMap } from "../viewer/mean-map.js";
import { fillList } from "./shared-controls.js";

/** @import { LabelledFolder } from "../pictures/labelled-folder.js" */

/** @typedef {{ region: number[], isErased: boolean, verdict?: string }} Trial A class's ringed patches, and their test. */

const MOST_VERDICTS = 20; // in a report, as in app/tabs/review.py

/** @param {import("../scene/store.js").Store} store */
export function shortcutsPage(store) {
  /** @type {object | null} Which review this is of. Null until the review is whole. */
  let review = null;
  let isOpen = false;
  /** @type {Map<number, Trial>} By class. They last as long as the review, whichever page or class is on show. */
  const trials = new Map();
  const classes = element("select", { "aria-label": "Class of the mean map", onchange: update });
  const map = new MeanMap((patch) =>
    choose(region().includes(patch) ? region().filter((each) => each !== patch) : [...region(), patch], false),
  );
  const hint = element("p", { class: "quiet" }, "Tap a patch to ring it, or to let it go.");
  const erase = button("Erase the ringed patches from every picture", () => choose(region(), true), {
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
  const region = () => trial()?.region ?? mean.query.answer?.mean.region ?? [];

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
    if (answer) map.show(answer.mean, isBusy ? [] : region());
    erase.disabled = isBusy || Boolean(trial()?.isErased) || !region().length;
    progress.hidden = !isBusy && !test.isBusy;
    progress.value = (isBusy ? answer?.done : test.answer?.done) ?? 0;
    setAttribute(box, "aria-busy", String(!progress.hidden));
    setText(verdict, trial()?.verdict ?? "");
  }

  /** The erasing goes on while the visitor looks at the mistakes, until its verdict has come. */
  function erasingRequest() {
    const { isErased, verdict } = trial() ?? {};
    return review && isErased && !verdict ? { ...review, target: target(), region: region() } : null;
  }

  /** @param {string} question @param {object} request @param {AbortSignal} signal @param {(soFar: any) => void} publish */
  const ask = (question, request, signal, publish) =>
    mergeReplies(/** @type {LabelledFolder} */ (store.folder).replies(question, request, signal), publish);

  const mean = followScene(store, {
    request: () => (isOpen ? { ...review, target: target() } : null),
    /** @returns {Promise<{ done: number, mean: import("../viewer/mean-map.js").Mean }>} */
    load: (request, signal, publish) => ask("mean_map", request, signal, publish),
    onRefusal: report,
    draw,
  });
  const erasing = followScene(store, {
    request: erasingRequest,
    /** @returns {Promise<{ done: number, verdict?: string }>} */
    load: (request, signal, publish) => ask("erasing", request, signal, publish),
    onRefusal(refusal) {
      report(refusal);
      choose(region(), false); // so that the button can be pressed again
    },
    draw({ answer }) {
      if (answer?.verdict) trials.set(target(), { region: region(), isErased: true, verdict: answer.verdict });
      draw();
    },
  });

  return {
    element: box,
    /** The erasures whose verdicts have been shown, for the report. */
    erasures: () =>
      [...trials]
        .filter(([, each]) => each.verdict)
        .map(([index, each]) => ({ target: index, region: each.region }))
        .slice(-MOST_VERDICTS),
    /** @param {object | null} asked @param {[number, string][]} trueClasses @param {boolean} opens */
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
