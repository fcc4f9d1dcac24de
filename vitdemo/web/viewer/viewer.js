// Shows one explanation: its picture, classes, caption and filmstrip. The viewer draws the look that it is given and
// reports gestures. Its only state of its own is where the pointer is.
import { ClassBars } from "./class-bars.js";
import { clamp, element, setText } from "./dom.js";
import { Filmstrip } from "./filmstrip.js";
import { neighbour, patchAt } from "./grid.js";
import { LookControls } from "./look-controls.js";
import { LOOKS } from "./looks.js";
import { PatchCanvas, shrunk } from "./patch-canvas.js";
import { followPointer } from "./pointer.js";
import { setTextWithTerms } from "./terms.js";

/** @import { Holes, View as WireView } from "../wire.js" */
/** @import { Decoded, Maps } from "./maps.js" */
/** @import { Picture } from "./patch-canvas.js" */
/** @import { Gestures, Place } from "./pointer.js" */

const PHOTO_CAPTION = "This is the photo with no map on it. Each square of the grid is one patch.";

/** @typedef {{ maps: Maps, picture: Picture }} Shown */

/**
 * The fields of a view that the viewer applies by itself. `patch` stays outlined when the pointer leaves.
 * @typedef {Required<Pick<WireView, "layer" | "patch" | "look" | "opacity" | "grid_lines">>} Look
 */

/**
 * @typedef {object} Hooks
 * @property {(changes: Partial<Look>) => void} onLook
 * @property {(index: number) => void} [onClass]
 * @property {Gestures} [gestures] They replace the viewer's own gestures.
 */

/** @param {Uint8Array | null | undefined} levels */
const brightest = (levels) => (levels ? levels.indexOf(Math.max(...levels)) : null);

export class Viewer {
  /** @type {Shown | null} */
  shown = null;
  /** @type {Look} */
  #look = { layer: null, patch: null, look: "heat", opacity: 0.6, grid_lines: true };
  /** @type {Decoded | null} */
  #fine = null;
  /** @type {Holes | null} */
  #holes = null;
  /** @type {Place | null} */
  #pointer = null;
  /** @type {number[] | null} */
  #preview = null;
  /** @type {Picture | null} */
  #small = null;
  /** @type {unknown[]} What the filmstrip was last drawn from. */
  #stripInputs = [];
  #canvas = new PatchCanvas("The picture with its patch grid and map");
  #second = new PatchCanvas("The second picture");
  /** @type {Place | null} */
  #pointerOnSecond = null;
  #extraTokens = element("span", { class: "extra-tokens" });
  #patchCount = element("span");

  /**
   * @param {Record<string, HTMLElement>} slots The elements to fill: `stage` and `classes`, and optionally `under`,
   *   `lookOptions`, `caption` and `strip`.
   * @param {Hooks} hooks
   */
  constructor(slots, { onLook, onClass, gestures }) {
    this.slots = slots;
    this.onLook = onLook;
    this.classes = new ClassBars(slots.classes, onClass);
    this.filmstrip = slots.strip ? new Filmstrip(slots.strip, (layer) => onLook({ layer })) : null;
    slots.stage.prepend(this.#canvas.element);
    followPointer(this.#second.canvas, {
      onPoint: (place) => {
        this.#pointerOnSecond = place;
        this.#draw();
      },
    });
    slots.under?.append(element("strong", { class: "arithmetic" }, this.#patchCount, this.#extraTokens));
    this.controls = slots.under ? new LookControls(onLook, slots.under, slots.lookOptions) : null;
    followPointer(this.#canvas.canvas, {
      onPoint: (place) => this.point(place),
      onTap: (place) => this.#keep(place),
      ...gestures,
    });
  }

  get layer() {
    const last = (this.shown?.maps.layers.length ?? 1) - 1;
    return Math.min(this.#look.layer ?? last, last);
  }

  /** The patch under the pointer, or else the kept one. */
  get outlined() {
    return this.shown && this.#pointer ? patchAt(this.#pointer, this.shown.maps.result.grid) : this.#look.patch;
  }

  /**
   * @param {Shown} shown
   * @param {Look} look
   * @param {Holes | null} holes They replace the result's holes while the next result is on its way.
   * @param {Decoded | null} fine The result's fine maps, as sharp as they are so far.
   */
  show(shown, look, holes = null, fine = shown.maps.fine) {
    const { result } = shown.maps;
    if (shown !== this.shown) {
      if (this.shown) this.shown.maps.onChange = null;
      if (this.filmstrip && shown.picture !== this.shown?.picture) this.#small = shrunk(shown.picture, result.aspect);
      this.shown = shown;
      shown.maps.onChange = () => this.#draw();
      this.classes.show(result.classes, result.target, result.against);
      const [patches] = result.arithmetic.split(" + ");
      setText(this.#patchCount, patches);
      setTextWithTerms(this.#extraTokens, result.arithmetic.slice(patches.length));
    }
    this.#look = look;
    this.#holes = holes;
    this.#fine = fine;
    this.#draw();
  }

  /** @param {Place | null} place */
  point(place) {
    const before = this.outlined;
    this.#pointer = place;
    if (this.outlined !== before) this.#draw();
  }

  /** Shows the picture without these patches, in place of the map. @param {number[] | null} patches */
  preview(patches) {
    if (patches === this.#preview) return;
    this.#preview = patches;
    this.#draw();
  }

  /**
   * Arrows step through the layers, and with Shift move the outline. Returns whether the key was used.
   * @param {KeyboardEvent} event
   */
  key({ key, shiftKey }) {
    if (!this.shown) return false;
    const { layers, result } = this.shown.maps;
    if (shiftKey && key.startsWith("Arrow")) {
      const patch = neighbour(this.outlined, key, result.grid);
      this.#pointer = null;
      this.onLook({ patch });
    } else if (key === "Escape" && this.#look.patch !== null) {
      this.onLook({ patch: null });
    } else if ((key === "ArrowLeft" || key === "ArrowRight") && layers.length > 1) {
      this.onLook({ layer: clamp(this.layer + (key === "ArrowLeft" ? -1 : 1), 0, layers.length - 1) });
    } else if (key.toLowerCase() === "v") {
      const place = LOOKS.findIndex(({ look }) => look === this.#look.look);
      this.onLook({ look: LOOKS[(place + 1) % LOOKS.length].look });
    } else if (key === " ") {
      this.filmstrip?.play();
    } else {
      return false;
    }
    return true;
  }

  /** @param {Place} place */
  #keep(place) {
    if (!this.shown) return;
    const patch = patchAt(place, this.shown.maps.result.grid);
    this.onLook({ patch: patch === this.#look.patch ? null : patch });
  }

  #draw() {
    if (!this.shown) return;
    const { layer, outlined } = this;
    const { maps, picture } = this.shown;
    const { grid, aspect, blank, sinks, captions, sinks_note } = maps.result;
    const wanted = this.#fine ? this.#look.patch : outlined; // Pointing would replace a fine map with a coarse one.
    const { partner, drawing, has_patch_maps } = maps.result;
    const isColours = drawing === "colours";
    const isSigned = drawing === "signed";
    const onSecond = partner && this.#pointerOnSecond ? patchAt(this.#pointerOnSecond, partner.grid) : null;
    const ofFirst = has_patch_maps ? wanted : null;
    const patch = onSecond === null ? ofFirst : maps.patches + onSecond;
    const ofPatch = patch === null ? null : this.#levels(maps, layer, patch);
    const onFirst = partner ? ofPatch?.subarray(0, maps.patches) : ofPatch;
    const shownOutline = this.#fine && patch !== null ? patch : outlined;
    const holes = this.#holes ?? maps.result.holes;

    this.#canvas.draw({
      picture,
      grid,
      aspect,
      blank,
      sinks,
      outlined: onSecond === null ? shownOutline : brightest(onFirst),
      pointed: outlined,
      levels: this.#preview ? null : (onFirst ?? this.#levels(maps, layer, null)),
      isSigned,
      look: this.#look.look,
      label: outlined === null || isColours ? "" : this.#valueText(maps, layer, outlined),
      holes: [holes, { grid, places: this.#preview ?? [] }],
      opacity: this.#look.opacity,
      hasLines: this.#look.grid_lines,
    });
    this.#drawSecond(maps, ofPatch?.subarray(maps.patches), onSecond);
    this.controls?.show(this.#look, isSigned, !isColours || Boolean(ofPatch), maps.result.scale_ends);
    if (this.slots.caption) {
      const caption = this.#look.look === "photo" ? PHOTO_CAPTION : captions[layer][ofPatch ? 1 : 0];
      setTextWithTerms(this.slots.caption, `${caption} ${sinks_note}`.trim(), ["patch", "layer"]);
      this.slots.caption.classList.toggle("long", Boolean(sinks_note));
    }

    const lacksMap = patch !== null && !ofPatch;
    const stripLacksMaps = this.#drawFilmstrip(this.shown, isColours ? null : patch, holes);
    // Colours invite pointing, so their layer's patch maps are prefetched. The last layer's come with the reply.
    const prefetches = isColours && has_patch_maps && layer < maps.layers.length - 1 && !maps.ofPatch(layer, 0);
    this.slots.stage.classList.toggle("waiting", lacksMap);
    if (prefetches || (lacksMap && (this.#pointer || isColours))) maps.fetchLayer(layer);
    else if (patch !== null && (lacksMap || stripLacksMaps)) maps.fetchPatch(patch);
  }

  /**
   * Draws the second picture, and outlines its best match.
   * @param {Maps} maps @param {Uint8Array | undefined} likeness @param {number | null} pointed
   */
  #drawSecond({ partner, result }, likeness, pointed) {
    if (!partner || !result.partner) return this.#second.element.remove();
    if (!this.#second.element.isConnected) this.#canvas.element.after(this.#second.element);
    const { look, opacity, grid_lines: hasLines } = this.#look;
    const { grid, aspect } = result.partner;
    const levels = likeness ?? partner.layers[this.layer];
    const outlined = pointed ?? brightest(likeness);
    this.#second.draw({ picture: partner.picture, grid, aspect, levels, look, opacity, hasLines, outlined });
  }

  /**
   * Returns the fine map if there is one, else the plain map, or null if a patch's map has not arrived.
   * @param {Maps} maps @param {number} layer @param {number | null} patch
   */
  #levels(maps, layer, patch) {
    if (this.#fine?.patch === patch) return this.#fine.layers[layer];
    return patch === null ? maps.layers[layer] : maps.ofPatch(layer, patch);
  }

  /**
   * Returns, as text, a patch's value in the map that is shown when nothing is pointed at.
   * @param {Maps} maps @param {number} layer @param {number} patch
   */
  #valueText(maps, layer, patch) {
    const { values, patch: owner } = this.#fine ?? maps.plain;
    const value = values[layer * maps.patches + patch];
    if (value === undefined) return "";
    const rounded = String(Number(value.toPrecision(3))).replace(/^-/, "−");
    return {
      share: `${(100 * value).toFixed(2)}% of ${owner === null ? "the overall" : "this"} map`,
      evidence: `${maps.result.heading} ${value > 0 ? "+" : ""}${rounded}`,
      number: rounded,
    }[maps.result.value_format];
  }

  /**
   * Draws the filmstrip, and returns whether any of its maps is still missing.
   * @param {Shown} shown @param {number | null} patch @param {Holes} holes
   */
  #drawFilmstrip({ maps }, patch, holes) {
    const picture = this.#small;
    if (!this.filmstrip || !picture) return false;
    const ofPatch = maps.layers.map((_, layer) => this.#levels(maps, layer, patch));
    const lacksMaps = ofPatch.includes(null);
    const { opacity } = this.#look;
    const look = this.#look.look === "photo" ? "heat" : this.#look.look; // A strip of plain photos would show nothing.
    const inputs = [maps, this.#fine, patch, lacksMaps, look, opacity, holes.places.join()];
    if (inputs.some((input, i) => input !== this.#stripInputs[i])) {
      const { grid, aspect, blank, drawing } = maps.result;
      const common = { picture, grid, aspect, blank, look, opacity, isSigned: drawing === "signed", holes: [holes] };
      this.filmstrip.draw(
        ofPatch.map((levels, layer) => ({ ...common, levels: levels ?? this.#levels(maps, layer, null) })),
        maps.result.step_name,
      );
      this.filmstrip.box.classList.toggle("waiting", lacksMaps);
      this.#stripInputs = inputs;
    }
    this.filmstrip.mark(this.layer);
    return lacksMaps;
  }
}
