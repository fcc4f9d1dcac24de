// The scene: all that a visitor has chosen, as one value. Everything on screen, the address, Back and Undo
// are derived from it. A scene is never changed in place, and this module touches neither page nor server.

import { LOOKS } from "../viewer/looks.js";

/** @import { Catalogue, Model } from "./types.js" */

/**
 * As in Python's `View`.
 * @typedef {object} View
 * @property {string} kind
 * @property {number | null} layer Null is the last.
 * @property {number | null} patch The kept one.
 * @property {number | null} head Null is the mean of all.
 * @property {string} fusion
 * @property {number} discard
 * @property {number | null} target Null is the most probable class.
 * @property {number | null} against The class that a class map is set against.
 * @property {boolean} fine
 * @property {string} look
 * @property {boolean} sinks
 * @property {number} opacity
 * @property {boolean} grid_lines
 */

/** @typedef {{ shift: number[], shuffle: number | null, erased: number[], positions: boolean }} Edits */
/** @typedef {{ model: string, patch_size: number }} ModelSetup */
/** @typedef {ModelSetup & { picture: string }} GridChoice */
/** @typedef {{ talk: "own" | "tour", place: number, query: string }} Slide */

/**
 * @typedef {object} Scene
 * @property {string} tab
 * @property {string} picture An example's name, or the name of one of the visitor's own.
 * @property {string | null} second The picture beside it, in the Features view.
 * @property {boolean} live Whether the camera keeps replacing that picture.
 * @property {number} frame How often it has done so.
 * @property {string} model
 * @property {number} patch_size
 * @property {boolean} adapted Whether adapters are used, where a model has one.
 * @property {string[] | null} phrases The classes of a model that reads text. Null is those that suit the picture.
 * @property {View} view
 * @property {Edits} edits
 * @property {Edits[]} earlier_edits What Undo brings back, oldest first.
 * @property {string | null} panel Which one is open.
 * @property {boolean} presenting
 * @property {Slide | null} slide Which scene of a talk is being presented. It is in no address.
 * @property {{ setups: ModelSetup[], kind: string, depth: number, spot: [number, number] | null }} compare
 * @property {{ step: number, aside: boolean, layer: number, head: number, patch: number | null, seed: number }} inside
 * @property {{ run: string | null, moment: number | null, hidden: string[] }} train Null is the newest.
 */

/** @typedef {"view" | "edits" | "compare" | "inside" | "train"} Group */
/** @typedef {Partial<Omit<Scene, Group>> & { [Name in Group]?: Partial<Scene[Name]> }} Changes */

export const TABS = ["explore", "compare", "inside", "train"];
export const OWN_PICTURE = "own:"; // begins the name of a visitor's picture
export const HELD_OUT_PICTURE = `${OWN_PICTURE}held-out-`; // and of one that came from the visitor's run
export const MOST_SETUPS = 3; // beside the scene's own
/** @type {Edits} */
export const UNEDITED = { shift: [0, 0], shuffle: null, erased: [], positions: true };

/** @type {Group[]} */
const GROUPS = ["view", "edits", "compare", "inside", "train"];
/** @type {Record<string, (string | null)[]>} */
const PANELS = { explore: ["what-if", "test"], compare: ["what-if", "sweep"], inside: ["code"], train: [] };
const NO_CLASSES = { target: null, against: null };
const MOST_UNDOS = 100;

/** @param {Catalogue} catalogue @returns {Scene} */
export function firstScene(catalogue) {
  return {
    tab: "explore",
    picture: catalogue.examples[0],
    second: null,
    live: false,
    frame: 0,
    model: catalogue.model,
    patch_size: modelOf(catalogue, catalogue.model).patch_size,
    adapted: true,
    phrases: null,
    view: {
      kind: usualKind(modelOf(catalogue, catalogue.model)),
      layer: null,
      patch: null,
      head: null,
      fusion: "mean",
      discard: 0,
      target: null,
      against: null,
      fine: false,
      look: "heat",
      sinks: false,
      opacity: 0.6,
      grid_lines: true,
    },
    edits: UNEDITED,
    earlier_edits: [],
    panel: null,
    presenting: false,
    slide: null,
    compare: { setups: [], kind: "rollout", depth: 1, spot: null },
    inside: { step: 0, aside: false, layer: 0, head: 0, patch: null, seed: 0 },
    train: { run: null, moment: null, hidden: [] },
  };
}

/** @param {Catalogue} catalogue @param {string} name */
export const findModel = (catalogue, name) => catalogue.models.find((model) => model.name === name);

/** The default, if there is no such model. @param {Catalogue} catalogue @param {string} name */
export function modelOf(catalogue, name) {
  return /** @type {Model} */ (findModel(catalogue, name) ?? findModel(catalogue, catalogue.model));
}

/** @param {Model} model */
export const hasClasses = ({ classes, reads_text }) => classes > 0 || reads_text;

/** @param {Model} model */
export const usualKind = (model) => (hasClasses(model) ? "rollout" : "features");

/** The classes of a model that reads text. @param {Scene} scene @param {Catalogue} catalogue */
export function phrasesOf({ phrases, picture }, { example_phrases, other_phrases }) {
  return phrases ?? (Object.hasOwn(example_phrases, picture) ? example_phrases[picture] : other_phrases);
}

/** Returns whether a model on show reads text, so that the phrases are on the screen. @param {Scene} scene @param {Catalogue} catalogue */
export function showsPhrases(scene, catalogue) {
  const setups = scene.tab === "compare" ? allSetups(scene) : [scene];
  return setups.some(({ model }) => modelOf(catalogue, model).reads_text);
}

/** With tidy spaces, and each only once, as the server counts them. @param {string[]} phrases */
export function tidyPhrases(phrases) {
  const tidy = phrases.map((phrase) => phrase.trim().replace(/\s+/g, " ")).filter(Boolean);
  const keys = tidy.map((phrase) => phrase.toUpperCase().toLowerCase());
  return tidy.filter((_, place) => keys.indexOf(keys[place]) === place);
}

/** @param {Catalogue} catalogue @param {string} kind */
export const familyOf = (catalogue, kind) => catalogue.kinds.find(({ name }) => name === kind)?.family;

/** @param {Catalogue} catalogue @param {string} kind */
export const isClassMap = (catalogue, kind) => familyOf(catalogue, kind) === "class";

/** Those that need no download. @param {Catalogue} catalogue */
const readyModels = (catalogue) => catalogue.models.filter(({ downloaded }) => downloaded !== false);

/** @param {Catalogue} catalogue */
export const readyViTs = (catalogue) => readyModels(catalogue).filter(({ is_vit }) => is_vit);

/** @param {string} picture */
export const isOwn = (picture) => picture.startsWith(OWN_PICTURE);

/** @param {unknown} a @param {unknown} b */
export const same = (a, b) => JSON.stringify(a) === JSON.stringify(b);

/**
 * Returns a text that names the grid. The grid follows from the picture and the number of patches along a side.
 * @param {GridChoice} choice @param {Catalogue} catalogue
 */
export function gridKey({ picture, model, patch_size }, catalogue) {
  const found = findModel(catalogue, model);
  const sides = found?.input_size.map((side) => Math.floor(side / patch_size));
  return JSON.stringify([picture, sides, found?.has_fixed_grid]);
}

/** Whether a patch's number means the same in both. @param {GridChoice} a @param {GridChoice} b @param {Catalogue} catalogue */
export function haveSameGrid(a, b, catalogue) {
  return Boolean(findModel(catalogue, a.model)) && gridKey(a, catalogue) === gridKey(b, catalogue);
}

/** @param {string} a @param {string} b @param {Catalogue} catalogue */
export function haveSameClasses(a, b, catalogue) {
  return findModel(catalogue, a)?.class_set === findModel(catalogue, b)?.class_set;
}

/**
 * The one way to a new scene. What belonged to the old picture, grid or model is let go, and the rest is kept.
 * @param {Scene} scene @param {Changes} changes @param {Catalogue} catalogue @returns {Scene}
 */
export function change(scene, changes, catalogue) {
  const wanted = merged(scene, changes);
  const model = modelOf(catalogue, findModel(catalogue, wanted.model)?.is_vit ? wanted.model : catalogue.model);
  const picture = isOwn(wanted.picture) || catalogue.examples.includes(wanted.picture) ? wanted.picture : scene.picture;
  const choice = { picture, model: model.name, patch_size: patchSizeFor(model, scene, changes, catalogue) };

  let kept = scene;
  if (picture !== scene.picture) {
    kept = merged(kept, { live: false, frame: 0, edits: UNEDITED, view: NO_CLASSES, compare: { spot: null } });
  }
  if (!haveSameGrid(scene, choice, catalogue)) kept = withoutPatches(kept);
  if (!haveSameClasses(scene.model, model.name, catalogue)) kept = merged(kept, { view: NO_CLASSES });
  if (model.name !== scene.model && !hasClasses(model)) kept = merged(kept, { view: { kind: "features" } });
  if (model.reads_text && changes.phrases !== undefined) kept = withSamePhrasesChosen(kept, wanted, catalogue);
  if (wanted.inside.step !== scene.inside.step) kept = merged(kept, { inside: { aside: false } });
  if (wanted.tab !== scene.tab) kept = merged(kept, { panel: null });
  return withinBounds(merged(merged(kept, changes), choice), catalogue);
}

/** A chosen class is a place in the list of phrases. @param {Scene} scene @param {Scene} next @param {Catalogue} catalogue */
function withSamePhrasesChosen(scene, next, catalogue) {
  const [before, after] = [scene, next].map((each) => phrasesOf(each, catalogue));
  const moved = (/** @type {number | null} */ place) => (place === null ? null : index(after.indexOf(before[place])));
  return merged(scene, { view: { target: moved(scene.view.target), against: moved(scene.view.against) } });
}

/** With nothing that names a patch. @param {Scene} scene */
export function withoutPatches(scene) {
  return merged(scene, { view: { patch: null }, inside: { patch: null }, edits: { erased: [] }, earlier_edits: [] });
}

/**
 * The changes that make an edit, and let Undo take it back.
 * @param {Scene} scene @param {Partial<Edits>} edits @param {boolean} continuesStroke @returns {Changes}
 */
export function editing(scene, edits, continuesStroke = false) {
  if (continuesStroke || same({ ...scene.edits, ...edits }, scene.edits)) return { edits };
  return { edits, earlier_edits: [...scene.earlier_edits, scene.edits].slice(-MOST_UNDOS) };
}

/** @param {Scene} scene @returns {Changes} */
export function undoing({ edits, earlier_edits }) {
  return { edits: earlier_edits.at(-1) ?? edits, earlier_edits: earlier_edits.slice(0, -1) };
}

/**
 * A set-up for Compare that is not on show yet, and starts no download.
 * @param {ModelSetup[]} shown The scene's own comes first. @param {Catalogue} catalogue
 */
export function suggestSetup(shown, catalogue) {
  const { model } = shown[0];
  const sizes = [...modelOf(catalogue, model).patch_sizes].sort((a, b) => Math.abs(a - 32) - Math.abs(b - 32));
  const otherSizes = sizes.map((size) => ({ model, patch_size: size }));
  const ready = readyModels(catalogue);
  const cnnsFirst = [...ready.filter(({ is_vit }) => !is_vit), ...ready];
  const otherModels = cnnsFirst.map(({ name, patch_size }) => ({ model: name, patch_size }));
  const supervised = hasClasses(modelOf(catalogue, model))
    ? []
    : otherModels.filter((idea) => idea.model === catalogue.model);
  const ideas = [...supervised, otherSizes[0], ...otherModels, ...otherSizes];
  return ideas.find((idea) => !shown.some((setup) => same(setup, idea))) ?? ideas[0];
}

/** Compare's set-ups, the scene's own first. @param {Scene} scene @returns {ModelSetup[]} */
export const allSetups = ({ model, patch_size, compare }) => [{ model, patch_size }, ...compare.setups];

/** Reads a path such as "view.layer". @param {Scene | Changes} scene @param {string} path @returns {any} */
export const valueAt = (scene, path) => path.split(".").reduce((/** @type {any} */ part, name) => part?.[name], scene);

/** Returns the changes that set one path. @param {string} path @param {unknown} value @returns {Changes} */
export function withValueAt(path, value) {
  const [group, name] = path.split(".");
  return { [group]: name ? { [name]: value } : value };
}

/** Applies changes without any of the rules in `change`. @param {Scene} scene @param {Changes} changes @returns {Scene} */
export function merged(scene, changes) {
  const groups = GROUPS.map((name) => [name, changes[name] ? { ...scene[name], ...changes[name] } : scene[name]]);
  return { ...scene, ...changes, ...Object.fromEntries(groups) };
}

/**
 * A size that the visitor chose goes along to another model. The size that a model was trained at does not.
 * @param {Model} model @param {Scene} scene @param {Changes} changes @param {Catalogue} catalogue
 */
function patchSizeFor(model, scene, changes, catalogue) {
  const old = findModel(catalogue, scene.model);
  const wasChosen = old && scene.patch_size !== old.patch_size;
  const size = changes.patch_size ?? (wasChosen ? scene.patch_size : model.patch_size);
  return model.patch_sizes.includes(size) ? size : model.patch_size;
}

/** Every value that this model, or any model, cannot take is replaced by its default. @param {Scene} scene @param {Catalogue} catalogue */
function withinBounds(scene, catalogue) {
  const model = modelOf(catalogue, scene.model);
  const { depth, heads } = model;
  const { count, letters } = catalogue.phrase_limits;
  const typed = tidyPhrases(scene.phrases ?? []);
  const phrases = typed.length && typed.length <= count && typed.every((each) => each.length <= letters) ? typed : null;
  const classes = model.reads_text ? phrasesOf({ ...scene, phrases }, catalogue).length : model.classes;
  const isOnOffer = scene.second !== null && (isOwn(scene.second) || catalogue.examples.includes(scene.second));
  const { view, edits, compare, inside, train } = scene;
  const usual = firstScene(catalogue);
  const tab = TABS.includes(scene.tab) ? scene.tab : usual.tab;
  const family = familyOf(catalogue, view.kind);
  const hasPanel = PANELS[tab].includes(scene.panel) && (scene.panel !== "test" || (classes && family !== "features"));
  return withSetups(
    merged(scene, {
      tab,
      phrases,
      second: isOnOffer ? scene.second : null,
      live: scene.live && tab === "explore",
      panel: hasPanel ? scene.panel : null,
      slide: scene.presenting ? scene.slide : null,
      view: {
        kind: family && (classes || family !== "class") ? view.kind : usualKind(model),
        layer: index(view.layer, depth),
        patch: index(view.patch),
        head: index(view.head, heads),
        target: index(view.target, classes),
        against:
          index(view.target, classes) === null || view.against === view.target ? null : index(view.against, classes),
        look: LOOKS.some(({ look }) => look === view.look) ? view.look : usual.view.look,
        fusion: ["mean", "max", "min"].includes(view.fusion) ? view.fusion : usual.view.fusion,
        discard: view.discard >= 0 && view.discard < 1 ? view.discard : usual.view.discard,
        opacity: isShare(view.opacity) ? view.opacity : usual.view.opacity,
      },
      edits: {
        shift: edits.shift.length === 2 && edits.shift.every(isShift) ? edits.shift : UNEDITED.shift,
        shuffle: index(edits.shuffle),
        erased: edits.erased.filter((patch) => index(patch) !== null),
      },
      compare: {
        kind: compare.kind === "features" || (compare.kind === "class" && classes) ? compare.kind : "rollout",
        depth: isShare(compare.depth) ? compare.depth : usual.compare.depth,
        spot: compare.spot?.length === 2 && compare.spot.every(isShare) ? compare.spot : null,
      },
      inside: {
        step: index(inside.step, catalogue.steps.length) ?? 0,
        aside: inside.aside && Boolean(catalogue.steps[inside.step]?.aside),
        layer: index(inside.layer, depth) ?? 0,
        head: index(inside.head, heads) ?? 0,
        patch: index(inside.patch),
        seed: index(inside.seed) ?? 0,
      },
      train: { moment: index(train.moment) },
    }),
    catalogue,
  );
}

/** Compare opens on two set-ups, and on three if the CNN is downloaded. @param {Scene} scene @param {Catalogue} catalogue */
function withSetups(scene, catalogue) {
  const isOnOffer = (/** @type {ModelSetup} */ setup) =>
    findModel(catalogue, setup.model)?.patch_sizes.includes(setup.patch_size);
  const setups = scene.compare.setups.filter(isOnOffer).slice(0, MOST_SETUPS);
  if (scene.tab === "compare" && !setups.length) {
    const [own] = allSetups(scene);
    setups.push(suggestSetup([own], catalogue));
    const hasCnn = readyModels(catalogue).some(({ is_vit }) => !is_vit);
    if (hasCnn) setups.push(suggestSetup([own, ...setups], catalogue));
  }
  return merged(scene, { compare: { setups } });
}

/** The value if it is one of the first `count` whole numbers, and otherwise null. @param {number | null} value */
function index(value, count = 2 ** 31) {
  return value !== null && Number.isInteger(value) && value >= 0 && value < count ? value : null;
}

/** @param {number} value */
const isShare = (value) => value >= 0 && value <= 1;

/** @param {number} pixels */
const isShift = (pixels) => Number.isInteger(pixels) && Math.abs(pixels) <= 1e6;
