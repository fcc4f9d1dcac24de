// Decodes and holds the maps of one result. The maps of single patches arrive later, or are fetched when first needed.
import { bitmap, bytes } from "./dom.js";
import { Unavailable } from "./errors.js";
import { retry } from "./retry.js";

/** @import { EncodedMaps, HeadMaps, MapsReply, ShowReply, ViewerPayload } from "../wire.js" */

/** @param {EncodedMaps} encoded */
export function decodeMaps({ maps, values, patch }) {
  return { layers: maps.map(bytes), values: new Float32Array(bytes(values).buffer), patch };
}

/** @typedef {ReturnType<typeof decodeMaps>} Decoded */

/** @typedef {ViewerPayload & Partial<ShowReply>} Result The first reply to "show", or what an export holds. */

/** @typedef {"maps_of_layer" | "maps_of_patch"} PatchMapsQuestion */

/**
 * Asks the server for the maps of single patches. It tells the visitor about a refusal itself, and then throws it.
 * @typedef {(question: PatchMapsQuestion, view: Pick<import("../wire.js").View, "layer" | "patch">) =>
 *   Promise<MapsReply>} Ask
 */

export class Maps {
  /** @type {(() => void) | null} It is called when more maps have arrived, and is null while no viewer shows them. */
  onChange = null;
  /** @type {(string | Uint8Array | null)[]} */
  #byLayer;
  /** @type {Map<number, Uint8Array>} */
  #byPatch = new Map();
  /** @type {WeakMap<HeadMaps, Maps>} */
  #byHead = new WeakMap();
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
    this.patches = result.grid[0] * result.grid[1];
    this.#byLayer = [...(result.patch_maps ?? [])]; // This is a copy, because layers are decoded in place.
    this.#isWaiting = Boolean(result.more) && !result.patch_maps;
    this.#ask = ask;
  }

  async decodePartner() {
    const { partner } = this.result;
    if (partner) this.partner = { picture: await bitmap(partner.picture), layers: partner.maps.map(bytes) };
    return this;
  }

  /**
   * Notes that the stream of replies has ended, with the patch maps that it promised or without them.
   * @param {(string | null)[]} [patchMaps]
   */
  finish(patchMaps = []) {
    this.#byLayer = [...patchMaps];
    this.#isWaiting = false;
    this.onChange?.();
  }

  /** Returns one patch's map, or null if it has not arrived. @param {number} layer @param {number} patch */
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

  /**
   * Returns the maps of another attention head, or of their mean. They have neither values nor maps for pointing.
   * @param {number | null} head @param {HeadMaps[]} heads By default they are the class token's.
   */
  ofHead(head, heads = this.result.heads ?? []) {
    const own = heads[head === null ? 0 : head + 1];
    const captions = own.captions.map((caption) => /** @type {[string, string]} */ ([caption, caption]));
    const result = { ...this.result, maps: own.maps, captions, values: "", has_patch_maps: false };
    const maps = this.#byHead.get(own) ?? new Maps(result);
    this.#byHead.set(own, maps);
    return maps;
  }

  /** Fetches every patch's map in one layer, for pointing. @param {number} layer */
  fetchLayer(layer) {
    return this.#fetch("maps_of_layer", { layer }, (maps) => {
      this.#byLayer[layer] = maps;
    });
  }

  /** Fetches all the maps that are missing, after which no gesture needs a request. */
  async fetchEveryLayer() {
    for (const layer of this.layers.keys()) {
      if (this.result.has_patch_maps && !this.#byLayer[layer]) await this.fetchLayer(layer);
    }
  }

  /** Fetches one patch's map in every layer, for the filmstrip. @param {number} patch */
  fetchPatch(patch) {
    return this.#fetch("maps_of_patch", { patch }, (maps) => this.#byPatch.set(patch, bytes(maps)));
  }

  /**
   * Makes one request at a time. A viewer that still lacks a map asks again after `onChange`.
   * @param {PatchMapsQuestion} question @param {Parameters<Ask>[1]} view @param {(maps: string) => void} keep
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
