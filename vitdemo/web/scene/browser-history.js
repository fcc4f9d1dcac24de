// Keeps the scene in the address bar and in the browser's history, so that links, a reload, Back and Forward bring it
// back.
import { fromQuery, KEYS, toQuery } from "./address.js";
import { same } from "./values.js";

/** @import { Catalogue } from "./catalogue.js" */
/** @import { Scene } from "./scene.js" */

const PAUSE = 350; // Two writes are this many milliseconds apart, because Safari allows only 100 in half a minute.

/** @type {(() => void) | null} */
let waitingWrite = null;
let timer = 0;

/**
 * Returns whether a change deserves its own history entry. Changes of layer, pointing and sliders do not.
 * @param {Scene} before @param {Scene} scene
 */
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
      each.inside.substep,
      each.inside.aside,
    ],
    [each.compare.kind, each.compare.setups, each.train.run, each.slide?.talk, each.slide?.place, each.slide?.query],
  ]);
  return !same(first, second);
}

/**
 * Returns the current entry's query. An entry that the page wrote also names the visitor's photo, unlike its address.
 */
export function presentQuery() {
  return new URLSearchParams(history.state?.vitdemo?.query ?? location.search);
}

/** Returns the current entry's scene, and the problems in reading it. @param {Catalogue} catalogue */
export function presentScene(catalogue) {
  waitingWrite = null;
  const saved = history.state?.vitdemo;
  const { scene, problems } = fromQuery(presentQuery(), catalogue, Boolean(saved));
  const earlier_edits = problems.length ? [] : (saved?.earlier_edits ?? []);
  const phrases = scene.phrases ?? saved?.phrases ?? null; // No query holds phrases that are off the screen.
  return { scene: { ...scene, earlier_edits, phrases, slide: saved?.slide ?? null }, problems };
}

/** Adds a history entry. @param {Scene} scene @param {Catalogue} catalogue */
export function pushScene(scene, catalogue) {
  waitingWrite?.();
  write("pushState", scene, catalogue);
}

/**
 * Changes the current entry at once, or after a pause if it has just been changed.
 * @param {Scene} scene @param {Catalogue} catalogue
 */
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
  for (const key of KEYS) url.searchParams.delete(key); // Any other keys belong to the host's page.
  const query = toQuery(scene, catalogue);
  for (const [key, value] of query) url.searchParams.set(key, value);
  url.search = url.search.replaceAll("%2C", ",");
  const { earlier_edits, phrases, slide } = scene;
  const vitdemo = { query: String(toQuery(scene, catalogue, true)), earlier_edits, phrases, slide };
  try {
    history[how]({ ...history.state, vitdemo }, "", url);
  } catch {
    waitingWrite = () => write("replaceState", scene, catalogue); // Safari throws after too many changes.
  }
  // A Space is a frame, and the page around it shows this query in its address. It gets only the scene's own keys,
  // since the frame's address also holds the token that opens a private Space.
  const queryString = `?${query}`.replaceAll("%2C", ",");
  if (parent !== window) parent.postMessage({ queryString }, "https://huggingface.co");
}
