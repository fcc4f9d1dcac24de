// Finds a scene to fall back to when the server refuses one. Only the choice at fault is taken back.
import { haveSameClasses, haveSameGrid, readyModels } from "./catalogue.js";
import { change, forAnotherModel, withoutPatches } from "./change.js";

/** @import { ErrorReply } from "../wire.js" */
/** @import { Catalogue } from "./catalogue.js" */
/** @import { Scene } from "./scene.js" */

export class Recovery {
  /** @type {Scene | null} The latest scene that was shown. */
  #lastGood = null;
  /** @type {Set<string>} The pictures and models refused since then, so that the search for a good one ends. */
  #refused = new Set();
  #change;

  /**
   * @param {typeof change} changeScene The store passes one that also brings back the choices that a refused model
   *   overruled.
   */
  constructor(changeScene = change) {
    this.#change = changeScene;
  }

  /** @param {Scene} scene */
  succeeded(scene) {
    this.#lastGood = scene;
    this.#refused.clear();
  }

  /**
   * Returns the scene without the refused choice.
   * @param {Scene} scene
   * @param {ErrorReply["about"]} about The choice that the server blames.
   * @param {Catalogue} catalogue
   */
  afterRefusal(scene, about, catalogue) {
    if (about === "patch") return withoutPatches(scene); // A link can name a patch that the grid does not have.
    if (about === "second") return change(scene, { second: null }, catalogue);
    if (about !== "picture" && about !== "model") return scene;
    this.#refused.add(scene[about]);
    const ready = readyModels(catalogue);
    const others = about === "picture" ? catalogue.examples : [catalogue.model, ...ready.map(({ name }) => name)];
    const good = this.#lastGood;
    const instead = [...(good ? [good[about]] : []), ...others].find((name) => !this.#refused.has(name));
    if (!instead) return scene;

    const size = about === "model" && instead === good?.model ? { patch_size: good.patch_size } : {};
    const next = this.#change(scene, { [about]: instead, ...size }, catalogue);
    if (!good || !haveSameGrid(good, next, catalogue) || haveSameGrid(scene, next, catalogue)) return next;
    // The fallback has the grid of the last good scene, so the choices that were made on that grid come back too.
    const { target, against } = haveSameClasses(good.model, next.model, catalogue) ? good.view : next.view;
    const { edits, earlier_edits, view, inside } = good.model === next.model ? good : forAnotherModel(good);
    return change(
      next,
      { edits, earlier_edits, view: { patch: view.patch, target, against }, inside: { patch: inside.patch } },
      catalogue,
    );
  }
}
