// Shows the thumbnails of the pictures to choose from: first the visitor's own, and then the examples.
import { shownKind } from "../scene/catalogue.js";
import { isOwn } from "../scene/scene.js";
import { button, context2d, element, press } from "../viewer/dom.js";
import { retry } from "../viewer/retry.js";

/** @import { Store } from "../scene/store.js" */

/** @typedef {"picture" | "second"} Place Which of the scene's pictures a gallery chooses. */

const SIDE = 112; // pixels
/** @type {WeakMap<File, Promise<ImageBitmap | null>>} */
const thumbnails = new WeakMap();
/** @type {Promise<unknown>} Large photos are decoded one after another, so that few are in memory. */
let turn = Promise.resolve();

/** Returns an image that keeps trying to load while the server is unavailable. @param {string} src */
function exampleImage(src) {
  const image = element("img", { alt: "", loading: "lazy" });
  const load = () => new Promise((onload, onerror) => Object.assign(image, { onload, onerror, src }));
  retry(load, { on: Event, firstPause: 1000, longestPause: 60_000 });
  return image;
}

/**
 * Returns a thumbnail. For the picture on the screen it uses the server's copy, because the server reads more formats.
 * @param {Store} store @param {string} name @param {File} file
 */
async function readThumbnail(store, name, file) {
  const isOnShow = name === store.scene.picture;
  const source = isOnShow ? await (await store.pictures.get(name).ensureUploaded()).image : file;
  return createImageBitmap(source, { resizeWidth: SIDE, resizeQuality: "medium" });
}

/**
 * Makes the button for a visitor's photo. It shows the file's name until the thumbnail is ready.
 * @param {Store} store @param {string} name @param {File} file @param {Place} place
 */
function ownButton(store, name, file, place) {
  const tile = button(element("span", {}, file.name), () => store.go({ [place]: name }), {
    title: file.name,
    class: "mine",
  });
  let hasTried = false;

  async function draw() {
    if (tile.querySelector("canvas") || (hasTried && name !== store.scene.picture)) return;
    hasTried = true;
    if (!thumbnails.has(file)) {
      const reading = turn.then(() => readThumbnail(store, name, file)).catch(() => null);
      thumbnails.set(file, reading);
      turn = reading;
    }
    const small = await thumbnails.get(file);
    if (!small) return thumbnails.delete(file);
    const canvas = element("canvas", {
      width: small.width,
      height: small.height,
      role: "img",
      "aria-label": file.name,
    });
    context2d(canvas).drawImage(small, 0, 0);
    tile.replaceChildren(canvas);
  }

  return { tile, draw };
}

/**
 * Keeps a button for each picture in `box`, after whatever is there.
 * @param {Store} store @param {HTMLElement} box @param {Place} place
 */
export function fillGallery(store, box, place = "picture") {
  const examples = store.catalogue.examples.map((name) => {
    const image = exampleImage(`${store.transport.base}${store.pictures.examplePath(name)}&thumbnail`);
    const label = `${place === "second" ? "Second picture" : "Example"}: ${name.replaceAll("-", " ")}`;
    const title = store.setup.credits[name]?.text;
    return { name, tile: button(image, () => store.go({ [place]: name }), { "aria-label": label, title }) };
  });
  box.append(...examples.map(({ tile }) => tile));
  /** @type {Map<string, ReturnType<typeof ownButton>>} */
  const own = new Map();

  store.subscribe(() => {
    const { gallery } = store.pictures;
    for (const [name, { tile }] of own) {
      if (!gallery.has(name)) tile.remove();
    }
    let next = examples[0].tile;
    for (const [name, file] of [...gallery].reverse()) {
      const shown = own.get(name) ?? ownButton(store, name, file, place);
      if (!own.has(name)) next.before(shown.tile);
      own.set(name, shown);
      next = shown.tile;
    }
    for (const name of gallery.keys()) own.get(name)?.draw();
    for (const [name, { tile }] of own) press(tile, name === store.scene[place]);
    for (const { name, tile } of examples) press(tile, name === store.scene[place]);
  });
  return box;
}

/**
 * Fills the gallery for the second picture, when a kind of map that takes one is first shown.
 * @param {Store} store @param {HTMLElement} box
 */
export function secondPicture(store, box) {
  const chooser = element("input", { type: "file", accept: "image/*,.heic,.heif,.avif,.tif,.tiff", hidden: true });
  const none = button("None", () => store.go({ second: null }), { class: "own" });
  chooser.onchange = () => {
    if (chooser.files?.length) store.go({ second: store.pictures.addToGallery([...chooser.files]) });
    chooser.value = "";
  };
  store.subscribe(() => {
    press(none, store.scene.second === null);
    if (!shownKind(store).takes_second_picture || none.isConnected) return;
    box.append(
      none,
      button("Yours", () => chooser.click(), { class: "own" }),
      chooser,
    );
    fillGallery(store, box, "second");
  });
}

/**
 * Returns the file chooser and the gallery in one line, for Compare and Inside.
 * @param {Store} store @param {HTMLInputElement} file
 */
export function pictureRow(store, file) {
  const choose = button("Your photo", () => file.click(), { class: "own" });
  store.subscribe(() => press(choose, isOwn(store.scene.picture) && !store.pictures.gallery.has(store.scene.picture)));
  return fillGallery(store, element("div", { class: "examples inline" }, choose));
}
