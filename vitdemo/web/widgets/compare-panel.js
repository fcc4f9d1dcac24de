// Shows one set-up of the Compare tab: its model and patch size, its map, its answer and its cost.
import { followScene } from "../core/follow-scene.js";
import { askForMaps } from "../core/questions.js";
import { columnRequest } from "../core/requests.js";
import { can, givesValues, modelOf } from "../scene/catalogue.js";
import { allSetups } from "../scene/compare-setups.js";
import { UNEDITED } from "../scene/edits.js";
import { hasSwitches } from "../scene/switches.js";
import { button, element, setAttribute, setText } from "../viewer/dom.js";
import { Refusal } from "../viewer/errors.js";
import { patchAt } from "../viewer/grid.js";
import { sleep } from "../viewer/retry.js";
import { termElement, withTerms } from "../viewer/terms.js";
import { Viewer } from "../viewer/viewer.js";
import { fillList, millions, modelList, modelOptions, patchSizeList, sizeOptions } from "./shared-controls.js";

/** @import { SceneRequest } from "../core/message-types.js" */
/** @import { ModelSetup } from "../scene/scene.js" */
/** @import { Gestures, Place } from "../viewer/pointer.js" */

const LONGEST_WAIT_FOR_A_TURN = 2000; // The panel before may be downloading its model, so the wait has a limit.
/** @type {Promise<unknown>} Panels ask one after another, since each times its own pass. */
let turn = Promise.resolve();

export class ComparePanel {
  #stage = element("div", { class: "stage" });
  #classes = element("div", { class: "classes" });
  #label = element("p", { class: "quiet layer" });
  #problem = element("p", { class: "note problem", hidden: true });
  #facts = ["tokens", "parameters", "GFLOPs", "time"].map((name) => ({ name, value: element("dd") }));
  #query;

  /**
   * @param {import("../scene/store.js").Store} store
   * @param {number} place The panel's index. Panel 0 shows the scene's own set-up.
   * @param {(panel: ComparePanel) => Gestures} gesturesOf
   * @param {() => void} onAnswer
   */
  constructor(store, place, gesturesOf, onAnswer) {
    this.store = store;
    this.place = place;
    const controls = place === 0 ? [modelList(store), patchSizeList(store)] : this.#controls();
    const facts = this.#facts.map(({ name, value }) => element("div", {}, element("dt", {}, withTerms(name)), value));
    this.element = element(
      "section",
      { class: "column" },
      element("div", { class: "row" }, controls),
      this.#problem,
      this.#stage,
      this.#label,
      this.#classes,
      element("dl", { class: "facts" }, facts),
    );
    this.viewer = new Viewer(
      { stage: this.#stage, classes: this.#classes },
      { onLook: () => {}, gestures: gesturesOf(this) },
    );
    this.#query = followScene(store, {
      request: () => (store.scene.tab === "compare" && this.#setup ? columnRequest(store, place) : null),
      load: (request, signal) => this.#load(request, signal),
      draw: onAnswer,
      onRefusal(refusal) {
        if (place === 0) store.refused(refusal); // Any other panel shows the reason in place of its picture.
      },
    }).query;
  }

  /** The result on the screen. It belongs to an earlier scene while the next is on its way. */
  get onScreen() {
    return this.#query.latest;
  }

  get answer() {
    return this.#query.answer;
  }

  get hasAdapter() {
    const isRefused = this.#query.error instanceof Refusal;
    return Boolean(this.#setup && !isRefused && this.onScreen?.answer.maps.result.has_adapter);
  }

  get isBusy() {
    return this.#query.isBusy;
  }

  /** @returns {ModelSetup | undefined} */
  get #setup() {
    return allSetups(this.store.scene)[this.place];
  }

  /** @param {Place} a @param {Place} b */
  isSamePatch(a, b) {
    const grid = this.onScreen?.answer.maps.result.grid;
    return grid !== undefined && patchAt(a, grid) === patchAt(b, grid);
  }

  /** @param {import("../wire.js").Holes | null} holes */
  draw(holes) {
    const { error } = this.#query;
    const { onScreen } = this;
    const { picture, view, compare } = this.store.scene;
    this.element.hidden = !this.#setup;
    setAttribute(this.element, "aria-busy", String(this.isBusy));
    this.element.classList.toggle("refused", error instanceof Refusal);
    this.element.classList.toggle("unanswered", !onScreen);
    this.#problem.hidden = !(error instanceof Refusal);
    setText(this.#problem, error?.message ?? "");
    if (!onScreen || this.element.hidden) return;

    const { layers, result } = onScreen.answer.maps;
    // The margin allows for the rounding of `depth`.
    const layer = Math.max(0, Math.ceil(compare.depth * layers.length - 0.02) - 1);
    const look = { ...view, layer, patch: null };
    this.viewer.show(onScreen.answer, look, onScreen.request.picture === picture ? holes : null);

    const { tokens, parameters, gigaflops, milliseconds } = onScreen.answer.result;
    const values = [
      tokens ?? "–",
      millions(parameters / 1e6),
      gigaflops.toPrecision(3),
      `${milliseconds.toFixed(milliseconds < 10 ? 1 : 0)} ms`,
    ];
    for (const [i, { value }] of this.#facts.entries()) setText(value, String(values[i]));
    const { model, patch_size } = onScreen.request.beside ?? onScreen.request;
    const listing = modelOf(this.store.catalogue, model);
    const trainedAt = listing.patch_size;
    const step = `${result.step_name} ${layer + 1} of ${layers.length}`;
    const about = givesValues(listing) ? "on" : "for";
    const detail = result.target === null ? `, ${step}` : ` ${about} “${result.classes[0].label}”`;
    const terms = [result.heading + detail];
    if (result.drawing === "signed") terms.push(givesValues(listing) ? "blue lowers it" : "blue is evidence against");
    if (result.has_adapter && onScreen.request.adapted) terms.push("with an adapter");
    else if (patch_size !== trainedAt) terms.push(`trained at patch size ${trainedAt}`);
    if (can(listing, "typed_classes")) terms.push("among these phrases only");
    if (listing.assumptions.some((sentence) => sentence.includes("normalisation")))
      terms.push("pixel normalisation assumed");
    if (hasSwitches({ ...UNEDITED, ...onScreen.request.edits }))
      terms.push(model === onScreen.request.model ? "parts switched off" : "another model, so nothing is switched off");
    const label = terms.join(" · ");
    setText(this.#label, label + result.model_note, () => [
      ...withTerms(label, new Set(["layer", "patch size"])),
      ...(result.model_note ? [" · ", termElement("note", result.model_note)] : []),
    ]);
  }

  /** @param {SceneRequest<"show">} request @param {AbortSignal} signal */
  async #load(request, signal) {
    const myTurn = Promise.race([turn, sleep(LONGEST_WAIT_FOR_A_TURN)]);
    const answer = myTurn.then(() => askForMaps(this.store, "column", request, signal));
    turn = answer.catch(() => {});
    const shown = await answer;
    const model = request.beside?.model;
    if (model && modelOf(this.store.catalogue, model).downloaded === false) this.store.markDownloaded(model);
    return shown;
  }

  #controls() {
    const { store } = this;
    /** @param {ModelSetup[]} instead */
    const replace = (...instead) => {
      const setups = store.scene.compare.setups.flatMap((setup, i) => (i + 1 === this.place ? instead : [setup]));
      store.go({ compare: { setups } });
    };
    const model = element("select", { "aria-label": "Model" });
    const size = element("select", { "aria-label": "Patch size" });
    const remove = button("✕", () => replace(), { "aria-label": "Remove this model" });
    model.onchange = () =>
      replace({ model: model.value, patch_size: modelOf(store.catalogue, model.value).patch_size });
    size.onchange = () => replace({ model: model.value, patch_size: Number(size.value) });
    store.subscribe(() => {
      const setup = this.#setup;
      if (!setup) return;
      const chosen = modelOf(store.catalogue, setup.model);
      fillList(model, modelOptions(store.catalogue.models), setup.model);
      fillList(size, sizeOptions(chosen), setup.patch_size);
      size.hidden = !can(chosen, "patch_size");
      remove.disabled = store.scene.compare.setups.length < 2;
    });
    return [model, size, remove];
  }
}
