// Accepts files from the file chooser, a drop or a paste. Pictures join the gallery, a labelled folder or zip
// is reviewed, and a talk or a saved run is opened.

import { report, showError } from "../core/notices.js";
import { entriesWithFolders, isSavedRun, isTable, isZip, listFiles, mayBePicture } from "../pictures/dropped-files.js";
import { LabelledFolder } from "../pictures/labelled-folder.js";
import { MOST_IN_THE_GALLERY } from "../pictures/pictures.js";

/**
 * @param {import("../tabs/page.js").App} app
 * @param {HTMLElement} area Where files may be dropped or pasted.
 * @param {(file: File) => Promise<void>} openTalk
 */
export function acceptFiles({ store, runs, file: chooser }, area, openTalk) {
  /** @param {File[]} files */
  async function take(files) {
    if (!files.length) return;
    const [first] = files;
    if (/\.talk$/i.test(first.name)) return openTalk(first);
    if (files.some(isZip)) {
      if (files.length > 1)
        throw new Error("Drop only one zip at a time. It must hold a folder for each class, or a CSV file of labels.");
      return (await isSavedRun(first))
        ? runs.open(first)
        : store.openFolder(new LabelledFolder(store, first.name, first));
    }
    const table = files.find(({ name }) => isTable(name));
    if (table) {
      if (files.length === 1)
        throw new Error("Drop the table together with its pictures, or the folder that has both.");
      const listed = files.map((file) => ({ path: file.name, file }));
      return store.openFolder(new LabelledFolder(store, table.name, listed));
    }
    const tab = store.scene.tab === "train" ? "explore" : store.scene.tab;
    store.go({ picture: store.pictures.addToGallery(files), tab });
    if (files.length > MOST_IN_THE_GALLERY)
      showError(`The gallery has room for only the first ${MOST_IN_THE_GALLERY} pictures.`);
  }

  /** @param {FileSystemEntry[]} entries At least one of them is a folder. */
  async function takeFolders(entries) {
    const found = await listFiles(entries, 2 * store.setup.folder_pictures);
    if (found.some(({ file }) => /^weights-\w+\.safetensors$/.test(file.name)))
      throw new Error("That folder holds a saved run. To open it here, drop a zip of it.");
    const pictures = found.filter(({ path }) => mayBePicture(path));
    const folders = new Set(pictures.map(({ path }) => path.slice(0, path.lastIndexOf("/") + 1)));
    const isNested = pictures.some(({ path }) => path.split("/").length > 2);
    const hasTable = pictures.length > 0 && found.some(({ path }) => isTable(path));
    if (folders.size > 1 || isNested || hasTable)
      store.openFolder(new LabelledFolder(store, entries.map(({ name }) => name).join(", "), found));
    else if (pictures.length) await take(pictures.map(({ file }) => file));
    else showError("That folder has no pictures.");
  }

  /** @param {DataTransfer | null} transfer */
  function takeTransfer(transfer) {
    const entries = entriesWithFolders(transfer);
    (entries ? takeFolders(entries) : take([...(transfer?.files ?? [])])).catch(report);
  }

  chooser.onchange = () => {
    take([...(chooser.files ?? [])]).catch(report);
    chooser.value = "";
  };
  area.addEventListener("paste", (event) => takeTransfer(event.clipboardData));
  area.addEventListener("dragover", (event) => event.preventDefault());
  area.addEventListener("drop", (event) => {
    if (event.defaultPrevented) return; // The form on the Train tab has taken the files.
    event.preventDefault();
    if (event.dataTransfer?.files.length) takeTransfer(event.dataTransfer);
    else showError("Drop a picture file. To use one from a web page, copy it and paste it here.");
  });
}
