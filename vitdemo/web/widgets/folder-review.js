// Shows the review of a labelled folder in place of Explore's left column, and connects its pages.
import { dismiss } from "../core/notices.js";
import { givesValues } from "../scene/catalogue.js";
import { same } from "../scene/values.js";
import { Choices } from "../viewer/choice-buttons.js";
import { button, bytes, download, element, setAttribute, setText } from "../viewer/dom.js";
import { Mistakes } from "../viewer/review-mistakes.js";
import { pagesOf } from "../viewer/review-pages.js";
import { comparisonPage } from "./review-comparison.js";
import { cuesPage } from "./review-cues.js";
import { Picks } from "./review-picks.js";
import { searchPages } from "./review-search.js";
import { longWork } from "./review-work.js";
import { modelList } from "./shared-controls.js";
import { TableQuestions } from "./table-questions.js";

/** @import { FolderRequest } from "../core/message-types.js" */
/** @import { ReviewReply, ReviewSummary } from "../wire.js" */

/**
 * What a page knows of the review.
 * @typedef {object} OpenReview
 * @property {(page: string) => FolderRequest<"review"> | null} askedBy The request that identifies the review. It is
 *   null unless the review is complete and this page is in view, so a page's work stops when the visitor moves on.
 * @property {() => ReviewSummary & Pick<ReviewReply, "has_training_split"> | null} summary
 * @property {() => { before: string, before_is_training: boolean } | null} modelBefore The model whose review of this
 *   folder came before the present one, as the fields of a request.
 * @property {Picks} picks
 * @property {import("../viewer/review-gallery.js").PictureSource} source The reviewed pictures.
 */

/** @param {import("../scene/store.js").Store} store @param {Record<string, any>} page */
export function folderReview(store, { folder: box, tab, stage }) {
  const path = element("bdi");
  const title = element("h2", { class: "picked" }, path);
  const close = button("✕", () => store.openFolder(null), { "aria-label": "Close the folder" });
  const save = button("Report", askForReport, {
    title: "Save the review, with all that you have tested, as one HTML file.",
  });
  const isTraining = element("input", { type: "checkbox", onchange: markAsTraining });
  const questions = new TableQuestions(() => store.redraw());
  const picks = new Picks(store, stage);
  const source = picks.sourceOf(() => store.folder);
  const mistakes = new Mistakes(source);
  const choices = new Choices("What to see", (chosen) => {
    open = chosen;
    scoring.update();
  });
  let open = "mistakes";
  let autoPicks = 0; // The review picks two pictures by itself: its first mistake, and finally its most confident one.
  let shownFolder = store.folder;
  /** @type {FolderRequest<"review"> | null} */
  let shownFor = null;
  /** @type {ReturnType<OpenReview["summary"]>} It is null until the review is complete. */
  let summary = null;
  /** @type {FolderRequest<"report"> | null} */
  let wantedReport = null;
  let reports = 0;
  /** @type {string[]} The last two models whose reviews of this folder were completed, the latest first. */
  let reviewedModels = [];
  /** @type {Set<string>} The models for which the visitor has said that this folder holds their training pictures. */
  const trainedOnIt = new Set();

  /** @returns {FolderRequest<"review"> | null} */
  function asked() {
    const { folder, foldersOpened, scene } = store;
    const is_training = trainedOnIt.has(scene.model);
    return folder && { opened: foldersOpened, model: scene.model, is_training, table: questions.answers };
  }

  function modelBefore() {
    const before = reviewedModels.find((name) => name !== store.scene.model);
    return before ? { before, before_is_training: trainedOnIt.has(before) } : null;
  }

  function markAsTraining() {
    if (isTraining.checked) trainedOnIt.add(store.scene.model);
    else trainedOnIt.delete(store.scene.model);
    store.redraw();
  }

  /** Nothing that was chosen or said about one folder carries over to the next. */
  function forgetThePreviousFolder() {
    shownFolder = store.folder;
    trainedOnIt.clear();
    questions.clear();
    search.training.clear();
    cues.forgetTheClass();
    reviewedModels = [];
    open = "mistakes";
    if (store.folder) dismiss("error");
  }

  function forgetThePreviousReview() {
    if (modelBefore() && shownFor?.model !== store.scene.model) open = "comparison";
    shownFor = asked();
    summary = wantedReport = null;
    autoPicks = 2;
    mistakes.show(null);
    for (const each of [picks, cues, search, comparison]) each.clear();
  }

  function askForReport() {
    reports += 1;
    wantedReport = shownFor && {
      ...shownFor,
      ...search.training.asked,
      opened: reports, // Each click is a new request, even if nothing else has changed.
      targets: cues.tested(),
      ...(comparison.isCompared() ? modelBefore() : null),
      with_training: search.isSearched(),
    };
    report.update();
  }

  /** @param {import("./review-work.js").Work<ReviewReply>} work */
  function draw({ answer, isWhole, isBusy, error }) {
    box.hidden = !store.folder;
    tab.classList.toggle("reviewing", !box.hidden);
    setAttribute(box, "aria-busy", String(isBusy));
    const soFar = answer?.summary ?? null;
    if (soFar && isWhole && !summary) {
      summary = { ...soFar, has_training_split: answer?.has_training_split };
      reviewedModels = [...new Set([store.scene.model, ...reviewedModels])].slice(0, 2);
    }
    picks.phrases = soFar?.phrases ?? null;
    picks.draw();
    mistakes.show(soFar);
    mistakes.mark(picks.markedIn(source));
    isTraining.checked = trainedOnIt.has(store.scene.model);
    title.title = picks.onShow?.picture.file ?? store.folder?.title ?? "";
    setText(path, title.title);
    questions.ask(error);
    save.hidden = !summary;
    drawPages();
    report.update();
    if (soFar && store.scene.tab === "explore" && (isWhole ? autoPicks > 0 : autoPicks === 2 && soFar.mistakes)) {
      autoPicks = isWhole ? 0 : 1;
      source.open(soFar.pictures[0]);
    }
  }

  function drawPages() {
    const shown = summary ? open : "mistakes";
    choices.show(
      pagesOf(givesValues(store.model)).map((page) => ({ ...page, disabled: !summary && page.value !== "mistakes" })),
      shown,
    );
    for (const [name, page] of Object.entries(pages)) {
      page.element.hidden = name !== shown;
      if ("update" in page) page.update();
    }
  }

  let isBuilt = false;
  // This listener comes before those of the pages, so none of them asks about a review that is over.
  store.subscribe(() => {
    if (!isBuilt) return;
    if (store.folder !== shownFolder) forgetThePreviousFolder();
    if (!same(asked(), shownFor)) forgetThePreviousReview();
  });
  /** @type {OpenReview} */
  const review = {
    askedBy: (page) => (summary && page === open && store.scene.tab === "explore" ? shownFor : null),
    summary: () => summary,
    modelBefore,
    picks,
    source,
  };
  const [cues, search, comparison] = [
    cuesPage(store, review),
    searchPages(store, review),
    comparisonPage(store, review),
  ];
  const pages = { mistakes, cues, similar: search.similar, labels: search.labels, comparison };
  const report = longWork(store, "report", {
    request: () => wantedReport,
    training: () => (wantedReport?.with_training ? search.training.folder : null),
    onStop() {
      wantedReport = null;
    },
    draw({ answer, isBusy }) {
      save.disabled = isBusy;
      if (!answer?.file || !wantedReport) return;
      wantedReport = null;
      download(new Blob([bytes(answer.file)]), "vitdemo-report.html");
    },
  });
  const scoring = longWork(store, "review", { request: asked, draw });

  box.append(
    element("div", { class: "row spread" }, title, element("div", { class: "row" }, save, close)),
    element(
      "div",
      { class: "row spread" },
      modelList(store),
      element("label", {}, isTraining, "Its training pictures"),
    ),
    ...[mistakes.headline, scoring.element, report.element, questions.element, choices.element],
    ...Object.values(pages).map((page) => page.element),
  );
  for (const gesture of ["pointerdown", "keydown"]) {
    tab.addEventListener(gesture, () => {
      autoPicks = 0; // The visitor has taken over.
    });
  }
  addEventListener("pagehide", () => {
    store.folder?.forget();
    search.training.folder?.forget();
  });
  isBuilt = true;
  forgetThePreviousReview();
  scoring.update();
}
