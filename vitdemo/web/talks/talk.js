// Defines a talk, which is a list of scenes with their texts and the speaker's own photos, and reads and edits one.
import { savedTalk } from "../core/browser-storage.js";
import { newName } from "../pictures/pictures.js";
import { fromQuery, toQuery } from "../scene/address.js";
import { shownKind } from "../scene/catalogue.js";
import { EDITS } from "../scene/edits.js";
import { isOwn, OWN_PICTURE } from "../scene/scene.js";
import { bytes } from "../viewer/dom.js";
import { retry } from "../viewer/retry.js";

/** @import { Scene } from "../scene/scene.js" */
/** @import { Store } from "../scene/store.js" */
/** @import { Talk as TalkFile, TalkPhoto, TalkScene } from "../wire.js" */

/**
 * The page shows `photos`, which are JPEGs in base 64, and uploads `exact_photos`, which are PNGs that older talks
 * lack.
 * @typedef {Required<Pick<TalkFile, "photos">> & Pick<TalkFile, "exact_photos"> & { scenes: TalkScene[] }} Talk
 */

/** @type {Talk} */
export const EMPTY_TALK = { scenes: [], photos: {}, exact_photos: {} };

/** Returns whether a scene of a talk asks a question. @param {TalkScene} scene */
export const isExercise = ({ question }) => Boolean(question?.trim());

/** Returns whether a scene of a talk switches a head, a layer or a neuron off. @param {TalkScene} scene */
const switchesPartsOff = ({ query }) =>
  Object.values(EDITS).some(({ part, key = "" }) => part && new URLSearchParams(query).has(key));

/**
 * Returns a talk's file, in the oldest format that holds all of it. An older release would drop questions, answers and
 * switches without a word, so those need formats 2 and 3, which such a release refuses.
 * @param {Talk} talk
 */
export function talkFile(talk) {
  let format = talk.scenes.some(({ question, answer }) => question || answer) ? 2 : 1;
  if (talk.scenes.some(switchesPartsOff)) format = 3;
  return new Blob([JSON.stringify({ vitdemo_talk: format, ...talk }, null, 1)]);
}

/** @param {Blob} blob @returns {Promise<string>} */
export function base64Of(blob) {
  return new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () => resolve(String(reader.result).split(",")[1]);
    reader.onerror = () => reject(reader.error);
    reader.readAsDataURL(blob);
  });
}

/**
 * Reads a talk's file. An editor may have saved it as UTF-16, which its first byte shows.
 * @param {Blob} file @returns {Promise<Talk>}
 */
export async function readTalk(file) {
  const content = new Uint8Array(await file.arrayBuffer());
  const encoding = { 255: "utf-16le", 254: "utf-16be" }[content[0]] ?? "utf-8";
  const { scenes, photos = {}, exact_photos = {} } = JSON.parse(new TextDecoder(encoding).decode(content));
  return { scenes, photos, exact_photos };
}

/**
 * Returns the key under which the browser stores its talk. Changes to a host's talk have their own key.
 * @param {Store} store
 */
export const storageName = ({ setup }) => `talk${setup.talks.hosts ?? ""}`;

/** Returns the talk that this browser has kept, or else the host's, and pins its photos. @param {Store} store */
export async function keptTalk(store) {
  /** @type {Talk} */
  const talk =
    (await savedTalk(storageName(store))) ??
    (store.setup.talks.hosts ? { photos: {}, ...(await store.transport.json("talks")) } : EMPTY_TALK);
  pinPhotos(store, talk);
  return talk;
}

/** Makes a talk's photos known to the page, so that scenes can name them. @param {Store} store @param {Talk} talk */
export function pinPhotos({ pictures }, { photos, exact_photos = {} }) {
  for (const [name, photo] of Object.entries(photos)) {
    if (pictures.pinned.has(name)) continue;
    const blob = new Blob([bytes(photo)]);
    pictures.pinned.set(name, { blob, file: exact_photos[name] ? new Blob([bytes(exact_photos[name])]) : blob });
  }
}

/**
 * Returns the scene that a talk's query describes, in the presenter view.
 * @param {Store} store @param {string} query
 */
export function sceneOf(store, query) {
  const { scene, problems } = fromQuery(new URLSearchParams(query), store.catalogue, true);
  return { scene: { ...scene, presenting: true }, problems };
}

/**
 * Returns a scene's query, and the talk's photos together with the scene's own.
 * A photo is kept as the server read it: small, and with none of its metadata.
 * @param {Store} store @param {Scene} shown @param {Talk} talk
 */
export async function capture(store, shown, talk) {
  /** @type {Scene} */
  const scene = { ...shown, presenting: false };
  const [photos, exact_photos] = [{ ...talk.photos }, { ...talk.exact_photos }];
  if (!shownKind({ scene, catalogue: store.catalogue }).takes_second_picture) scene.second = null;
  for (const place of /** @type {const} */ (["picture", "second"])) {
    const name = scene[place];
    if (!name || !isOwn(name) || Object.hasOwn(photos, name)) continue;
    const { jpeg, png } = await photoAsRead(store, name);
    const inTalk = Object.keys(exact_photos).find((each) => exact_photos[each] === png) ?? newName(OWN_PICTURE);
    photos[inTalk] = jpeg;
    exact_photos[inTalk] = png;
    scene[place] = inTalk;
  }
  return { query: String(toQuery(scene, store.catalogue, true)), photos, exact_photos };
}

/**
 * Returns a photo as the server read it. Choosing another photo, or a new frame from the camera, can cancel the upload
 * or delete it at any moment, so every kind of failure gets a few more tries.
 * @param {Store} store @param {string} name @returns {Promise<TalkPhoto>}
 */
function photoAsRead({ pictures, transport }, name) {
  const fetchPhoto = (/** @type {string} */ body) => transport.json("talk-photo", { method: "POST", body });
  return retry(() => pictures.get(name).use(fetchPhoto), { on: Error, tries: 4, firstPause: 0 });
}

/** Returns the talk without the photos that no scene has any more. @param {Talk} talk @returns {Talk} */
export function tidied({ scenes, photos, exact_photos = {} }) {
  const named = scenes.flatMap(({ query }) => [...new URLSearchParams(query).values()]);
  const inUse = (/** @type {Talk["photos"]} */ all) =>
    Object.fromEntries(Object.entries(all).filter(([name]) => named.includes(name)));
  return { scenes, photos: inUse(photos), exact_photos: inUse(exact_photos) };
}

/**
 * Gives some photos new names. Two talks that were written by hand may use one name for different photos.
 * @param {Talk} talk @param {(name: string) => boolean} isTaken @returns {Talk}
 */
export function withPhotosRenamed({ scenes, photos, exact_photos = {} }, isTaken) {
  const taken = Object.keys(photos).filter(isTaken);
  const newNames = new Map(taken.map((name) => [name, newName(OWN_PICTURE)]));
  const renamed = (/** @type {string} */ name) => newNames.get(name) ?? name;
  const rekeyed = (/** @type {Talk["photos"]} */ all) =>
    Object.fromEntries(Object.entries(all).map(([name, photo]) => [renamed(name), photo]));
  /** @param {string} query */
  function rewritten(query) {
    const fields = [...new URLSearchParams(query)].map(([key, value]) => [key, renamed(value)]);
    return taken.length ? String(new URLSearchParams(fields)) : query;
  }
  return {
    scenes: scenes.map((scene) => ({ ...scene, query: rewritten(scene.query) })),
    photos: rekeyed(photos),
    exact_photos: rekeyed(exact_photos),
  };
}
