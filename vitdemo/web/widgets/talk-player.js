// Runs the presenter view, and the bar that steps through a talk. The place in the talk is part of the scene, so Back,
// Forward and a reload bring back each scene with its own title.
import { dismiss, report, showError } from "../core/notices.js";
import { same } from "../scene/values.js";
import { sceneOf } from "../talks/talk.js";
import { clamp, directionOf, setAttribute, setText } from "../viewer/dom.js";

/** @import { Slide } from "../scene/scene.js" */
/** @import { Talk } from "../talks/talk.js" */

/** @type {Record<string, number>} */
const CLICKER = { PageDown: 1, ArrowRight: 1, PageUp: -1, ArrowLeft: -1 };

export class TalkPlayer {
  /**
   * It is called when a talk starts or resumes, so that its scenes can be computed ahead.
   * @type {(talk: Talk) => void}
   */
  onPlay = () => {};
  /** @type {Partial<Record<Slide["talk"], Talk>>} */
  #talks = {};
  /** @type {Promise<unknown> | null} */
  #tourArrival = null;
  #wasPresenting = false;

  /** @param {import("../scene/store.js").Store} store @param {HTMLElement} root @param {Record<string, any>} page */
  constructor(store, root, page) {
    this.store = store;
    this.root = root;
    this.page = page;
    page.present.onclick = () => this.#present(true);
    page.leave.onclick = () => this.#present(false);
    page.previous.onclick = () => this.#step(-1);
    page.following.onclick = () => this.#step(1);
    page.leave.hidden = Boolean(store.recording);
    document.addEventListener("fullscreenchange", () => {
      if (!document.fullscreenElement && !this.#playing) this.#present(false);
    });
    store.subscribe(() => {
      if (store.scene.slide?.talk === "tour") this.#fetchTour(); // A reload has lost the tour.
      this.#draw();
    });
  }

  /** The talk on screen and the place in it, or null. The speaker may have moved or removed the scene since. */
  get #playing() {
    const { slide } = this.store.scene;
    const scenes = slide && this.#talks[slide.talk]?.scenes;
    if (!slide || !scenes) return null;
    const isInPlace = scenes[slide.place]?.query === slide.query;
    const place = isInPlace ? slide.place : scenes.findIndex(({ query }) => query === slide.query);
    return place < 0 ? null : { name: slide.talk, scenes, place };
  }

  /** Sets the speaker's own talk. @param {Talk} talk */
  offer(talk) {
    this.#talks.own = talk;
    this.#draw();
  }

  /** @param {Slide["talk"]} name */
  play(name, place = 0) {
    const talk = this.#talks[name];
    if (!talk) return;
    this.#show(name, talk.scenes, place);
    this.onPlay(talk);
  }

  /** Plays the speaker's talk from the scene on screen, if a link has led to one of its scenes. */
  joinFromLink() {
    const { store } = this;
    const place = this.#talks.own?.scenes.findIndex(({ query }) => same(sceneOf(store, query).scene, store.scene));
    if (place !== undefined && place >= 0) this.play("own", place);
  }

  async playTour() {
    await this.#fetchTour();
    this.play("tour");
  }

  /** Steps through the talk for a clicker's keys, and returns whether it used the key. @param {KeyboardEvent} event */
  clickerKey({ key, shiftKey }) {
    if (!this.#playing || shiftKey || !Object.hasOwn(CLICKER, key)) return false;
    this.#step(CLICKER[key]);
    return true;
  }

  /** Handles the keys that the tab has not used, and returns whether it used this one. @param {KeyboardEvent} event */
  key({ key }) {
    const { presenting } = this.store.scene;
    const toggles = !this.store.recording && (key.toLowerCase() === "p" || (key === "Escape" && presenting));
    if (toggles) this.#present(!presenting);
    return toggles;
  }

  /** Asks for full screen. If the browser refuses, the presenter view fills the window. */
  fillTheScreen() {
    document.documentElement.requestFullscreen?.().catch(() => {});
  }

  #fetchTour() {
    this.#tourArrival ??= this.store.transport.json("talks?tour").then(
      (tour) => {
        this.#talks.tour = { photos: {}, ...tour };
        this.#draw();
        if (this.#playing?.name === "tour") this.onPlay(this.#talks.tour);
      },
      (error) => {
        this.#tourArrival = null;
        report(error);
      },
    );
    return this.#tourArrival;
  }

  /** @param {boolean} presenting */
  #present(presenting) {
    this.store.go({ presenting });
    if (presenting) this.fillTheScreen();
  }

  /** @param {number} step */
  #step(step) {
    const playing = this.#playing;
    if (playing) this.#show(playing.name, playing.scenes, playing.place + step);
  }

  /** @param {Slide["talk"]} name @param {Talk["scenes"]} scenes @param {number} wanted */
  #show(name, scenes, wanted) {
    const place = clamp(wanted, 0, scenes.length - 1);
    const { query } = scenes[place];
    const { scene, problems } = sceneOf(this.store, query);
    this.store.open({ ...scene, slide: { talk: name, place, query } });
    if (problems.length) showError(problems.join(" "), "talk");
    else dismiss("talk");
  }

  #draw() {
    const { presenting } = this.store.scene;
    const { page } = this;
    const playing = this.#playing;
    if (this.#wasPresenting && !presenting && document.fullscreenElement) document.exitFullscreen();
    this.#wasPresenting = presenting;
    this.root.classList.toggle("on-stage-now", presenting);
    this.root.classList.toggle("talking", Boolean(playing));
    page.bar.hidden = !presenting;
    if (!playing) return;
    const { scenes, place } = playing;
    setText(page.sceneTitle, scenes[place].title);
    setAttribute(page.sceneTitle, "dir", directionOf(scenes[place].title));
    setText(page.sceneNumber, `${place + 1} / ${scenes.length}`);
    page.previous.disabled = place === 0;
    page.following.disabled = place === scenes.length - 1;
  }
}
