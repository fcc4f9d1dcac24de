// Shows the review of a labelled folder in place of Explore's left column.
import { followScene } from "../core/follow-scene.js";
import { dismiss, report } from "../core/notices.js";
import { mergeReplies } from "../core/reply-stream.js";
import { defaultClassMap, givesValues } from "../scene/catalogue.js";
import { UNEDITED } from "../scene/edits.js";
import { Choices } from "../viewer/choice-buttons.js";
import { button, bytes, download, element, setAttribute, setText } from "../viewer/dom.js";
import { Refusal } from "../viewer/errors.js";
import { Mistakes, PAGES } from "../viewer/review-mistakes.js";
import { shortcutsPage } from "./review-shortcuts.js";
import { modelList } from "./shared-controls.js";
import { TableQuestions } from "./table-questions.js";

/** @import { FolderRequest } from "../core/message-types.js" */
/** @import { LabelledFolder } from "../pictures/labelled-folder.js" */
/** @import { ReviewedPicture, ReviewReply } from "../wire.js" */

/** @param {import("../scene/store.js").Store} store @param {Record<string, any>} page */
export function folderReview(store, { folder: box, tab }) {
  const title = element("h2", { class: "picked", dir: "auto" });
  const close = button("✕", () => store.openFolder(null), { "aria-label": "Close the folder" });
  const save = button("Report", saveReport, { title: "Save the review as one HTML file." });
  const isTraining = element("input", { type: "checkbox", onchange: markAsTraining });
  const progress = element("progress", { "aria-label": "Pictures scored" });
  const problem = element("p", { class: "note", hidden: true });
  const questions = new TableQuestions(() => update());
  const mistakes = new Mistakes(thumbnailOf, pick, renewThumbnail);
  const pages = new Choices("What to see", (chosen) => {
    open = chosen;
    update();
  });
  let open = "mistakes";
  /** @type {{ id: number, file: string, picture: string } | null} `picture` is its name in the scene. */
  let picked = null;
  let autoPicks = 0; // The review picks two pictures by itself: its first mistake, and finally its most confident one.
  let picks = 0;
  let shownFor = "";
  let shownFolder = store.folder;
  /** @type {Set<string>} The models for which the visitor has said that this folder holds their training pictures. */
  const trainedOnIt = new Set();

  /** @returns {FolderRequest<"review"> | null} */
  function asked() {
    const { folder, foldersOpened, scene } = store;
    const is_training = trainedOnIt.has(scene.model);
    return folder && { opened: foldersOpened, model: scene.model, is_training, table: questions.answers };
  }

  function markAsTraining() {
    if (isTraining.checked) trainedOnIt.add(store.scene.model);
    else trainedOnIt.delete(store.scene.model);
    update();
  }

  /** Nothing that was chosen or said about one folder carries over to the next. */
  function forgetThePreviousFolder() {
    if (store.folder === shownFolder) return;
    shownFolder = store.folder;
    trainedOnIt.clear();
    questions.clear();
    open = "mistakes";
    if (store.folder) dismiss("error");
  }

  /** @param {ReviewedPicture} picture */
  function thumbnailOf({ file }) {
    return store.transport.base + store.folder?.picturePath({ file });
  }

  /** Fetching the picture sends the folder again if the server has dropped it. @param {ReviewedPicture} picture */
  async function renewThumbnail(picture) {
    const fetched = await store.folder?.picture({ file: picture.file }).catch(() => null);
    return fetched ? thumbnailOf(picture) : null;
  }

  /**
   * Opens a picture in Explore. The scene gets exactly the pixels that were scored, so that Explore gives the same
   * answer.
   * @param {ReviewedPicture} picture
   */
  async function pick({ id, file, target, against }) {
    const { folder, model } = store;
    if (!folder) return;
    picks += 1;
    const turn = picks;
    const phrases = query.answer?.phrases;
    const [outcome] = await Promise.allSettled([folder.picture({ file, model: model.name })]);
    if (turn !== picks || model !== store.model || folder !== store.folder) return;
    if (outcome.status === "rejected") return report(outcome.reason);
    picked = { id, file, picture: store.pictures.add(outcome.value) };
    const typed = phrases ? { phrases } : {};
    const view = { kind: defaultClassMap(store.catalogue), target, against };
    store.go({ picture: picked.picture, patch_size: model.patch_size, edits: UNEDITED, view, ...typed });
  }

  async function saveReport() {
    const { folder } = store;
    const review = asked();
    if (!folder || !review) return;
    save.disabled = true;
    try {
      const { file } = await mergeReplies(folder.replies("report", { ...review, erasures: shortcuts.erasures() }));
      download(new Blob([bytes(file)]), "vitdemo-report.html");
    } catch (error) {
      report(error);
    }
    save.disabled = false;
  }

  box.append(element("div", { class: "row spread" }, title, element("div", { class: "row" }, save, close)));
  const shortcuts = shortcutsPage(store);
  box.append(
    element(
      "div",
      { class: "row spread" },
      modelList(store),
      element("label", {}, isTraining, "Its training pictures"),
    ),
    ...[
      mistakes.headline,
      progress,
      problem,
      questions.element,
      mistakes.remarks,
      pages.element,
      mistakes.element,
      shortcuts.element,
    ],
  );
  for (const gesture of ["pointerdown", "keydown"]) {
    tab.addEventListener(gesture, () => {
      autoPicks = 0; // The visitor has taken over.
    });
  }
  addEventListener("pagehide", () => store.folder?.forget());

  const { query, update } = followScene(store, {
    request() {
      forgetThePreviousFolder();
      return asked();
    },
    /** @returns {Promise<ReviewReply>} */
    load: (request, signal, publish) =>
      mergeReplies(/** @type {LabelledFolder} */ (store.folder).replies("review", request, signal), publish),
    onRefusal() {}, // The panel shows the reason, and the visitor can choose another model there.
    draw({ answer, isBusy, error }) {
      box.hidden = !store.folder;
      tab.classList.toggle("reviewing", !box.hidden);
      setAttribute(box, "aria-busy", String(isBusy));
      if (shownFor !== JSON.stringify(asked())) {
        mistakes.show(null);
        picked = null;
        picks += 1; // A picture that is still on its way belongs to the previous review.
        autoPicks = 2;
      }
      shownFor = JSON.stringify(asked());
      mistakes.show(answer);
      isTraining.checked = trainedOnIt.has(store.scene.model);
      const onShow = picked?.picture === store.scene.picture ? picked : null;
      mistakes.mark(onShow?.id ?? null);
      title.title = onShow?.file ?? store.folder?.title ?? "";
      setText(title, title.title);
      progress.hidden = !isBusy;
      if (answer) progress.value = answer.done;
      else progress.removeAttribute("value");
      problem.hidden = !(error instanceof Refusal);
      setText(problem, error?.message ?? "");
      questions.ask(error);

      const isWhole = Boolean(answer) && !isBusy;
      const options = PAGES.map((page) => ({ ...page, disabled: !isWhole && page.value !== "mistakes" }));
      pages.show(options, isWhole ? open : "mistakes");
      pages.element.hidden = givesValues(store.model); // Shortcuts are looked for class by class.
      if (pages.element.hidden) open = "mistakes";
      save.hidden = !isWhole;
      mistakes.element.hidden = isWhole && open !== "mistakes";
      shortcuts.show(
        isWhole && !pages.element.hidden ? asked() : null,
        answer?.true_classes ?? [],
        mistakes.element.hidden,
      );
      if (answer && store.scene.tab === "explore" && (isWhole ? autoPicks > 0 : autoPicks === 2 && answer.mistakes)) {
        autoPicks = isWhole ? 0 : 1;
        queueMicrotask(() => pick(answer.pictures[0]));
      }
    },
  });
}
