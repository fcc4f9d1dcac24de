// Validates a scene: every value that its model cannot take is replaced by the default.
import { LOOKS } from "../viewer/looks.js";
import { can, canBeTested, canGive, compareFamilies, givesValues, modelOf } from "./catalogue.js";
import { offeredSetups } from "./compare-setups.js";
import { boundedEdits } from "./edits.js";
import { firstScene, isOwn, merged, TABS } from "./scene.js";
import { fitPhraseLimits, phrasesOf, tidyPhrases } from "./typed-classes.js";
import { asIndex, isFraction } from "./values.js";

/** @import { Catalogue } from "./catalogue.js" */
/** @import { Scene } from "./scene.js" */

/** @type {Record<string, (string | null)[]>} The panels that each tab can open. */
const PANELS = { explore: ["what-if", "test"], compare: ["what-if", "sweep"], inside: ["code"], train: [] };

/** @param {Scene} scene @param {Catalogue} catalogue */
export function withinBounds(scene, catalogue) {
  const model = modelOf(catalogue, scene.model);
  const { depth, heads } = model;
  const typed = tidyPhrases(scene.phrases ?? []);
  const phrases = typed.length && fitPhraseLimits(typed, catalogue) ? typed : null;
  const classes = can(model, "typed_classes") ? phrasesOf({ ...scene, phrases }, catalogue).length : model.classes;
  const isOnOffer = scene.second !== null && (isOwn(scene.second) || catalogue.examples.includes(scene.second));
  const { view, compare, inside, train } = scene;
  const usual = firstScene(catalogue);
  const tab = TABS.includes(scene.tab) ? scene.tab : usual.tab;
  const target = asIndex(view.target, classes);
  const kind = canGive(model, view.kind, catalogue) ? view.kind : model.default_kind;
  const isInCompare = compareFamilies(catalogue).some(({ name }) => name === compare.kind);
  /** @type {Record<string, boolean | undefined>} */
  const isPossible = { test: Boolean(canBeTested(model, kind, catalogue)), sweep: can(model, "patch_size") };
  const hasPanel = PANELS[tab].includes(scene.panel) && isPossible[scene.panel ?? ""] !== false;
  const firstInCompare =
    compareFamilies(catalogue).find(({ name }) => canGive(model, name, catalogue))?.name ?? usual.compare.kind;
  return merged(scene, {
    tab,
    phrases,
    second: isOnOffer ? scene.second : null,
    live: scene.live && tab === "explore",
    panel: hasPanel ? scene.panel : null,
    slide: scene.presenting || scene.slide?.answer ? scene.slide : null,
    view: {
      kind,
      layer: asIndex(view.layer, depth),
      patch: asIndex(view.patch),
      head: asIndex(view.head, heads),
      sinks: view.sinks && can(model, "attention"),
      target,
      against: target === null || view.against === target || givesValues(model) ? null : asIndex(view.against, classes),
      look: LOOKS.some(({ look }) => look === view.look) ? view.look : usual.view.look,
      fusion: ["mean", "max", "min"].includes(view.fusion) ? view.fusion : usual.view.fusion,
      discard: view.discard >= 0 && view.discard < 1 ? view.discard : usual.view.discard,
      opacity: isFraction(view.opacity) ? view.opacity : usual.view.opacity,
    },
    edits: boundedEdits(scene.edits, model),
    compare: {
      setups: offeredSetups(scene, catalogue),
      kind: isInCompare && canGive(model, compare.kind, catalogue) ? compare.kind : firstInCompare,
      depth: isFraction(compare.depth) ? compare.depth : usual.compare.depth,
      spot: compare.spot?.length === 2 && compare.spot.every(isFraction) ? compare.spot : null,
    },
    inside: {
      step: asIndex(inside.step, catalogue.steps.length) ?? 0,
      substep: asIndex(inside.substep, 1 + (catalogue.steps[inside.step]?.substeps.length ?? 0)) ?? 0,
      aside: inside.aside && Boolean(catalogue.steps[inside.step]?.aside),
      layer: asIndex(inside.layer, depth) ?? 0,
      head: asIndex(inside.head, heads) ?? 0,
      patch: asIndex(inside.patch),
      neuron: asIndex(inside.neuron, model.neurons),
      seed: asIndex(inside.seed) ?? 0,
    },
    train: { moment: asIndex(train.moment) },
  });
}
