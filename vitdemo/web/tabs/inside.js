// The Inside tab, which walks through the model. It asks Python for each step, and draws the reply.
import { followScene, markBusy } from "../core/follow-scene.js";
import { askAndCache } from "../core/questions.js";
import { dependenciesOf, layerOfStep, stepRequest } from "../core/requests.js";
import { can, givesValues, haveSameGrid, stepsOf } from "../scene/catalogue.js";
import { change } from "../scene/change.js";
import { toggling } from "../scene/switches.js";
import { same } from "../scene/values.js";
import { button, clamp, element, press, setText } from "../viewer/dom.js";
import { middlePatch, neighbour } from "../viewer/grid.js";
import { withTerms } from "../viewer/terms.js";
import { exportMenu, SLIDES } from "../widgets/export-menu.js";
import { Figure } from "../widgets/figures.js";
import { pictureRow } from "../widgets/gallery.js";
import { modelList, patchSizeList, togglesPanel, whyOff } from "../widgets/shared-controls.js";
import { switchedOffBar } from "../widgets/switched-off.js";

/** @import { SceneRequest } from "../core/message-types.js" */
/** @import { Changes, Scene } from "../scene/scene.js" */
/** @import { Focus } from "../widgets/figures.js" */
/** @import { StepReply } from "../wire.js" */

/** @typedef {{ step: StepReply, picture: ImageBitmap }} Answer */
/** @typedef {{ request: SceneRequest<"inside">, answer: Answer, isWhole: boolean }} OnScreen */
/** @typedef {{ step?: number, substep?: number }} Stop */

/** @type {Record<string, number>} */
const STEP_KEYS = { ArrowLeft: -1, PageUp: -1, ArrowRight: 1, PageDown: 1 };

/** @param {Record<string, any>} page @param {import("./page.js").App} app @returns {import("./page.js").KeyHandler} */
export function insideTab(page, { store, file }) {
  const steps = () => stepsOf(store.model, store.catalogue);
  /** @type {HTMLElement[]} */
  const stepButtons = [...page.diagram.querySelectorAll("button")];
  /** @type {OnScreen | null} */
  let onScreen = null;
  /** @type {{ over: Scene, scene: Scene } | null} While the visitor points, `scene` is previewed in place of `over`. */
  let pointed = null;
  /** @param {number} step */
  const goTo = (step, substep = 0) => store.go({ inside: { step, substep, aside: false } });
  /** A scene may name a substep that its model lacks, and then shows the step itself. @param {number} step @param {number} substep */
  const ownSubstep = (step, substep) => (substep <= steps()[step].substeps.length ? substep : 0);
  /** Returns the step or substep that lies this many places after another, if there is one. @param {Stop} from @param {number} places */
  function stopAfter({ step = 0, substep = 0 }, places) {
    const path = steps().flatMap(({ substeps }, step) => [null, ...substeps].map((_, substep) => ({ step, substep })));
    return path[path.findIndex((stop) => stop.step === step && stop.substep === ownSubstep(step, substep)) + places];
  }
  /** @param {number} places */
  function move(places) {
    const stop = stopAfter(store.scene.inside, places);
    if (stop) goTo(stop.step, stop.substep);
  }
  const newFigure = () => new Figure("column", { onPoint, onKeep, onSwitch, onStep: goTo });
  let figure = newFigure();

  const isOn = () => can(store.model, "tokens");
  const dependsOn = (/** @type {string} */ what) => dependenciesOf(store).includes(what);
  const isGridCurrent = () => onScreen !== null && haveSameGrid(onScreen.request, store.scene, store.catalogue);

  /**
   * Steps are cached, so that going back and pointing again need no request.
   * @param {SceneRequest<"inside">} request
   */
  const stepFor = (request) => askAndCache(store, "inside", request);

  /** Returns the scene as it is drawn: with the patch or the layer under the pointer, if there is one. */
  function shown() {
    return { scene: pointed?.over === store.scene ? pointed.scene : store.scene, catalogue: store.catalogue };
  }

  /** @param {Partial<Focus>} focus @returns {Changes} */
  function changesFor({ layer, ...inside }) {
    if (layer === undefined) return { inside };
    const within = clamp(layer, 0, store.model.depth - 1);
    return dependsOn("depth") ? { inside, view: { layer: within } } : { inside: { ...inside, layer: within } };
  }

  /** Returns whether the figure on screen has the scene's step, model and grid. Gestures on an older one are ignored. */
  function isFigureCurrent() {
    const { model, inside } = store.scene;
    return isGridCurrent() && onScreen?.request.model === model && onScreen.request.step === inside.step;
  }

  /** @param {Partial<Focus> | null} focus It is null when the pointer leaves. */
  function onPoint(focus) {
    const before = shown().scene;
    const scene = focus && isFigureCurrent() ? store.preview(changesFor(focus)) : null;
    // An exported talk has no other answers than those of its own scenes.
    const canShow = scene && (!store.recording || same(stepRequest({ ...shown(), scene }), stepRequest(store)));
    pointed = canShow ? { over: store.scene, scene } : null;
    if (!same(shown().scene, before)) update();
  }

  /** @param {Partial<Focus>} focus */
  function onKeep(focus) {
    if (isFigureCurrent()) store.go(changesFor(focus));
  }

  /** @param {number} layer @param {number} neuron */
  function onSwitch(layer, neuron) {
    if (isFigureCurrent()) store.go(toggling(store.scene, "neurons", [layer, neuron]));
  }

  /**
   * Adds the visitor's newest photos to the request of the step on neurons. A talk shows no photos but its own.
   * @param {SceneRequest<"inside">} request @returns {SceneRequest<"inside">}
   */
  function withSearch(request) {
    if (!dependsOn("neuron")) return request;
    const own = store.recording || store.scene.presenting ? [] : [...store.pictures.gallery.keys()];
    const others = own.filter((name) => name !== request.picture);
    return { ...request, photos: others.slice(0, store.setup.searched_photos) };
  }

  /**
   * The first search of a set of pictures takes a pass for each, so the step is shown without its crops meanwhile.
   * @param {SceneRequest<"inside">} request @param {AbortSignal} _ @param {(soFar: Answer) => void} publish
   */
  async function load(request, _, publish) {
    const { photos, ...withoutSearch } = request;
    const answerTo = async (/** @type {SceneRequest<"inside">} */ asked) => ({
      step: await stepFor(asked),
      picture: await store.pictures.image(asked.picture),
    });
    const followsSearch = onScreen?.isWhole && same(searchOf(onScreen.request), searchOf(request));
    const isReady = followsSearch || store.replies.get("inside", request);
    if (photos && !isReady && !store.recording) publish(await answerTo(withoutSearch));
    return answerTo(request);
  }

  function drawSubsteps() {
    const { step, substep, aside } = store.scene.inside;
    const { substeps } = steps()[step];
    const labels = [
      "Overview",
      ...substeps.map((each) => (givesValues(store.model) ? each.name_for_values : each.name)),
    ];
    if (page.substeps.dataset.of !== String([step, labels])) {
      page.substeps.dataset.of = String([step, labels]);
      page.substeps.hidden = !substeps.length;
      page.substeps.replaceChildren(
        ...labels.map((label, i) => button(`${step}.${i + 1} ${label}`, () => goTo(step, i))),
      );
    }
    for (const [place, each] of [...page.substeps.children].entries()) press(each, place === substep && !aside);
  }

  function drawControls() {
    const { inside, panel } = store.scene;
    const { depth, heads } = store.model;
    for (const [step, stepButton] of stepButtons.entries()) press(stepButton, step === inside.step);
    page.back.disabled = !stopAfter(inside, -1);
    page.next.disabled = !stopAfter(inside, 1);
    drawSubsteps();
    page.seed.hidden = !dependsOn("seed");
    page.source.hidden = panel !== "code";
    page.tab.classList.toggle("with-code", panel === "code");
    const { aside } = steps()[inside.step];
    page.aside.hidden = !aside;
    setText(page.aside, inside.aside ? "← Back to the step" : `Optional: ${aside?.name} →`);
    setText(page.layers, `× ${depth}`);
    drawSlider(page.layer, dependsOn("layer") || dependsOn("depth"), layerOfStep(shown()), depth);
    drawSlider(page.head, dependsOn("head"), inside.head, heads);
  }

  /** @param {OnScreen} fresh */
  function drawStep(fresh) {
    const { step } = fresh.answer;
    const number = fresh.request.step ?? 0;
    const { substep = 0, aside } = fresh.request;
    if (onScreen?.request.step !== number || onScreen.request.substep !== substep || onScreen.request.aside !== aside) {
      figure = newFigure();
      page.figure.replaceChildren(figure.element);
      // On a phone, the row of steps scrolls sideways.
      page.diagram.scrollLeft = stepButtons[number].offsetLeft - page.diagram.clientWidth / 2;
      const next = stopAfter(fresh.request, 1);
      const scene = change(store.scene, { inside: { ...next, aside: false } }, store.catalogue);
      if (next && !store.scene.presenting && !store.recording)
        stepFor(stepRequest({ scene, catalogue: store.catalogue })).catch(() => {}); // This only prefetches.
    }
    if (!same(onScreen?.answer.step.sentences, step.sentences) || onScreen?.request.model !== fresh.request.model) {
      const assumed = number < 2 ? store.model.assumptions.map((text) => element("p", { class: "quiet" }, text)) : [];
      const explained = new Set();
      const paragraphs = step.sentences.map((text) => element("p", {}, withTerms(text, explained)));
      page.sentences.replaceChildren(...paragraphs, ...assumed);
    }
    onScreen = fresh;
    const subnumber = ownSubstep(number, substep) && !aside ? substep + 1 : "";
    setText(page.title, number ? `${number}.${subnumber} ${step.title}` : step.title);
    page.shapes.parentNode.hidden = !step.shapes;
    setText(page.formula, step.formula);
    setText(page.shapes, step.shapes);
    setText(page.source, step.source);
    for (const [place, stepButton] of stepButtons.entries()) {
      stepButton.classList.toggle("skipped", step.skipped_steps.includes(place));
    }
    page.diagram.classList.toggle("norm-last", step.is_norm_last);
    figure.show({ kind: "column", title: "", children: [step.figure], grow: 1 });
    Object.assign(page.tab.dataset, { step: number, stop: `${number}.${substep + 1}` });
  }

  function drawFocus() {
    if (!onScreen || !isGridCurrent()) return;
    const { step, picture } = onScreen.answer;
    const { patch, head } = shown().scene.inside;
    const isOnGrid = patch !== null && patch < step.grid[0] * step.grid[1];
    const layer = layerOfStep(shown());
    figure.point({ picture, grid: step.grid, patch: isOnGrid ? patch : middlePatch(step.grid), layer, head });
  }

  const { update } = followScene(store, {
    request: () => (store.scene.tab === "inside" && isOn() ? withSearch(stepRequest(shown())) : null),
    load,
    draw(query) {
      if (store.scene.tab !== "inside") return;
      page.whyOff.hidden = isOn();
      page.tab.classList.toggle("off", !isOn());
      if (!isOn()) {
        setText(page.whyOff, `${whyOff(store.model, "Inside is off")} Choose a ViT from the list of models.`);
        markBusy(page.tab, false);
        return;
      }
      drawControls();
      if (query.answer && query.latest && query.latest !== onScreen) drawStep(query.latest);
      drawFocus();
      markBusy(page.tab, query.isBusy);
      page.tab.classList.toggle("searching", query.isBusy && Boolean(query.answer));
      page.tab.classList.toggle("failed", !query.isBusy && !query.answer);
      if (query.answer) store.succeeded(query.answer.step.grid, onScreen?.request.photos ?? []);
    },
  });

  for (const [step, stepButton] of stepButtons.entries()) stepButton.onclick = () => goTo(step);
  page.figure.onpointerleave = () => onPoint(null); // This fires even if the figure was replaced meanwhile.
  page.back.onclick = () => move(-1);
  page.next.onclick = () => move(1);
  page.layer.oninput = () => store.go(changesFor({ layer: page.layer.value - 1 }));
  page.head.oninput = () => store.go({ inside: { head: page.head.value - 1 } });
  page.seed.onclick = () => store.go({ inside: { seed: store.scene.inside.seed + 1 } });
  page.aside.onclick = () => store.go({ inside: { aside: !store.scene.inside.aside } });
  exportMenu(store, page.exports, "export_step", SLIDES, () => {
    const request = withSearch(stepRequest(store));
    return { ...request, view: { ...request.view, patch: store.scene.inside.patch } };
  });
  togglesPanel(store, page.showSource, "code");
  page.tab.append(switchedOffBar(store));
  page.setup.append(pictureRow(store, file), element("div", { class: "row" }, modelList(store), patchSizeList(store)));

  return ({ key, shiftKey }) => {
    const { patch } = shown().scene.inside;
    const grid = onScreen?.answer.step.grid;
    if (shiftKey && key.startsWith("Arrow")) {
      if (grid) onKeep({ patch: neighbour(patch ?? middlePatch(grid), key, grid) });
    } else if (Object.hasOwn(STEP_KEYS, key)) {
      move(STEP_KEYS[key]);
    } else {
      return false;
    }
    return true;
  };
}

/** Returns the choices that decide which passes a search for strongest patches needs. @param {SceneRequest<"inside">} request */
const searchOf = ({ picture, model, patch_size, adapted, photos }) => [picture, model, patch_size, adapted, photos];

/**
 * Updates a slider and the text beside it, such as "3 of 12".
 * @param {any} slider @param {boolean} isShown @param {number} value @param {number} count
 */
function drawSlider(slider, isShown, value, count) {
  slider.parentNode.hidden = !isShown;
  Object.assign(slider, { max: count, value: value + 1 });
  setText(slider.nextElementSibling, `${value + 1} of ${count}`);
}
