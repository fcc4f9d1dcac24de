// Runs the presenter view, and the bar that steps through a talk. The place in the talk is part of the scene, so Back,
// Forward and a reload bring back each scene with its own title. An exercise is played on the ordinary page.
import { dismiss, report, showError } from "../core/notices.js";
import { same } from "../scene/values.js";
import { isExercise, sceneOf } from "../talks/talk.js";
import { directionOf } from "../viewer/bidi.js";
import { setAttribute, setText } from "../viewer/dom.js";
import { ExercisePanel } from "./exercise-panel.js";

/** @import { Slide } from "../scene/scene.js" */
/** @import { Talk } from "../talks/talk.js" */

/** @typedef {Exclude<Slide["talk"], "own">} BuiltIn */

/** @type {Record<string, number>} */
const PAGE_KEYS = { PageDown: 1, PageUp: -1 };
/** @type {Record<string, number>} */
const CLICKER = { ...PAGE_KEYS, ArrowRight: 1, ArrowLeft: -1 };

export class TalkPlayer {
  /**
   * It is called when a talk starts or resumes, so that its scenes can be computed ahead.
   * @type {(talk: Talk) => void}
   */
  onPlay = () => {};
  /** @type {Partial<Record<Slide["talk"], Talk>>} */
  #talks = {};
  /** @type {Partial<Record<BuiltIn, Promise<unknown>>>} */
  #arrivals = {};
  #wasOnStage = false;
  #exercise;

  /** @param {import("../scene/store.js").Store} store @param {HTMLElement} root @param {Record<string, any>} page */
  constructor(store, root, page) {
    this.store = store;
    this.root = root;
    this.page = page;
    page.present.onclick = () => this.#present(true);
    this.#exercise = new ExercisePanel(page, () => this.#toggleAnswer());
    page.leave.onclick = () => store.go({ presenting: false, slide: null });
    page.startAgain.onclick = () => this.#step(0);
    page.previous.onclick = () => this.#step(-1);
    page.following.onclick = () => this.#step(1);
    page.leave.hidden = Boolean(store.recording);
    document.addEventListener("fullscreenchange", () => {
      if (!document.fullscreenElement && !this.#playing) this.#present(false);
    });
    store.subscribe(() => {
      const name = store.scene.slide?.talk;
      if (name && name !== "own") this.#fetch(name); // A reload has lost the talk.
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
    this.#prepare(name);
    this.#exercise.focus();
  }

  /** Plays the speaker's talk from the scene on screen, if a link has led to one of its scenes. */
  joinFromLink() {
    const { store } = this;
    const place = this.#talks.own?.scenes.findIndex(({ query }) => same(sceneOf(store, query).scene, store.scene));
    if (place !== undefined && place >= 0) this.play("own", place);
  }

  /** @param {BuiltIn} name */
  async playBuiltIn(name) {
    await this.#fetch(name);
    this.play(name);
  }

  /** Steps through the talk for a clicker's keys, and returns whether it used the key. @param {KeyboardEvent} event */
  clickerKey({ key, shiftKey }) {
    const steps = this.store.scene.presenting ? CLICKER : PAGE_KEYS; // In an exercise, the tab needs the arrows.
    if (!this.#playing || shiftKey || !Object.hasOwn(steps, key)) return false;
    this.#step(steps[key]);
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

  /** @param {BuiltIn} name */
  #fetch(name) {
    this.#arrivals[name] ??= this.store.transport.json(`talks?name=${name}`).then(
      (talk) => {
        this.#talks[name] = { photos: {}, ...talk };
        this.#draw();
        if (this.#playing?.name === name) this.#prepare(name);
      },
      (error) => {
        delete this.#arrivals[name];
        report(error);
      },
    );
    return this.#arrivals[name];
  }

  /**
   * A talk of nothing but exercises is not computed ahead. A whole class would download all its scenes at one moment.
   * @param {Slide["talk"]} name
   */
  #prepare(name) {
    const talk = this.#talks[name];
    if (talk && !talk.scenes.every(isExercise)) this.onPlay(talk);
  }

  #toggleAnswer() {
    const { slide } = this.store.scene;
    if (slide) this.store.go({ slide: { ...slide, answer: slide.answer === "shown" ? "hidden" : "shown" } });
  }

  /** @param {boolean} presenting */
  #present(presenting) {
    this.store.go({ presenting });
    if (presenting) this.fillTheScreen();
  }

  /** Moves through the talk. A step of 0 brings back the present scene as it was saved. @param {number} step */
  #step(step) {
    const playing = this.#playing;
    // A clicker that goes past the end must not undo what a student has tried.
    if (playing?.scenes[playing.place + step]) this.#show(playing.name, playing.scenes, playing.place + step);
  }

  /** @param {Slide["talk"]} name @param {Talk["scenes"]} scenes @param {number} place */
  #show(name, scenes, place) {
    const { query } = scenes[place];
    const { scene, problems } = sceneOf(this.store, query);
    const before = this.#playing;
    const staysShown = before?.name === name && before.place === place && this.store.scene.slide?.answer === "shown";
    /** @type {Slide} */
    const slide = { talk: name, place, query };
    if (isExercise(scenes[place])) slide.answer = staysShown ? "shown" : "hidden";
    this.store.open({ ...scene, presenting: !slide.answer, slide });
    if (slide.answer) this.page.bar.scrollIntoView({ block: "nearest" });
    if (problems.length) showError(problems.join(" "), "talk");
    else dismiss("talk");
  }

  #draw() {
    const { presenting, slide } = this.store.scene;
    const { page } = this;
    const playing = this.#playing;
    const isOnStage = presenting || Boolean(playing);
    if (this.#wasOnStage && !isOnStage && document.fullscreenElement) document.exitFullscreen();
    this.#wasOnStage = isOnStage;
    this.root.classList.toggle("on-stage-now", presenting);
    this.root.classList.toggle("talking", presenting && Boolean(playing));
    this.root.classList.toggle("exercise", !presenting && Boolean(playing));
    page.bar.hidden = !isOnStage;
    const shown = playing?.scenes[playing.place];
    this.#exercise.show(shown && isExercise(shown) ? shown : null, slide?.answer === "shown");
    if (!playing) return;
    const { scenes, place } = playing;
    setText(page.sceneTitle, scenes[place].title);
    setAttribute(page.sceneTitle, "dir", directionOf(scenes[place].title));
    setText(page.sceneNumber, `${place + 1} / ${scenes.length}`);
    page.previous.disabled = place === 0;
    page.following.disabled = place === scenes.length - 1;
  }
}
