// A talk: scenes with titles, and the speaker's own photos. app/services/talk_files.py checks its file.
import { bytes } from "../viewer/dom.js";
import { fromQuery, toQuery } from "./address.js";
import { newName } from "./pictures.js";
import { isOwn, OWN_PICTURE } from "./scene.js";

/** @import { Scene } from "./scene.js" */
/** @import { Store } from "./store.js" */
/** @typedef {{ scenes: { title: string, query: string }[], photos: Record<string, string> }} Talk Photos are in base 64. */

/** @param {Blob} blob @returns {Promise<string>} */
export function base64Of(blob) {
  return new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () => resolve(String(reader.result).split(",")[1]);
    reader.onerror = () => reject(reader.error);
    reader.readAsDataURL(blob);
  });
}

/** So that scenes can name them. @param {Store} store @param {Record<string, string>} photos */
export function pinPhotos({ pictures }, photos) {
  for (const [name, photo] of Object.entries(photos)) {
    const blob = new Blob([bytes(photo)]);
    if (!pictures.pinned.has(name)) pictures.pinned.set(name, { blob, file: blob });
  }
}

/** @param {Store} store @param {string} query */
export function sceneOf(store, query) {
  const { scene, problems } = fromQuery(new URLSearchParams(query), store.catalogue, true);
  return { scene: { ...scene, presenting: true }, problems };
}

/**
 * A scene as a talk has it. A photo is kept as the server read it: small, and with nothing of its metadata.
 * @param {Store} store @param {Scene} shown @param {Talk["photos"]} known The talk's photos so far.
 */
export async function capture(store, shown, known) {
  /** @type {Scene} */
  const scene = { ...shown, presenting: false };
  const photos = { ...known };
  if (scene.view.kind !== "features") scene.second = null;
  for (const place of /** @type {const} */ (["picture", "second"])) {
    const name = scene[place];
    if (!name || !isOwn(name)) continue;
    // Choosing another picture calls off an upload, which is then sent again.
    const photo = await base64Of(await store.pictures.blob(name).catch(() => store.pictures.blob(name)));
    const inTalk = Object.keys(photos).find((each) => photos[each] === photo) ?? newName(OWN_PICTURE);
    photos[inTalk] = photo;
    scene[place] = inTalk;
  }
  return { query: String(toQuery(scene, store.catalogue, true)), photos };
}

/** Without the photos that no scene has any more. @param {Talk} talk @returns {Talk} */
export function tidied({ scenes, photos }) {
  const named = scenes.flatMap(({ query }) => [...new URLSearchParams(query).values()]);
  return { scenes, photos: Object.fromEntries(Object.entries(photos).filter(([name]) => named.includes(name))) };
}
