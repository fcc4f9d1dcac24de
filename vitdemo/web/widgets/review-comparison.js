// Runs a review's page on which pictures the chosen model has fixed and broken, against the one chosen before it.
import { element } from "../viewer/dom.js";
import { PictureGroups } from "../viewer/review-picture-groups.js";
import { longWork } from "./review-work.js";

/** @param {import("../scene/store.js").Store} store @param {import("./folder-review.js").OpenReview} review */
export function comparisonPage(store, { askedBy, modelBefore, source, picks }) {
  const groups = new PictureGroups(source);
  const hint = element(
    "p",
    { class: "quiet" },
    "Choose another model above, such as one that you have trained again. This page then shows which pictures it " +
      "fixed, which it broke, and whether the difference is more than chance.",
  );
  let isCompared = false;
  const work = longWork(store, "comparison", {
    request() {
      const [asked, before] = [askedBy("comparison"), modelBefore()];
      hint.hidden = Boolean(before);
      return asked && before ? { ...asked, ...before } : null;
    },
    draw({ answer, isWhole }) {
      groups.show(answer?.comparison ?? null);
      groups.mark(picks.markedIn(source));
      isCompared ||= isWhole;
    },
  });
  return {
    element: element("div", { class: "page-of-review" }, hint, work.element, groups.element),
    update: work.update,
    isCompared: () => isCompared,
    clear() {
      isCompared = false;
    },
  };
}
