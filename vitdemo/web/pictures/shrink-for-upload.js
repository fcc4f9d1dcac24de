// Shrinks a camera's JPEG before it crosses a network, since it has many times the pixels that the server keeps. Any
// other file is sent whole: the server handles 16-bit, HDR and CMYK pictures, and can say what is wrong with a file.
import { canReadCanvas } from "./canvas-readback.js";

const WORTH_SHRINKING = 400_000; // bytes
const MOST_PIXELS = 60_000_000; // A phone's browser may fail to decode more.
const LONGEST_SIDE = 16_000;
const MOST_HALVINGS = 3; // A JPEG decoder also scales down to an eighth at most.
const QUALITY = 0.95;
const FRAME_MARKERS = [0xffc0, 0xffc1, 0xffc2]; // These start a baseline, an extended and a progressive JPEG.
const END_MARKER = 0xd9;

/**
 * Returns the number of pixels of a whole JPEG with three 8-bit channels, or null for any other file.
 * @param {Uint8Array} file
 */
function pixelsOfPlainJpeg(file) {
  const view = new DataView(file.buffer, file.byteOffset, file.byteLength);
  if (file.length < 2 || view.getUint16(0) !== 0xffd8) return null;
  for (let at = 2; at + 10 <= file.length && file[at] === 0xff; at += 2 + view.getUint16(at + 2)) {
    if (!FRAME_MARKERS.includes(view.getUint16(at))) continue;
    const [bits, channels] = [file[at + 4], file[at + 9]];
    const [height, width] = [view.getUint16(at + 5), view.getUint16(at + 7)];
    const isPlain = bits === 8 && channels === 3 && Math.max(height, width) <= LONGEST_SIDE;
    return isPlain && hasEndMarker(file, at) ? height * width : null;
  }
  return null;
}

/**
 * Returns whether a JPEG is complete. Some browsers draw a truncated file without an error.
 * @param {Uint8Array} file @param {number} from
 */
function hasEndMarker(file, from) {
  for (let at = file.indexOf(END_MARKER, from); at > 0; at = file.indexOf(END_MARKER, at + 1)) {
    if (file[at - 1] === 0xff) return true;
  }
  return false;
}

/**
 * Returns what to send for a file. The browser turns a photo upright and converts it to sRGB as it draws it.
 * It halves the photo as often as the library's decoder would, so the server gets the size that it would have made
 * itself.
 * @param {Blob} file
 * @param {number} enough The number of pixels to keep at least.
 * @param {import("../core/transport.js").Transport} transport
 */
export async function toSend(file, enough, transport) {
  if (file.size < WORTH_SHRINKING) return file;
  try {
    const pixels = pixelsOfPlainJpeg(new Uint8Array(await file.arrayBuffer()));
    if (!pixels || pixels > MOST_PIXELS) return file;
    const halvings = Math.min(MOST_HALVINGS, Math.floor(Math.log2(pixels / enough) / 2));
    if (halvings < 1 || (await transport.isOnThisMachine()) || !canReadCanvas()) return file;
    const photo = await createImageBitmap(file);
    let small = halved(photo);
    photo.close();
    for (let done = 1; done < halvings; done++) small = halved(small);
    return await small.convertToBlob({ type: "image/jpeg", quality: QUALITY });
  } catch {
    return file; // The server will say what is wrong with it.
  }
}

/**
 * Scales a picture to half its size.
 * At exactly half, every browser averages 2 × 2 pixels. At other sizes, some skip pixels, which aliases.
 * @param {ImageBitmap | OffscreenCanvas} picture
 */
function halved(picture) {
  const { width, height } = picture;
  const canvas = new OffscreenCanvas(Math.ceil(width / 2), Math.ceil(height / 2));
  const pen = /** @type {OffscreenCanvasRenderingContext2D} */ (canvas.getContext("2d"));
  // An odd side leaves half a pixel empty at the edge, so a stretched copy is drawn under it first.
  if (width % 2 || height % 2) pen.drawImage(picture, 0, 0, canvas.width, canvas.height);
  pen.drawImage(picture, 0, 0, width / 2, height / 2);
  return canvas;
}
