// Keeps the scene in the address bar and in the browser's history, so that links, a reload, Back and Forward bring it back.
import { fromQuery, KEYS, toQuery } from "./address.js";
import { same } from "./values.js";

/** @import { Catalogue } from "../core/types.js" */
/** @import { Scene } from "./scene.js" */

const PAUSE = 350; // milliseconds between two replacements. Safari allows 100 in half a minute.

/** @type {(() => void) | null} */
let waitingWrite = null;
let timer = 0;

/** Whether Back should return to `before`. Moving through layers, pointing and sliders make no step. @param {Scene} before @param {Scene} scene */
export function isNewStep(before, scene) {
  const [first, second] = [before, scene].map((each) => [
    [
      each.tab,
      each.picture,
      each.second,
      each.model,
      each.patch_size,
      each.adapted,
      each.presenting,
      each.panel === "sweep",
    ],
    [
      each.view.kind,
      each.view.target,
      each.view.against,
      each.earlier_edits.length,
      each.inside.step,
      each.inside.aside,
    ],
    [each.compare.kind, each.compare.setups, each.train.run, each.slide],
  ]);
  return !same(first, second);
}

/** The query of the present entry. An entry of our own knows more than its address: the visitor's photo. */
export function presentQuery() {
  return new URLSearchParams(history.state?.vitdemo?.query ?? location.search);
}

/** @param {Catalogue} catalogue */
export function presentScene(catalogue) {
  waitingWrite = null;
  const saved = history.state?.vitdemo;
  const { scene, problems } = fromQuery(presentQuery(), catalogue, Boolean(saved));
  const earlier_edits = problems.length ? [] : (saved?.earlier_edits ?? []);
  const phrases = scene.phrases ?? saved?.phrases ?? null; // no query has those that are off the screen
  return { scene: { ...scene, earlier_edits, phrases, slide: saved?.slide ?? null }, problems };
}

/** Make a new entry. @param {Scene} scene @param {Catalogue} catalogue */
export function pushScene(scene, catalogue) {
  waitingWrite?.();
  write("pushState", scene, catalogue);
}

/** Change the present entry: at once, unless it has just been changed. @param {Scene} scene @param {Catalogue} catalogue */
export function replaceScene(scene, catalogue) {
  waitingWrite = () => write("replaceState", scene, catalogue);
  if (!timer) waitingWrite();
}

/** @param {"pushState" | "replaceState"} how @param {Scene} scene @param {Catalogue} catalogue */
function write(how, scene, catalogue) {
  waitingWrite = null;
  clearTimeout(timer);
  timer = window.setTimeout(() => {
    timer = 0;
    waitingWrite?.();
  }, PAUSE);

  const url = new URL(location.href);
  for (const key of KEYS) url.searchParams.delete(key); // any others are the host's
  const query = toQuery(scene, catalogue);
  for (const [key, value] of query) url.searchParams.set(key, value);
  url.search = url.search.replaceAll("%2C", ",");
  const { earlier_edits, phrases, slide } = scene;
  const vitdemo = { query: String(toQuery(scene, catalogue, true)), earlier_edits, phrases, slide };
  try {
    history[how]({ ...history.state, vitdemo }, "", url);
  } catch {
    waitingWrite = () => write("replaceState", scene, catalogue); // too many changes for Safari, as from a held key
  }
  // A Space is a frame, and the page around it shows this query in its address. It gets only the scene's own keys,
  // since the frame's address also holds the token that opens a private Space.
  const queryString = `?${query}`.replaceAll("%2C", ",");
  if (parent !== window) parent.postMessage({ queryString }, "https://huggingface.co");
}
