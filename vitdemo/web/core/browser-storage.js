// Stores a visitor's latest photos and their talk in IndexedDB, so that they survive a reload. The browser may refuse,
// because its disk is full or its user has forbidden it.

/** @import { Talk } from "../talks/talk.js" */

const STORE = "photos";
const MOST = 220; // This is enough for a full gallery and the latest other photos.
const MILLISECONDS_KEPT = 24 * 60 * 60 * 1000;

/** @template T @param {IDBRequest<T>} request @returns {Promise<T>} */
function done(request) {
  return new Promise((resolve, reject) => {
    request.onsuccess = () => resolve(request.result);
    request.onerror = () => reject(request.error);
  });
}

/**
 * Runs `use` in a transaction. It returns undefined if the browser refuses.
 * @template T @param {(store: IDBObjectStore) => Promise<T>} use
 */
async function withStore(use) {
  try {
    const opening = indexedDB.open("vitdemo");
    opening.onupgradeneeded = () =>
      opening.result.createObjectStore(STORE, { keyPath: "name" }).createIndex("time", "time");
    const database = await done(opening);
    const transaction = database.transaction(STORE, "readwrite");
    // A full disk shows only when the transaction ends, after each of its requests has succeeded.
    const committed = new Promise((oncomplete, onabort) => Object.assign(transaction, { oncomplete, onabort }));
    const used = use(transaction.objectStore(STORE));
    const [result] = await Promise.all([used, committed]).finally(() => database.close());
    return result;
  } catch {
    return undefined;
  }
}

/**
 * Stores a photo as bytes, because Safari's private windows cannot store a Blob.
 * @param {string} name @param {Blob} file
 */
export async function savePhoto(name, file) {
  const content = await file.arrayBuffer().catch(() => null); // The file may have been moved.
  if (content) await withStore((store) => done(store.put({ name, content, time: Date.now() })));
  await deleteOldPhotos();
}

/** @param {string} name */
export async function savedPhoto(name) {
  const saved = await withStore((store) => done(store.get(name)));
  return saved ? new Blob([saved.content]) : undefined;
}

/**
 * Stores a talk, which never expires, and returns whether the browser accepted it.
 * @param {string} name @param {object} talk
 */
export const saveTalk = async (name, talk) =>
  Boolean(await withStore(async (store) => done(store.put({ name, talk }))));

/** @param {string} name @returns {Promise<Talk | undefined>} */
export const savedTalk = async (name) => (await withStore((store) => done(store.get(name))))?.talk;

export function deleteOldPhotos() {
  return withStore(async (store) => {
    const byTime = store.index("time");
    const expired = await done(byTime.getAllKeys(IDBKeyRange.upperBound(Date.now() - MILLISECONDS_KEPT)));
    const surplus = (await done(byTime.getAllKeys())).slice(0, -MOST);
    for (const name of [...expired, ...surplus]) store.delete(name);
  });
}
