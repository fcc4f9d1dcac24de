// Runs the panel of layers and attention heads: it asks what each does to a class, and puts that into words.
import { followScene } from "../core/follow-scene.js";
import { ask, replies } from "../core/questions.js";
import { mergeReplies } from "../core/reply-stream.js";
import { effectsRequest, headMapsRequest, passOf } from "../core/requests.js";
import { can, givesValues, shownKind, takes } from "../scene/catalogue.js";
import { isOff, toggling } from "../scene/switches.js";
import { same } from "../scene/values.js";
import { setAttribute, setText } from "../viewer/dom.js";
import { Refusal } from "../viewer/errors.js";
import { setTextWithTerms } from "../viewer/terms.js";
import { effectColour, HeadGrid } from "./head-grid.js";
import { fillList } from "./shared-controls.js";

/** @import { Store } from "../scene/store.js" */
/** @import { EffectsReply, HeadMapsReply, LayerEffects } from "../wire.js" */
/** @import { Spot } from "./head-grid.js" */
/** @import { OnScreen } from "./what-if.js" */

const ADVICE = {
  mouse: "Point at a head to see it, and click to switch it off. Click a number to keep a head or layer on show.",
  touch: "Tap a head to switch it off. To see a head, slide a finger to it, or tap its numbers.",
};

/**
 * @param {Store} store
 * @param {Record<string, any>} page
 * @param {() => OnScreen} onScreen
 * @param {() => void} redraw It is called when `preview` would return something else.
 */
export function headPanel(store, page, onScreen, redraw) {
  /** @type {Spot | null} */
  let pointed = null;
  /** @type {{ about: string, reply: EffectsReply } | null} The colours stay until those after a switch arrive. */
  let coloured = null;
  let drawnScene = store.scene;
  const isOpen = () => store.scene.tab === "explore" && takes(shownKind(store), "head");
  const chosen = () => ({ layer: store.scene.view.layer ?? store.model.depth - 1, head: store.scene.view.head });
  /** @param {number} layer @param {number | null} head */
  const isPartOff = (layer, head) =>
    head === null ? isOff(store.scene.edits, "layers", layer) : isOff(store.scene.edits, "heads", [layer, head]);

  /** The map has the first claim on the server, and a camera's frames come too quickly for any further question. */
  function mayAsk() {
    const request = onScreen()?.request;
    return isOpen() && !store.scene.live && request && same(passOf(request), passOf(effectsRequest(store)));
  }

  const grid = new HeadGrid(
    {
      onPoint(spot) {
        if (spot === pointed) return;
        pointed = spot;
        describe();
        redraw();
      },
      onChoose: (view) => store.go({ view }),
      onSwitch(layer, head) {
        const { scene } = store;
        store.go(head === null ? toggling(scene, "layers", layer) : toggling(scene, "heads", [layer, head]));
      },
    },
    page.headReadout.id,
  );
  page.headGrid.append(grid.element);
  page.headScale.style.background = `linear-gradient(to right, ${[-1, -0.25, 0, 0.25, 1].map(effectColour)})`;
  page.headClass.onchange = () => store.go({ view: { target: Number(page.headClass.value) } });

  const ofKeptPatch = followScene(store, {
    request: () => (mayAsk() ? headMapsRequest(store) : null),
    /** @returns {Promise<HeadMapsReply>} */
    load: (request, signal) => ask(store, "maps_of_heads", request, signal),
    onRefusal: () => {}, // The map's own request deals with a patch that does not exist.
    draw: () => pointed && redraw(),
  });

  const effects = followScene(store, {
    request: () => (mayAsk() && can(store.model, "classes") ? effectsRequest(store) : null),
    delay: 50, // This lets the map be painted first.
    /** @returns {Promise<EffectsReply>} */
    load: (request, signal, publish) => mergeReplies(replies(store, "head_effects", request, signal), publish),
    onRefusal: () => {}, // The legend gives the reason.
    draw({ answer, error, isBusy }) {
      const [before, { tab, slide, model }] = [drawnScene, store.scene];
      drawnScene = store.scene;
      const opensByClick = page.heads.hidden && onScreen() !== null && before.tab === tab && before.slide === slide;
      page.heads.hidden = !isOpen();
      page.tab.classList.toggle("with-heads", isOpen());
      if (!isOpen() || before.model !== model) pointed = null; // A key can change both under the pointer.
      if (!isOpen()) return;
      const about = JSON.stringify({ ...effectsRequest(store), edits: null });
      if (answer) coloured = { about, reply: answer };
      else if (coloured?.about !== about || store.scene.live || error instanceof Refusal) coloured = null;
      else if (coloured.reply.done) coloured = { about, reply: asEstimate(coloured.reply) };
      grid.show(store.model, chosen(), isPartOff, coloured?.reply.layers ?? null);
      page.heads.style.setProperty("--layers", store.model.depth);
      page.heads.style.setProperty("--heads", store.model.heads);
      drawLegend(error instanceof Refusal ? error.message : "");
      setAttribute(page.headProgress, "aria-busy", String(isBusy));
      describe();
      if (opensByClick) page.heads.scrollIntoView({ block: "nearest" }); // On a phone it is below the screen's edge.
    },
  });

  /** @param {string} refusal */
  function drawLegend(refusal) {
    const { model, scene } = store;
    const hasColours = can(model, "classes") && !scene.live;
    page.headTitle.hidden = page.headLegend.hidden = !hasColours;
    const reply = coloured?.reply;
    const listed = onScreen()?.answer.maps.result.classes ?? [];
    const isListed = !reply || listed.some(({ index }) => index === reply.target);
    const classes = isListed ? listed : [...listed, { index: reply.target, label: reply.label }];
    const options = classes.map(({ index, label }) => ({ value: index, text: label }));
    fillList(page.headClass, options, reply?.target ?? scene.view.target ?? options[0]?.value ?? "");
    setText(page.headProgress, refusal || progress(store, reply));
  }

  function describe() {
    const { layer, head } = pointed ?? chosen();
    const ofLayer = layer === undefined ? undefined : coloured?.reply.layers[layer];
    const isPart = layer !== undefined && head !== undefined && (pointed !== null || head !== null);
    const advice = matchMedia("(hover: hover)").matches ? ADVICE.mouse : ADVICE.touch;
    const text = isPart ? aboutPart(store, layer, head, isPartOff(layer, head), ofLayer) : advice;
    setTextWithTerms(page.headReadout, text, ["layer"]);
  }

  return {
    /** Call this when another result is on the screen. */
    update() {
      ofKeptPatch.update();
      effects.update();
    },

    /**
     * Returns the maps and the layer to show in place of the result's own, while a head is pointed at.
     * @param {import("../viewer/maps.js").Maps} maps
     */
    preview(maps) {
      const { layer, head } = { ...chosen(), ...pointed };
      const request = onScreen()?.request;
      // A newly chosen head also shows at once, before its own result arrives.
      const isNew = head !== request?.view?.head;
      if (!isOpen() || !maps.result.heads || request?.model !== store.scene.model || !(pointed || isNew)) return null;
      return { maps: isNew ? maps.ofHead(head, ofKeptPatch.query.answer?.heads) : maps, layer };
    },
  };
}

/** After a switch, the exact effects from before it are only an estimate. @param {EffectsReply} reply */
function asEstimate(reply) {
  return { ...reply, done: 0, layers: reply.layers.map((layer) => ({ ...layer, is_exact: false, answers: null })) };
}

/** Returns a sentence on what the colours are so far. @param {Store} store @param {EffectsReply | undefined} reply */
function progress({ model, scene }, reply) {
  if (!can(model, "classes")) return "This model has no classes, so the grid has no colours.";
  if (scene.live) return "The grid gets its colours when you take the photo.";
  if (!reply) return "The effects are being estimated…";
  const exact = reply.layers.filter(({ is_exact }) => is_exact).length;
  if (exact === model.depth) return "All colours are exact values.";
  if (reply.done === 1) return "Dots are rough estimates. Exact values take too long at this size.";
  return `Dots are rough estimates. ${exact} of ${model.depth} layers are exact so far.`;
}

/**
 * Returns what a switch of this head, or of the whole layer, would do.
 * @param {Store} store @param {number} layer @param {number | null} head @param {boolean} isPartOff
 * @param {LayerEffects | undefined} known
 */
function aboutPart({ model, scene }, layer, head, isPartOff, known) {
  const name = head === null ? `layer ${layer + 1}` : `head ${head + 1} of layer ${layer + 1}`;
  if (head !== null && isOff(scene.edits, "layers", layer)) return `Layer ${layer + 1} is skipped, with all its heads.`;
  const place = head ?? model.heads;
  if (known?.effects[place] === undefined) return `This is ${name}, which is ${isPartOff ? "off" : "on"}.`;
  const change = isPartOff ? known.effects[place] : -known.effects[place];
  const subject = givesValues(model) ? "the value" : "the class";
  const verb = change < 0 ? "fall" : "rise";
  const amount = `${givesValues(model) ? "" : "log-odds "}${change < 0 ? "−" : "+"}${Number(Math.abs(change).toPrecision(2))}`;
  const outcome = known.is_exact ? `${verb}s` : `is estimated to ${verb}`;
  const answer = known.answers ? ` to ${known.answers[place]}` : "";
  return `${isPartOff ? `With ${name} on again` : `Without ${name}`}, ${subject} ${outcome}${answer} (${amount}).`;
}
