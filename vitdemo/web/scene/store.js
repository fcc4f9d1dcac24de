// Holds the current scene, and notifies the page when it changes. Every gesture ends in a call of `go`.
import { dismiss, showError, showNote } from "../core/notices.js";
import { ReplyCache } from "../core/reply-cache.js";
import { Pictures } from "../pictures/pictures.js";
import { isNewStep, presentScene, pushScene, replaceScene } from "./browser-history.js";
import { haveSameGrid, modelOf } from "./catalogue.js";
import { change, withoutPatches } from "./change.js";
import { ChoiceMemory } from "./choice-memory.js";
import { Recovery } from "./refusal-recovery.js";
import { firstScene } from "./scene.js";
import { hasSwitches } from "./switches.js";
import { same } from "./values.js";

/** @import { ModelListing, Setup } from "../wire.js" */
/** @import { Catalogue } from "./catalogue.js" */
/** @import { Changes, Scene } from "./scene.js" */

// These are the subjects of two notices.
const ERASURES = "erasures";
const SWITCHES = "switches";

export class Store {
  /** @type {(() => void)[]} */
  #listeners = [];
  #memory = new ChoiceMemory();
  #recovery = new Recovery((scene, changes, catalogue) => this.#memory.change(scene, changes, catalogue));
  /** @type {(string | null)[]} */
  #savedPictures = [];
  /**
   * The folder under review. It is not in the scene, because no link or reload could restore it.
   * @type {import("../pictures/labelled-folder.js").LabelledFolder | null}
   */
  folder = null;
  foldersOpened = 0;
  replies = new ReplyCache();
  /**
   * It stands in for the server in an exported or rehearsed talk, which writes no history.
   * @type {import("../talks/recorded-server.js").Recording | null}
   */
  recording = null;

  /** @param {Setup} setup @param {import("../core/transport.js").Transport} transport */
  constructor(setup, transport) {
    this.setup = setup;
    this.transport = transport;
    this.pictures = new Pictures(transport, setup);
    /** @type {Catalogue} The host's models, and this browser's runs. */
    this.catalogue = setup;
    this.scene = firstScene(setup);
  }

  get model() {
    return modelOf(this.catalogue, this.scene.model);
  }

  /** Calls `listener` now, and whenever the scene or the catalogue has changed. @param {() => void} listener */
  subscribe(listener) {
    this.#listeners.push(listener);
    listener();
  }

  /** Applies a visitor's changes to the scene. @param {Changes} changes */
  go(changes) {
    const before = this.scene;
    this.open(this.#memory.change(before, changes, this.catalogue));
    const leavesGrid = before.picture === this.scene.picture && !haveSameGrid(before, this.scene, this.catalogue);
    if (leavesGrid && before.edits.erased.length) {
      const setup = `${modelOf(this.catalogue, before.model).title} at patch size ${before.patch_size}`;
      showNote(`The erased patches do not fit this grid. They return when you choose ${setup} again.`, ERASURES);
    }
    if (before.picture === this.scene.picture && before.model !== this.scene.model && hasSwitches(before.edits)) {
      const { title } = modelOf(this.catalogue, before.model);
      showNote(`The parts that you switched off belong to ${title}. They are off again when you choose it.`, SWITCHES);
    }
  }

  /** Returns the scene that `go` would open. @param {Changes} changes */
  preview(changes) {
    return this.#memory.preview(this.scene, changes, this.catalogue);
  }

  /** Calls the listeners, after a change that is no part of the scene. */
  redraw() {
    this.#set(this.scene);
  }

  /** Replaces the whole scene. @param {Scene} scene */
  open(scene) {
    if (same(scene, this.scene)) return;
    const isStep = isNewStep(this.scene, scene);
    if (isStep) dismiss("error");
    if (!this.recording) (isStep ? pushScene : replaceScene)(scene, this.catalogue);
    this.#set(scene);
  }

  /** @param {import("../pictures/labelled-folder.js").LabelledFolder | null} folder */
  openFolder(folder) {
    this.folder?.forget();
    this.folder = folder;
    this.foldersOpened += 1;
    if (folder) this.go({ tab: "explore", presenting: false, live: false });
    this.redraw();
  }

  /** Opens the scene of the address, or of the entry that Back or Forward has led to. */
  openPresentEntry() {
    const { scene, problems } = presentScene(this.catalogue);
    if (problems.length) showError(problems.join(" "), "link");
    this.#set(scene);
  }

  /** Adds finished training runs to the list of models. @param {ModelListing[]} runs */
  offerRuns(runs) {
    const models = [...this.setup.models, ...runs];
    if (same(models, this.catalogue.models)) return;
    this.catalogue = { ...this.setup, models };
    this.#correct(change(this.scene, {}, this.catalogue));
  }

  /**
   * Notes that the scene's answer is on the screen, with a grid of this size.
   * @param {number[]} grid @param {string[]} otherPhotos The server still needs these, besides the scene's pictures.
   */
  succeeded([rows, cols], otherPhotos = []) {
    const { scene } = this;
    this.#recovery.succeeded(scene);
    const shown = [scene.picture, scene.second];
    this.pictures.forgetOthers(...shown, ...otherPhotos);
    for (const name of shown) {
      if (name && !this.#savedPictures.includes(name)) this.pictures.save(name);
    }
    this.#savedPictures = shown;
    if (this.model.downloaded === false) this.markDownloaded(scene.model);
    const lastPatch = Math.max(scene.view.patch ?? 0, scene.inside.patch ?? 0);
    if (lastPatch >= rows * cols) {
      showError(`There is no patch ${lastPatch} in this picture.`, "link");
      this.#correct(withoutPatches(scene));
    }
  }

  /** @param {string} name */
  markDownloaded(name) {
    modelOf(this.catalogue, name).downloaded = true;
    this.catalogue = { ...this.catalogue };
    this.redraw();
  }

  /**
   * Shows the server's reason, and takes back the choice at fault.
   * @param {import("../viewer/errors.js").Refusal} refusal
   */
  refused(refusal) {
    showError(refusal.message);
    if (refusal.about === "picture") this.pictures.gallery.delete(this.scene.picture);
    this.#correct(this.#recovery.afterRefusal(this.scene, refusal.about, this.catalogue));
  }

  /**
   * Changes the scene without a new history entry, because the visitor did not make the change.
   * @param {Scene} scene
   */
  #correct(scene) {
    if (!this.recording && !same(scene, this.scene)) replaceScene(scene, this.catalogue);
    this.#set(scene);
  }

  /** @param {Scene} scene */
  #set(scene) {
    if (!haveSameGrid(this.scene, scene, this.catalogue)) dismiss(ERASURES);
    if (this.scene.model !== scene.model || this.scene.picture !== scene.picture) dismiss(SWITCHES);
    this.scene = scene;
    this.#memory.note(scene, this.catalogue);
    for (const listener of this.#listeners) listener();
  }
}
