// Lets a visitor name classes and fill each with pictures, from files or the camera. The pictures stay in the browser
// until training starts.
import { report } from "../core/notices.js";
import { Camera } from "../pictures/camera.js";
import { entriesWithFolders, isZip, listFiles, mayBePicture } from "../pictures/dropped-files.js";
import { button, element, press } from "../viewer/dom.js";

/** @typedef {{ name: HTMLInputElement, files: Blob[] }} Sample */

const THUMBNAILS = 6;
const BURST_MILLISECONDS = 200; // While Snap is held, pictures are this far apart.

export class Samples {
  /** @type {Sample[]} */
  classes = [];
  #camera = new Camera(() => this.#showCamera());
  #list = element("div", { class: "samples" });
  #cameraSwitch = button("Use the camera", (event) => {
    if (event.detail <= 1) this.film(!this.#camera.isOn);
  });
  element = element(
    "div",
    { class: "stack" },
    this.#camera.video,
    this.#list,
    element("p", { class: "quiet about-snap" }, "Press Snap to take one picture, or hold it to take many."),
    element(
      "div",
      { class: "row" },
      button("Add a class", () => this.#addClass()),
      this.#cameraSwitch,
    ),
  );

  /** @param {number} mostFiles How many the server takes for one run. */
  constructor(mostFiles) {
    this.mostFiles = mostFiles;
    this.#showCamera();
    this.#addClass();
    this.#addClass();
  }

  /** @param {boolean} isOn */
  async film(isOn) {
    if (isOn) await this.#camera.start();
    else this.#camera.stop();
    this.#showCamera();
  }

  #showCamera() {
    this.#camera.video.hidden = !this.#camera.isOn;
    this.#list.classList.toggle("filming", this.#camera.isOn);
    press(this.#cameraSwitch, this.#camera.isOn);
  }

  #addClass() {
    const number = this.classes.length + 1;
    const name = element("input", {
      type: "text",
      value: `Class ${number}`,
      maxlength: 80,
      dir: "auto",
      "aria-label": `Name of class ${number}`,
    });
    /** @type {Sample} */
    const sample = { name, files: [] };
    const thumbs = element("div", { class: "thumbs" }, "Drop pictures or a folder here");

    /** @param {Blob[]} files */
    function setFiles(files) {
      sample.files = files;
      const shown = sample.files.slice(-THUMBNAILS).map((file) => {
        const remove = () => setFiles(sample.files.filter((other) => other !== file));
        return button(thumbnail(file), remove, { title: "Remove this picture", "aria-label": "Remove this picture" });
      });
      thumbs.replaceChildren(...shown, String(sample.files.length));
    }

    /** @param {Blob[]} files */
    const add = (files) => setFiles([...sample.files, ...files]);

    const accept = "image/*,.heic,.heif";
    const chooser = element("input", {
      type: "file",
      multiple: true,
      hidden: true,
      accept,
      "aria-label": `Pictures of class ${number}`,
    });
    chooser.onchange = () => {
      this.#picturesAmong([...(chooser.files ?? [])], null).then(add, report);
      chooser.value = "";
    };
    const remove = () => {
      this.classes = this.classes.filter((other) => other !== sample);
      box.remove();
    };
    const heading = element(
      "div",
      { class: "row" },
      name,
      button("Files", () => chooser.click()),
      this.#shutter(add),
      button("✕", remove, { "aria-label": `Remove class ${number}` }),
      chooser,
    );
    const box = element("div", { class: "sample" }, heading, thumbs);
    box.ondrop = (event) => {
      event.preventDefault();
      const { dataTransfer } = event;
      this.#picturesAmong([...(dataTransfer?.files ?? [])], entriesWithFolders(dataTransfer)).then(add, report);
    };
    this.classes.push(sample);
    this.#list.append(box);
  }

  /** @param {File[]} files @param {FileSystemEntry[] | null} entries They stand in for the files if any is a folder. */
  async #picturesAmong(files, entries) {
    const zip = files.find(isZip);
    if (zip) {
      throw new Error(
        `A class needs pictures or a folder, so unpack “${zip.name}” first. If the zip has a folder for each class, drop it on “Pictures” above.`,
      );
    }
    const found = entries
      ? await listFiles(entries, 2 * this.mostFiles)
      : files.map((file) => ({ path: file.name, file }));
    const pictures = found.filter(({ path, file }) => mayBePicture(path) && !isZip(file));
    if (!pictures.length)
      throw new Error("There are no pictures among those files. A class needs picture files, or a folder of them.");
    return pictures.map(({ file }) => file);
  }

  /** @param {(files: Blob[]) => void} add */
  #shutter(add) {
    const snap = () => {
      const frame = this.#camera.frame();
      if (frame) add([frame]);
    };
    const shutter = button("Snap", snap, { class: "snap" });
    let burst = 0;
    shutter.onpointerdown = () => {
      burst = window.setInterval(snap, BURST_MILLISECONDS);
    };
    for (const type of ["pointerup", "pointerleave", "pointercancel"])
      shutter.addEventListener(type, () => clearInterval(burst));
    return shutter;
  }
}

/** @param {Blob} file */
function thumbnail(file) {
  const src = URL.createObjectURL(file);
  const release = () => URL.revokeObjectURL(src);
  return element("img", { src, alt: "", onload: release, onerror: release });
}
