// A visitor's latest photos and their talk, kept in the browser so that they survive a reload. The browser may refuse,
// because its disk is full or its user has forbidden it.

const STORE = "photos";
const MOST = 220; // a full gallery, and the latest other photos
const MILLISECONDS_KEPT = 24 * 60 * 60 * 1000;

/** @template T @param {IDBRequest<T>} request @returns {Promise<T>} */
function done(request) {
  return new Promise((resolve, reject) => {
    request.onsuccess = () => resolve(request.result);
    request.onerror = () => reject(request.error);
  });
}

/** Resolves to undefined if the browser refuses. @template T @param {(store: IDBObjectStore) => Promise<T>} use */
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

/** As bytes, since Safari's private windows store no Blob. @param {string} name @param {Blob} file */
export async function savePhoto(name, file) {
  const content = await file.arrayBuffer().catch(() => null); // the file may have been moved
  if (content) await withStore((store) => done(store.put({ name, content, time: Date.now() })));
  await deleteOldPhotos();
}

/** @param {string} name */
export async function savedPhoto(name) {
  const saved = await withStore((store) => done(store.get(name)));
  return saved ? new Blob([saved.content]) : undefined;
}

/** Returns whether the browser has stored it. It has no time, so it never expires. @param {string} name @param {object} talk */
export const saveTalk = async (name, talk) =>
  Boolean(await withStore(async (store) => done(store.put({ name, talk }))));

/** @param {string} name @returns {Promise<import("../talks/talk.js").Talk | undefined>} */
export const savedTalk = async (name) => (await withStore((store) => done(store.get(name))))?.talk;

export function deleteOldPhotos() {
  return withStore(async (store) => {
    const byTime = store.index("time");
    const expired = await done(byTime.getAllKeys(IDBKeyRange.upperBound(Date.now() - MILLISECONDS_KEPT)));
    const surplus = (await done(byTime.getAllKeys())).slice(0, -MOST);
    for (const name of [...expired, ...surplus]) store.delete(name);
  });
}
