// Runs the Talk menu, in which a speaker adds, reorders, plays, saves and exports scenes. The browser stores the talk.
import { saveTalk } from "../core/browser-storage.js";
import { dismiss, report, showError, showProgress } from "../core/notices.js";
import { shownKind } from "../scene/catalogue.js";
import { stepNumber } from "../scene/scene.js";
import { same } from "../scene/values.js";
import { talkAsHtml } from "../talks/html-export.js";
import { TalkPreparation } from "../talks/precomputation.js";
import {
  capture,
  EMPTY_TALK,
  pinPhotos,
  readTalk,
  storageName,
  talkFile,
  tidied,
  withPhotosRenamed,
} from "../talks/talk.js";
import { closesOutside, download, setText } from "../viewer/dom.js";
import { sceneEditor } from "./talk-scene-editor.js";

/** @import { Talk } from "../talks/talk.js" */

const NOT_KEPT =
  "This browser refuses to store the talk, so a reload would lose it. Save it as a file from the Talk menu.";

export class TalkMenu {
  #talk = EMPTY_TALK;
  /** @type {Promise<unknown>} Scenes are added in the order of the clicks. */
  #turn;
  /** Whether the talk has changes that are neither in the browser's storage nor in a file. */
  #isOnlyInMemory = false;
  #otherTabs;
  #original;
  #preparation;

  /**
   * @param {import("../talks/rehearsal.js").Original} original
   * @param {import("./talk-player.js").TalkPlayer} player
   * @param {Record<string, any>} page
   * @param {Promise<Talk>} kept The talk to begin with.
   */
  constructor(original, player, page, kept) {
    this.store = original.store;
    this.player = player;
    this.page = page;
    this.#original = original;
    this.#preparation = new TalkPreparation(original);
    this.#preparation.onProgress = () => this.#drawStatus();
    this.#otherTabs = new BroadcastChannel(storageName(this.store));
    this.#otherTabs.onmessage = ({ data }) => this.#show(data);
    player.onPlay = (talk) => this.#preparation.prepare(talk);
    page.addScene.onclick = () => this.add();
    page.playTalk.onclick = () => this.#play(0);
    page.saveTalk.onclick = () => this.#save();
    page.exportTalk.onclick = () => this.#export();
    page.openTalk.onclick = () => page.talkFile.click();
    page.talkFile.onchange = () => {
      if (page.talkFile.files.length) this.open(page.talkFile.files[0]).catch(report);
      page.talkFile.value = "";
    };
    addEventListener("beforeunload", (event) => {
      if (this.#isOnlyInMemory) event.preventDefault(); // The browser then asks before it leaves.
    });
    closesOutside(page.talk);
    this.#turn = kept.then((talk) => this.#begin(talk)).catch(report);
    this.#draw();
  }

  /** Adds the scene on screen. */
  add() {
    const { store } = this;
    const { scenes, photos, bytes } = store.setup.talks;
    const title = this.#titleFor();
    const { scene } = store;
    this.#turn = this.#turn
      .then(async () => {
        const { query, ...allPhotos } = await capture(store, scene, this.#talk);
        const talk = { scenes: [...this.#talk.scenes, { title, query }], ...allPhotos };
        const hasRoom = talk.scenes.length <= scenes && Object.keys(talk.photos).length <= photos;
        if (!hasRoom || talkFile(talk).size > bytes) {
          throw new Error(`A talk can have at most ${scenes} scenes, ${photos} photos and ${bytes / 2 ** 20} MB.`);
        }
        this.#set(talk);
      })
      .catch(report);
  }

  /** @param {File} file */
  async open(file) {
    const { setup, transport, pictures } = this.store;
    if (file.size > setup.talks.bytes)
      throw new Error(`A talk’s file can be at most ${setup.talks.bytes / 2 ** 20} MB.`);
    await transport.request("talk", { method: "POST", body: file }); // The server validates the file.
    const opened = await readTalk(file);
    await this.#turn;
    const isAnother = this.#talk.scenes.length > 0 && !same(opened.scenes, this.#talk.scenes);
    if (
      isAnother &&
      !confirm("This file will replace your current talk, and any unsaved changes will be lost. Continue?")
    )
      return;
    const isTaken = (/** @type {string} */ name) =>
      pictures.pinned.has(name) && this.#talk.photos[name] !== opened.photos[name];
    this.#set(withPhotosRenamed(opened, isTaken));
    this.player.play("own");
  }

  /** @param {Talk} talk */
  #begin(talk) {
    const { setup, scene } = this.store;
    this.#show(talk);
    if (!talk.scenes.length || (scene.slide && scene.slide.talk !== "own")) return;
    if (setup.talks.hosts && !location.search) this.player.play("own");
    else if (!scene.slide) this.player.joinFromLink();
    if (setup.talks.hosts || scene.presenting || scene.slide) this.#preparation.prepare(talk);
  }

  async #keep() {
    this.#otherTabs.postMessage(this.#talk);
    const isKept = await saveTalk(storageName(this.store), this.#talk);
    if (!isKept && !this.#isOnlyInMemory) showError(NOT_KEPT, NOT_KEPT);
    this.#isOnlyInMemory = !isKept;
    this.#drawStatus();
  }

  #titleFor() {
    const { scene, model } = this.store;
    const shown = { explore: shownKind(this.store).family, inside: `step ${stepNumber(scene.inside)}` }[scene.tab];
    return `${model.title}: ${shown ?? scene.tab}`.slice(-this.store.setup.talks.letters);
  }

  /** Takes a change that was made in this tab. @param {Talk} talk */
  #set(talk) {
    this.#show(tidied(talk));
    this.#keep();
    this.#preparation.prepare(this.#talk);
  }

  /** @param {Talk} talk */
  #show(talk) {
    this.#talk = talk;
    pinPhotos(this.store, talk);
    this.player.offer(talk);
    this.#draw();
  }

  /** @param {number} place */
  #play(place) {
    this.page.talk.open = false;
    this.player.play("own", place);
    if (this.store.scene.presenting) this.player.fillTheScreen();
  }

  #save() {
    const file = talkFile(this.#talk);
    if (file.size > this.store.setup.talks.bytes) {
      showError("The talk was not saved, because its file would be too large to open. Remove some photos.");
      return;
    }
    download(file, "my.talk");
    this.#isOnlyInMemory = false;
    this.#drawStatus();
  }

  async #export() {
    const subject = {};
    try {
      const file = await talkAsHtml(this.#original, this.#talk, (text, done) => showProgress(subject, text, done));
      download(file, "my-talk.html");
    } catch (error) {
      report(error);
    }
    dismiss(subject);
  }

  /** Moves a scene up or down, and the focus with it. @param {number} place @param {-1 | 1} step */
  #move(place, step) {
    const scenes = [...this.#talk.scenes];
    scenes.splice(place + step, 0, ...scenes.splice(place, 1));
    this.#set({ ...this.#talk, scenes });
    const [, up, down] = this.page.scenes.children[place + step].querySelectorAll("button");
    (step < 0 ? [up, down] : [down, up]).find((arrow) => !arrow.disabled).focus();
  }

  /** Removes a scene, and moves the focus to the one that takes its place. @param {number} place */
  #remove(place) {
    this.#set({ ...this.#talk, scenes: this.#talk.scenes.filter((_, other) => other !== place) });
    const row = this.page.scenes.children[place] ?? this.page.scenes.lastElementChild;
    (row?.querySelector(".remove") ?? this.page.addScene).focus();
  }

  #draw() {
    const { scenes } = this.#talk;
    const rows = scenes.map((scene, place) =>
      sceneEditor(scene, place + 1, scenes.length, this.store.setup.talks, {
        onPlay: () => this.#play(place),
        onMove: (step) => this.#move(place, step),
        onRemove: () => this.#remove(place),
        onType: () => this.player.offer(this.#talk),
        onTyped: () => this.#keep(),
      }),
    );
    this.page.scenes.replaceChildren(...rows);
    for (const name of ["playTalk", "saveTalk", "exportTalk"]) this.page[name].disabled = !scenes.length;
    setText(this.page.talkTitle, scenes.length ? `Talk (${scenes.length})` : "Talk");
    this.#drawStatus();
  }

  #drawStatus() {
    const count = this.#talk.scenes.length;
    const progress = `The app has prepared ${this.#preparation.countReady(this.#talk)} of ${count} scenes, so that they open at once.`;
    const usual = count
      ? progress
      : "A talk is a list of scenes, and a scene is what the page shows now. Add one here, or press the T key in any tab. Your own photos are saved with the talk.";
    setText(this.page.talkStatus, this.#isOnlyInMemory ? `${usual} ${NOT_KEPT}` : usual);
    this.page.talkStatus.classList.toggle("note", this.#isOnlyInMemory);
  }
}
