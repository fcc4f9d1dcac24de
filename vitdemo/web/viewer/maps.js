// The maps of one result. Those of single patches come later, or are fetched when they are first wanted.
import { bitmap, bytes } from "./dom.js";
import { Unavailable } from "./errors.js";
import { retry } from "./retry.js";

/** @typedef {{ index: number, label: string, probability: number, text?: string, before?: number }} ClassRow */

/**
 * A view's maps, plain or fine.
 * @typedef {object} Encoded
 * @property {string[]} maps One for each layer. A class map has one in all.
 * @property {string} values A 32-bit number for each layer and patch.
 * @property {number | null} patch Whose maps they are. Null is the class token.
 */

/** @param {Encoded} encoded */
export function decodeMaps({ maps, values, patch }) {
  return { layers: maps.map(bytes), values: new Float32Array(bytes(values).buffer), patch };
}

/** @typedef {ReturnType<typeof decodeMaps>} Decoded */

/**
 * What figures/payload.py sends. A map is a byte for each patch, in base 64.
 * @typedef {Encoded & Details} Result
 * @typedef {object} Details
 * @property {string} title
 * @property {import("./grid.js").Grid} grid
 * @property {number} aspect
 * @property {string} arithmetic
 * @property {string} model_note
 * @property {string} size_note
 * @property {boolean} is_size_note_a_warning
 * @property {string} edit_note
 * @property {string} credit_note
 * @property {string} sinks_note
 * @property {[string, string][]} captions For each layer: of the class token's map, and of a patch's.
 * @property {ClassRow[]} classes
 * @property {number | null} target The class of a class map.
 * @property {number | null} against The class that it is set against.
 * @property {boolean} is_signed
 * @property {boolean} is_features Its own maps are then colours, of three bytes for each patch.
 * @property {{ grid: import("./grid.js").Grid, aspect: number, picture: string, maps: string[] } | null} partner A second picture.
 * @property {boolean} has_adapter Whether the model has one for this patch size, in use or not.
 * @property {Encoded | null} fine
 * @property {(string | null)[]} [patch_maps] For each layer, the maps of all patches, and then of the partner's.
 * @property {boolean} [more] Whether `patch_maps` will follow.
 * @property {number[]} sinks
 * @property {import("./patch-canvas.js").Holes} holes
 * @property {number[] | null} order Which patch stands at each place, if they are shuffled.
 * @property {number[]} blank
 * @property {string} [picture] If it is not the picture as it was sent.
 */

/**
 * Asks the server for the maps of single patches. It tells the visitor about a refusal itself, and then throws it.
 * @typedef {(question: string, view: { layer?: number, patch?: number }) => Promise<{ maps: string }>} Ask
 */

export class Maps {
  /** @type {(() => void) | null} It is called when more maps have arrived, and is null while no viewer shows them. */
  onChange = null;
  /** @type {(string | Uint8Array | null)[]} */
  #byLayer;
  /** @type {Map<number, Uint8Array>} */
  #byPatch = new Map();
  /** @type {{ picture: ImageBitmap, layers: Uint8Array[] } | null} */
  partner = null;
  #isWaiting;
  #ask;

  /** @param {Result} result @param {Ask} [ask] */
  constructor(result, ask) {
    this.result = result;
    this.plain = decodeMaps(result);
    this.fine = result.fine && decodeMaps(result.fine);
    this.layers = this.plain.layers;
    this.hasPatchMaps = result.target === null;
    this.patches = result.grid[0] * result.grid[1];
    this.#byLayer = [...(result.patch_maps ?? [])]; // a copy, since layers are decoded in place
    this.#isWaiting = Boolean(result.more) && !result.patch_maps;
    this.#ask = ask;
  }

  async decodePartner() {
    const { partner } = this.result;
    if (partner) this.partner = { picture: await bitmap(partner.picture), layers: partner.maps.map(bytes) };
    return this;
  }

  /** The reply has ended, with the maps that it promised or without them. @param {(string | null)[]} [patchMaps] */
  finish(patchMaps = []) {
    this.#byLayer = [...patchMaps];
    this.#isWaiting = false;
    this.onChange?.();
  }

  /** One patch's map, if it is here. @param {number} layer @param {number} patch */
  ofPatch(layer, patch) {
    const [rows, cols] = this.result.partner?.grid ?? [0, 0];
    const size = this.patches + rows * cols;
    let ofLayer = this.#byLayer[layer];
    if (typeof ofLayer === "string") {
      ofLayer = bytes(ofLayer);
      this.#byLayer[layer] = ofLayer;
    }
    if (ofLayer) return ofLayer.subarray(patch * size, (patch + 1) * size);
    return this.#byPatch.get(patch)?.subarray(layer * size, (layer + 1) * size) ?? null;
  }

  /** Fetch every patch's map in one layer, for pointing. @param {number} layer */
  fetchLayer(layer) {
    return this.#fetch("maps_of_layer", { layer }, (maps) => {
      this.#byLayer[layer] = maps;
    });
  }

  /** Fetches all the maps that are missing, after which no gesture needs a request. */
  async fetchEveryLayer() {
    for (const layer of this.layers.keys()) {
      if (this.hasPatchMaps && !this.#byLayer[layer]) await this.fetchLayer(layer);
    }
  }

  /** Fetch one patch's map in every layer, for the filmstrip. @param {number} patch */
  fetchPatch(patch) {
    return this.#fetch("maps_of_patch", { patch }, (maps) => this.#byPatch.set(patch, bytes(maps)));
  }

  /**
   * Makes one request at a time. A viewer that still lacks a map asks again after `onChange`.
   * @param {string} question @param {{ layer?: number, patch?: number }} view @param {(maps: string) => void} keep
   */
  async #fetch(question, view, keep) {
    const ask = this.#ask;
    if (this.#isWaiting || !ask) return;
    this.#isWaiting = true;
    /** @param {Error} error */
    const onWait = (error) => {
      if (!this.onChange) throw error;
    };
    try {
      keep((await retry(() => ask(question, view), { firstPause: 1000, onWait })).maps);
    } catch (error) {
      if (!(error instanceof Unavailable)) this.#ask = undefined;
    }
    this.#isWaiting = false;
    this.onChange?.();
  }
}
