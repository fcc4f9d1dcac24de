// What a visitor has dropped or pasted: the files inside any folders, and what kind of file each is.

/** @typedef {{ path: string, file: File }} Listed */

const DEEPEST = 17; // folders. The server says that this is too deep.
const NO_PICTURE = /(^|\/)\.|\.(txt|csv|json|xml|md|ya?ml|db|ini)$/i;
const END_OF_A_ZIP = 8192; // bytes. A zip ends with the names of its files, and a saved run has only a few.

/**
 * Returns the dropped entries if any is a folder, and otherwise null. It works only while the event is being handled.
 * @param {DataTransfer | null} transfer
 */
export function entriesWithFolders(transfer) {
  const entries = [...(transfer?.items ?? [])].flatMap((item) => item.webkitGetAsEntry() ?? []);
  return entries.some(({ isDirectory }) => isDirectory) ? entries : null;
}

/**
 * Resolves to every file in these entries, sorted by path. It gives up once there are more than `most`.
 * @param {FileSystemEntry[]} entries @param {number} most
 */
export async function listFiles(entries, most) {
  /** @type {Listed[]} */
  const found = [];

  /** @param {FileSystemEntry} entry */
  async function visit(entry) {
    const path = entry.fullPath.slice(1);
    if (found.length > most) throw new Error(`That has more than ${most} files. For so many, use the command line.`);
    if (entry.isFile) {
      const file = await new Promise((resolve, reject) =>
        /** @type {FileSystemFileEntry} */ (entry).file(resolve, reject),
      );
      found.push({ path, file });
    } else if (path.split("/").length <= DEEPEST) {
      const reader = /** @type {FileSystemDirectoryEntry} */ (entry).createReader();
      /** @returns {Promise<FileSystemEntry[]>} A browser gives a hundred at a time. */
      const read = () => new Promise((resolve, reject) => reader.readEntries(resolve, reject));
      for (let some = await read(); some.length; some = await read()) await Promise.all(some.map(visit));
    }
  }

  await Promise.all(entries.map(visit));
  return found.sort((a, b) => a.path.localeCompare(b.path));
}

/** Hidden files and the usual notes beside pictures are not. The server decides on the rest. @param {string} path */
export const mayBePicture = (path) => !NO_PICTURE.test(path);

/** @param {File} file */
export const isZip = ({ name }) => /\.zip$/i.test(name);

/** Resolves to whether a zip holds a saved run, and not pictures. @param {File} zip */
export async function isSavedRun(zip) {
  const names = await zip.slice(-END_OF_A_ZIP).text();
  return names.includes("config.json") && /weights-\w+\.safetensors/.test(names);
}
