// Runs the Compare tab, which shows the picture under two to four set-ups. The first set-up is the scene's own.
import { markBusy } from "../core/follow-scene.js";
import { columnsExportRequest } from "../core/requests.js";
import { can, compareFamilies, findKind, modelOf } from "../scene/catalogue.js";
import { allSetups, MOST_SETUPS, suggestSetup } from "../scene/compare-setups.js";
import { Choices } from "../viewer/choice-buttons.js";
import { clamp, setText } from "../viewer/dom.js";
import { LOOKS } from "../viewer/looks.js";
import { ComparePanel } from "../widgets/compare-panel.js";
import { exportMenu, SLIDES } from "../widgets/export-menu.js";
import { pictureRow } from "../widgets/gallery.js";
import { sweepDialog } from "../widgets/patch-size-sweep.js";
import { phraseBox } from "../widgets/phrase-box.js";
import { bareWeightsBox, fillList, kindOptions, togglesPanel } from "../widgets/shared-controls.js";
import { switchedOffBar } from "../widgets/switched-off.js";
import { eraser, holesNow, whatIfControls } from "../widgets/what-if.js";

/** @import { Place } from "../viewer/pointer.js" */

/** @param {Record<string, any>} page @param {import("./page.js").App} app @returns {import("./page.js").KeyHandler} */
export function compareTab(page, { store, file }) {
  /** @type {ComparePanel[]} */
  const panels = [];
  /** @type {Place | null} */
  let pointer = null;
  const kinds = new Choices("Kind of map", (kind) => store.go({ compare: { kind } }));
  const firstOnScreen = () => panels[0]?.onScreen ?? null;
  const { onStroke, isDrawing } = eraser(store, firstOnScreen).gestures;
  const mostLayers = () =>
    Math.max(2, ...allSetups(store.scene).map(({ model }) => modelOf(store.catalogue, model).depth));
  const layer = () => Math.round(store.scene.compare.depth * mostLayers());

  /** @param {number} layer A layer of the deepest model, counted from 1. */
  function setDepth(layer) {
    store.go({ compare: { depth: Number((clamp(layer, 1, mostLayers()) / mostLayers()).toFixed(3)) } });
  }

  /** @param {ComparePanel} panel @returns {import("../viewer/pointer.js").Gestures} */
  function gesturesOf(panel) {
    const showsThePicture = () => panel.onScreen?.request.picture === store.scene.picture;
    return {
      isDrawing,
      onStroke(from, to, stroke) {
        if (showsThePicture()) onStroke?.(from, to, stroke);
      },
      onPoint(place) {
        pointer = place;
        pointAll();
      },
      onTap(place) {
        if (!showsThePicture()) return;
        const { spot } = store.scene.compare;
        const rounded = /** @type {Place} */ (place.map((share) => Number(clamp(share, 0, 1).toFixed(3))));
        store.go({ compare: { spot: spot && panel.isSamePatch(spot, place) ? null : rounded } });
      },
    };
  }

  function pointAll() {
    for (const panel of panels) panel.viewer.point(pointer ?? store.scene.compare.spot);
  }

  function hint() {
    const { edits, panel } = store.scene;
    if (!edits.positions) return "The position embeddings are turned off, but only in the plain ViTs.";
    if (panel === "what-if") return "Drag on one picture to erase patches in all of them.";
    // The bar above the panels lists the switches.
    return firstOnScreen()?.answer.maps.result.input_note || "Point at or tap a spot to follow it in all pictures.";
  }

  function draw() {
    const { tab, compare, panel: open } = store.scene;
    if (tab !== "compare") return;
    const holes = holesNow(store, firstOnScreen());
    for (const panel of panels) panel.draw(holes);
    pointAll();
    kinds.show(kindOptions(store, compareFamilies(store.catalogue)), compare.kind);
    fillList(
      page.look,
      LOOKS.map(({ look, text }) => ({ value: look, text })),
      store.scene.view.look,
    );
    const hasLayers = findKind(store.catalogue, compare.kind)?.options.includes("layer");
    Object.assign(page.depth, { max: mostLayers(), value: layer(), disabled: !hasLayers });
    page.add.disabled = compare.setups.length >= MOST_SETUPS;
    page.openSweep.disabled = !can(store.model, "patch_size");
    page.adapter.hidden = !panels.some((panel) => panel.hasAdapter);
    page.tab.classList.toggle("erasing", open === "what-if");
    page.panels.dataset.count = compare.setups.length + 1;
    setText(page.hint, hint());
    markBusy(
      page.tab,
      panels.some((panel) => panel.isBusy),
    );
    const first = panels[0]?.answer;
    if (first) store.succeeded(first.maps.result.grid);
  }

  for (let place = 0; place <= MOST_SETUPS; place++) panels.push(new ComparePanel(store, place, gesturesOf, draw));
  page.panels.append(...panels.map((panel) => panel.element));
  page.pictures.append(pictureRow(store, file));
  page.panels.before(phraseBox(store), switchedOffBar(store));
  page.kinds.append(kinds.element);
  page.adapter.append(bareWeightsBox(store));
  page.whatIf.append(...whatIfControls(store));
  page.look.onchange = () => store.go({ view: { look: page.look.value } });
  page.depth.oninput = () => setDepth(Number(page.depth.value));
  page.add.onclick = () => {
    const added = suggestSetup(allSetups(store.scene), store.catalogue);
    store.go({ compare: { setups: [...store.scene.compare.setups, added] } });
  };
  togglesPanel(store, page.erase, "what-if");
  page.openSweep.onclick = () => store.go({ panel: "sweep" });
  sweepDialog(store, page);
  exportMenu(store, page.exports, "export_columns", SLIDES, () => columnsExportRequest(store));
  store.subscribe(draw);

  return ({ key }) => {
    if (key === "ArrowLeft" || key === "ArrowRight") setDepth(layer() + (key === "ArrowLeft" ? -1 : 1));
    else if (key === "Escape" && store.scene.compare.spot) store.go({ compare: { spot: null } });
    else return false;
    return true;
  };
}
