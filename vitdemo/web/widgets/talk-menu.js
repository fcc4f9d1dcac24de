// Runs the Talk menu, in which a speaker adds, reorders, plays, saves and exports scenes. The browser stores the talk.
import { saveTalk } from "../core/browser-storage.js";
import { dismiss, report, showError, showProgress } from "../core/notices.js";
import { shownKind } from "../scene/catalogue.js";
import { same } from "../scene/values.js";
import { talkAsHtml } from "../talks/html-export.js";
import { TalkPreparation } from "../talks/precomputation.js";
import { capture, EMPTY_TALK, pinPhotos, readTalk, storageName, tidied, withPhotosRenamed } from "../talks/talk.js";
import { button, closesOutside, directionOf, download, element, setText } from "../viewer/dom.js";

/** @import { Talk } from "../talks/talk.js" */

const NOT_KEPT = "This browser refuses to store the talk, so a reload would lose it. Save it as a file, under Talk.";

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
        if (!hasRoom || this.#asFile(talk).size > bytes) {
          throw new Error(`A talk has room for ${scenes} scenes, ${photos} photos and ${bytes / 2 ** 20} MB.`);
        }
        this.#set(talk);
      })
      .catch(report);
  }

  /** @param {File} file */
  async open(file) {
    const { setup, transport, pictures } = this.store;
    if (file.size > setup.talks.bytes) throw new Error(`A talk may be ${setup.talks.bytes / 2 ** 20} MB at most.`);
    await transport.request("talk", { method: "POST", body: file }); // The server validates the file.
    const opened = await readTalk(file);
    await this.#turn;
    const isAnother = this.#talk.scenes.length > 0 && !same(opened.scenes, this.#talk.scenes);
    if (isAnother && !confirm("Replace the talk that this browser has? What you have not saved of it is lost.")) return;
    const isTaken = (/** @type {string} */ name) =>
      pictures.pinned.has(name) && this.#talk.photos[name] !== opened.photos[name];
    this.#set(withPhotosRenamed(opened, isTaken));
    this.player.play("own");
  }

  /** @param {Talk} talk */
  #begin(talk) {
    const { setup, scene } = this.store;
    this.#show(talk);
    if (!talk.scenes.length || scene.slide?.talk === "tour") return;
    if (setup.talks.hosts && !location.search) this.player.play("own");
    else if (!scene.slide) this.player.joinFromLink();
    if (setup.talks.hosts || scene.presenting) this.#preparation.prepare(talk);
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
    const shown = { explore: shownKind(this.store).family, inside: `step ${scene.inside.step}` }[scene.tab];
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
    this.player.fillTheScreen();
  }

  /** @param {Talk} talk */
  #asFile(talk) {
    return new Blob([JSON.stringify({ vitdemo_talk: this.store.setup.talks.format, ...talk })]);
  }

  #save() {
    const file = this.#asFile(this.#talk);
    if (file.size > this.store.setup.talks.bytes) {
      showError("The talk is too large to open again. Remove some photos.");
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
    (row?.lastElementChild ?? this.page.addScene).focus();
  }

  #draw() {
    const { scenes } = this.#talk;
    const rows = scenes.map((scene, place) => {
      const number = place + 1;
      const title = element("input", {
        type: "text",
        value: scene.title,
        dir: directionOf(scene.title),
        maxlength: this.store.setup.talks.letters,
        "aria-label": `Title of scene ${number}`,
      });
      title.oninput = () => {
        scene.title = title.value;
        title.dir = directionOf(title.value);
      };
      title.onchange = () => this.#keep();
      return element(
        "li",
        { class: "row" },
        button(`▶ ${number}`, () => this.#play(place), { "aria-label": `Play from scene ${number}` }),
        title,
        button("↑", () => this.#move(place, -1), { "aria-label": `Move scene ${number} up`, disabled: place === 0 }),
        button("↓", () => this.#move(place, 1), {
          "aria-label": `Move scene ${number} down`,
          disabled: number === scenes.length,
        }),
        button("✕", () => this.#remove(place), { "aria-label": `Remove scene ${number}` }),
      );
    });
    this.page.scenes.replaceChildren(...rows);
    for (const name of ["playTalk", "saveTalk", "exportTalk"]) this.page[name].disabled = !scenes.length;
    setText(this.page.talkTitle, scenes.length ? `Talk (${scenes.length})` : "Talk");
    this.#drawStatus();
  }

  #drawStatus() {
    const count = this.#talk.scenes.length;
    const progress = `Computed ahead: ${this.#preparation.countReady(this.#talk)} of ${count} scenes.`;
    const usual = count
      ? progress
      : "Add scenes from any tab, here or with the key T. Your own photos are saved with them.";
    setText(this.page.talkStatus, this.#isOnlyInMemory ? `${usual} ${NOT_KEPT}` : usual);
    this.page.talkStatus.classList.toggle("note", this.#isOnlyInMemory);
  }
}
