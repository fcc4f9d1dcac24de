// Lists the files in what a visitor has dropped or pasted, and tells pictures, zips and saved runs apart.

/** @typedef {{ path: string, file: File }} Listed */

export const PACKED_FOLDER = "application/x-vitdemo-folder";
const DEEPEST = 17; // Folders are read this deep, which is enough for the server to refuse them as too deep.
const NO_PICTURE = /(^|\/)\.|\.(txt|[ct]sv|json|xml|md|ya?ml|db|ini)$/i;
const END_OF_A_ZIP = 8192; // A zip ends with the names of its files. Those of a saved run fit in this many bytes.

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
    if (found.length > most)
      throw new Error(`The folder has more than ${most} files. Use the command line for a folder of this size.`);
    if (entry.isFile) {
      const file = await new Promise((resolve, reject) =>
        /** @type {FileSystemFileEntry} */ (entry).file(resolve, reject),
      );
      found.push({ path, file });
    } else if (path.split("/").length <= DEEPEST) {
      const reader = /** @type {FileSystemDirectoryEntry} */ (entry).createReader();
      /** @returns {Promise<FileSystemEntry[]>} A browser returns about a hundred entries at a time. */
      const read = () => new Promise((resolve, reject) => reader.readEntries(resolve, reject));
      for (let some = await read(); some.length; some = await read()) await Promise.all(some.map(visit));
    }
  }

  await Promise.all(entries.map(visit));
  return found.sort((a, b) => a.path.localeCompare(b.path));
}

/**
 * Returns false for hidden files and for the usual notes beside pictures. The server decides on the rest.
 * @param {string} path
 */
export const mayBePicture = (path) => !NO_PICTURE.test(path);

/** @param {string} path */
export const isTable = (path) => /\.[ct]sv$/i.test(path);

/**
 * Returns a folder as the server takes it: a line of JSON that lists the files, followed by the bytes of each.
 * @param {Listed[]} files @param {string} title
 */
export function packFolder(files, title) {
  const listing = JSON.stringify(files.map(({ path, file }) => [path, file.size]));
  return new File([`${listing}\n`, ...files.map(({ file }) => file)], title, { type: PACKED_FOLDER });
}

/** @param {File} file */
export const isZip = ({ name }) => /\.zip$/i.test(name);

/** Resolves to whether a zip holds a saved run, and not pictures. @param {File} zip */
export async function isSavedRun(zip) {
  const names = await zip.slice(-END_OF_A_ZIP).text();
  return names.includes("config.json") && /weights-\w+\.safetensors/.test(names);
}
