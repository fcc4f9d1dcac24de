// Runs the Explore tab: it asks for the scene's maps, shows them in the viewer, and connects the tab's controls.
import { followScene, markBusy } from "../core/follow-scene.js";
import { askForMaps } from "../core/questions.js";
import { basics, exportRequest, mapRequest } from "../core/requests.js";
import {
  can,
  canBeTested,
  defaultClassMap,
  findKind,
  haveSameClasses,
  haveSameGrid,
  isClassMap,
  modelOf,
  shownKind,
  takes,
} from "../scene/catalogue.js";
import { UNEDITED } from "../scene/edits.js";
import { isOwn } from "../scene/scene.js";
import { same } from "../scene/values.js";
import { setText } from "../viewer/dom.js";
import { setTextWithTerms } from "../viewer/terms.js";
import { Viewer } from "../viewer/viewer.js";
import { deletionPanel } from "../widgets/deletion-panel.js";
import { ALL_FORMATS, exportMenu } from "../widgets/export-menu.js";
import { fineMaps } from "../widgets/fine-maps.js";
import { folderReview } from "../widgets/folder-review.js";
import { fillGallery, secondPicture } from "../widgets/gallery.js";
import { headPanel } from "../widgets/head-panel.js";
import { liveCamera } from "../widgets/live-camera.js";
import { mapOptions } from "../widgets/map-options.js";
import { moreOptions } from "../widgets/more-options.js";
import { patchSizeSlider } from "../widgets/patch-size-slider.js";
import { phraseBox } from "../widgets/phrase-box.js";
import { presenter } from "../widgets/presenter-keys.js";
import { bareWeightsBox, modelFacts, modelList, togglesPanel, whyOff } from "../widgets/shared-controls.js";
import { switchedOffBar } from "../widgets/switched-off.js";
import { eraser, holesNow, whatIfControls, whatIfHint } from "../widgets/what-if.js";

/** @param {Record<string, any>} page @param {import("./page.js").App} app @returns {import("./page.js").KeyHandler} */
export function exploreTab(page, { store, file, player }) {
  /**
   * The result on the screen. It belongs to an earlier scene while the next is on its way.
   * @type {import("../widgets/what-if.js").OnScreen}
   */
  let onScreen = null;
  /** @type {import("../viewer/maps.js").Decoded | null} */
  let fine = null;
  const isGridCurrent = () => onScreen !== null && haveSameGrid(onScreen.request, store.scene, store.catalogue);
  const { erase, gestures } = eraser(store, () => onScreen);
  const showNextFrame = liveCamera(store, page.camera);

  const viewer = new Viewer(page, {
    gestures,
    onLook(view) {
      if (view.patch === undefined || isGridCurrent()) store.go({ view });
    },
    onClass(target) {
      const { picture, model, view } = store.scene;
      if (onScreen?.request.picture !== picture || !haveSameClasses(onScreen.request.model, model, store.catalogue))
        return;
      if (!same(onScreen.request.phrases, basics(store).phrases)) return;
      const against = target === view.against ? view.target : view.against; // Choosing the other class swaps the two.
      const kind = isClassMap(shownKind(store)) ? view.kind : defaultClassMap(store.catalogue);
      store.go({ view: { target, against, kind } });
    },
  });

  function drawControls() {
    const { tab, picture, panel, edits, view } = store.scene;
    setText(page.facts, `${store.model.difference ?? ""} ${modelFacts(store.model)}`.trim());
    page.whyOff.hidden = can(store.model, "patch_size");
    page.sizes.hidden = page.sizesHeading.hidden = !page.whyOff.hidden;
    setText(page.whyOff, page.whyOff.hidden ? "" : whyOff(store.model, "Rollout, patch sizes and Inside are off"));
    const showsContributions = shownKind(store).family === store.catalogue.families[0].name && view.look !== "photo";
    page.welcomeToRollout.hidden = !showsContributions || view.patch !== null || !can(store.model, "classes");
    page.welcome.hidden = !page.welcomeToRollout.hidden;
    viewer.controls?.offerLooksUnderPicture(store.scene.presenting);
    page.privacy.hidden = !isOwn(picture);
    // On a phone, this keeps the classes in view when the panel opens.
    if (panel === "what-if" && page.whatIf.hidden) page.classes.scrollIntoView({ block: "nearest" });
    page.whatIf.hidden = panel !== "what-if";
    page.test.hidden = panel !== "test";
    page.openTest.disabled = !canBeTested(store.model, view.kind, store.catalogue);
    page.openWhatIf.classList.toggle("active", !same(edits, UNEDITED));
    page.tab.classList.toggle("erasing", panel === "what-if");
    if (tab !== "explore" || !takes(shownKind(store), "layer")) viewer.filmstrip?.play(false);
  }

  function drawResult() {
    if (!onScreen) return;
    const { request, answer } = onScreen;
    const { view } = store.scene;
    const { title, model_note, size_note, is_size_note_a_warning, edit_note, kind, has_adapter } = answer.maps.result;
    const patches = answer.maps.patches;
    const patch = isGridCurrent() && (view.patch ?? 0) < patches ? view.patch : null;
    const preview = heads.preview(answer.maps);
    const shown = preview && preview.maps !== answer.maps ? { ...answer, maps: preview.maps } : answer;
    viewer.show(shown, { ...view, patch, layer: preview?.layer ?? view.layer }, holesNow(store, onScreen), fine);

    const hasLayers = findKind(store.catalogue, kind)?.options.includes("layer");
    const hasPatchSize = can(modelOf(store.catalogue, request.model), "patch_size");
    const facts = hasPatchSize ? [title, `patch size ${request.patch_size}`] : [title];
    const step = [answer.maps.result.step_name, viewer.layer + 1, "of", answer.maps.layers.length];
    if (hasLayers) facts.push(step.join("\u00a0"));
    setText(page.scene, facts.join(" · "));
    setTextWithTerms(page.sizeNote, size_note, ["patch", "patch size"]);
    setTextWithTerms(page.modelNote, model_note, ["patch"]);
    for (const note of [page.sizeNote, page.sceneNote]) note.classList.toggle("plain", !is_size_note_a_warning);
    page.adapter.hidden = !has_adapter;
    setText(page.sceneNote, `${size_note} ${edit_note}`.trim());
    setTextWithTerms(page.hint, whatIfHint(store, edit_note), ["patch", "Vision Transformer"]);
    page.tab.dataset.layer = viewer.layer + 1;
  }

  /** Returns the colours on the screen, so that the server can match them in the camera's next frame. A patch has three
   * bytes, which are four whole letters in base 64, so the two texts can simply be joined. */
  function coloursBefore() {
    const result = onScreen?.answer.maps.result;
    if (result?.drawing !== "colours" || onScreen?.request.picture !== store.scene.picture || !store.scene.live)
      return undefined;
    return `${result.maps.at(-1)}${result.partner?.maps.at(-1) ?? ""}`;
  }

  const heads = headPanel(store, page, () => onScreen, drawResult);
  const isPlainMapShown = () => same(onScreen?.request, mapRequest(store));
  const updateFine = fineMaps(store, page, isPlainMapShown, (maps) => {
    fine = maps;
    drawResult();
  });

  followScene(store, {
    request: () => (store.scene.tab === "explore" ? mapRequest(store) : null),
    load: (request, signal) => askForMaps(store, "show", { ...request, colours_before: coloursBefore() }, signal),
    draw(query) {
      onScreen = query.latest;
      drawControls();
      if (store.scene.tab !== "explore") return;
      updateFine();
      heads.update();
      drawResult();
      markBusy(page.tab, query.isBusy);
      page.tab.classList.toggle("failed", !query.isBusy && !query.answer);
      if (!query.answer) return;
      showNextFrame();
      store.succeeded(query.answer.maps.result.grid);
    },
  });

  fillGallery(store, page.examples);
  secondPicture(store, page.second);
  page.answer.before(phraseBox(store));
  page.answer.append(switchedOffBar(store));
  store.subscribe(() => {
    if (store.folder && !page.folder.firstChild) folderReview(store, page); // It is built when it is first needed.
  });
  page.choose.onclick = () => file.click();
  page.model.append(modelList(store));
  page.sizes.append(patchSizeSlider(store));
  page.adapter.append(bareWeightsBox(store));
  moreOptions(store, page);
  page.whatIf.append(...whatIfControls(store));
  togglesPanel(store, page.openWhatIf, "what-if");
  togglesPanel(store, page.openTest, "test");
  for (const close of page.tab.querySelectorAll(".drawer .close")) close.onclick = () => store.go({ panel: null });
  mapOptions(store, page, () => onScreen?.answer.maps.result ?? null);
  deletionPanel(store, page.test, viewer);
  exportMenu(store, page.exports, "export", ALL_FORMATS, () => exportRequest(store));
  for (const name of /** @type {const} */ (["tour", "lab"])) {
    page[name].hidden = !store.setup.talks[name] || Boolean(store.recording);
    page[name].onclick = () => player.playBuiltIn(name);
  }
  const onPresenterKey = presenter(store, page, viewer);

  return (event) => {
    const key = event.key.toLowerCase();
    if (key !== "x" && key !== "f") return onPresenterKey(event);
    if (key === "f") page.fine.click();
    else if (viewer.outlined !== null) erase([viewer.outlined], event);
    return true;
  };
}
