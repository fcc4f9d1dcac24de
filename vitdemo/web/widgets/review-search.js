// Runs a review's two pages that search the training pictures: for those like a mistake, and for doubtful labels.
import { element } from "../viewer/dom.js";
import { PictureGroups } from "../viewer/review-picture-groups.js";
import { Similar } from "../viewer/review-similar.js";
import { TrainingPictures } from "./review-training-pictures.js";
import { longWork } from "./review-work.js";

/** @param {import("../scene/store.js").Store} store @param {import("./folder-review.js").OpenReview} review */
export function searchPages(store, { askedBy, summary, source, picks }) {
  const training = new TrainingPictures(store, () => store.redraw());
  const trainingSource = picks.sourceOf(() => training.folder ?? store.folder);
  const similar = new Similar(source);
  const doubts = new PictureGroups(trainingSource);
  let searched = ""; // the training pictures whose search has been completed for this review

  /** Both pages show the choice of training pictures, so it moves to the one that is open. @param {string} name */
  function asked(name) {
    const review = askedBy(name);
    if (!review) return null;
    const page = name === "similar" ? similarPage : labelsPage;
    if (training.element.parentNode !== page) page.prepend(training.element);
    training.choose(Boolean(summary()?.has_training_split), Boolean(review.is_training));
    return { ...review, ...training.asked };
  }

  /** @param {import("./review-work.js").Work<unknown>} work */
  function note({ isWhole, error }) {
    if (isWhole) searched = JSON.stringify(training.asked);
    training.questions.ask(error);
  }

  const nearest = longWork(store, "similar", {
    training: () => training.folder,
    request() {
      const review = asked("similar");
      const picture = picks.lastOf(source) ?? summary()?.pictures[0];
      similar.offer(review && summary(), picture?.id ?? null);
      return review && picture ? { ...review, picture: picture.id } : null;
    },
    draw(work) {
      similar.show(work.answer?.similar ?? null);
      note(work);
    },
  });
  const doubtful = longWork(store, "doubtful", {
    training: () => training.folder,
    request: () => asked("labels"),
    draw(work) {
      doubts.show(work.answer?.doubtful ?? null);
      doubts.mark(picks.markedIn(trainingSource));
      note(work);
    },
  });
  const similarPage = element("div", { class: "page-of-review" }, similar.choice, nearest.element, similar.element);
  const labelsPage = element("div", { class: "page-of-review" }, doubtful.element, doubts.element);

  return {
    training,
    similar: { element: similarPage, update: nearest.update },
    labels: { element: labelsPage, update: doubtful.update },
    isSearched: () => searched === JSON.stringify(training.asked),
    clear() {
      searched = "";
    },
  };
}
