// Keeps the gallery of the visitor's own photos over a reload. Its list belongs to this browser tab alone, so the next
// person at a shared computer does not open the page on someone else's photos.
import { savedPhoto, savePhoto } from "../core/browser-storage.js";
import { showError } from "../core/notices.js";

/** @import { Store } from "../scene/store.js" */
/** @typedef {[name: string, fileName: string][]} Listing Each photo's name in scenes, and the name of its file. */

const KEY = "vitdemoGallery";
const MOST_BYTES = 250 * 2 ** 20; // Only the newest photos are stored, which leaves room for a talk.

/** Brings back the gallery that this tab had, and from then on saves each change. @param {Store} store */
export async function keepGallery(store) {
  const { pictures } = store;
  const listed = readListing();
  /** @type {Map<string, File>} */
  const restored = new Map();
  for (const [name, fileName] of listed) {
    const content = await savedPhoto(name);
    if (content) restored.set(name, new File([content], fileName));
  }
  if (restored.size) {
    pictures.restoreGallery(restored);
    store.redraw();
  }
  if (restored.size < listed.length) {
    const lost = listed.length - restored.size;
    showError(`This browser did not keep ${lost} of your ${listed.length} photos. Choose them again.`, KEY);
  }

  const saved = new Set(restored.keys());
  let savedNames = String(listed.map(([name]) => name));
  /** @type {Promise<unknown>} Photos are saved one after another, so that only one is in memory. */
  let turn = Promise.resolve();
  store.subscribe(() => {
    const names = String([...pictures.gallery.keys()]);
    if (names === savedNames) return;
    savedNames = names;
    writeListing([...pictures.gallery].map(([name, file]) => [name, file.name]));
    let bytes = 0;
    for (const [name, file] of pictures.gallery) {
      if (bytes + file.size > MOST_BYTES) continue;
      bytes += file.size;
      if (!saved.has(name)) turn = turn.then(() => savePhoto(name, file));
      saved.add(name);
    }
  });
}

/** @returns {Listing} */
function readListing() {
  try {
    return JSON.parse(sessionStorage.getItem(KEY) ?? "[]");
  } catch {
    return []; // A browser may deny storage to an iframe.
  }
}

/** @param {Listing} listing */
function writeListing(listing) {
  try {
    sessionStorage.setItem(KEY, JSON.stringify(listing));
  } catch {} // Without storage, the gallery lasts until the next reload.
}
