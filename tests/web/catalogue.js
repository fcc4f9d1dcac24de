// A small catalogue, and a source of random scenes.
import { change } from "../../vitdemo/web/scene/change.js";
import { editing, undoing } from "../../vitdemo/web/scene/edits.js";
import { firstScene, TABS } from "../../vitdemo/web/scene/scene.js";
import { toggling } from "../../vitdemo/web/scene/switches.js";
import { LOOKS } from "../../vitdemo/web/viewer/looks.js";

const vit = {
  capabilities: ["attention", "tokens", "switches", "patch_size", "classes"],
  default_kind: "rollout",
  class_set: "ImageNet",
  input_size: [224, 224],
  has_fixed_grid: false,
  patch_sizes: [8, 16, 32],
  patch_size: 16,
  depth: 12,
  heads: 3,
  neurons: 100,
  classes: 1000,
};

function kind(name, family, needs, options, more) {
  return { name, family, needs, options, can_be_tested: true, ...more };
}

export const catalogue = {
  examples: ["parrot", "my dog & me.jpg"],
  model: "small",
  models: [
    { ...vit, name: "small" },
    { ...vit, name: "large", depth: 24, heads: 16, downloaded: false },
    { ...vit, name: "hybrid", patch_size: 32 },
    {
      ...vit,
      name: "hf-hub:owner/a,b*c@main",
      classes: 0,
      class_set: "none",
      default_kind: "features",
      capabilities: ["attention", "tokens", "switches"],
    },
    {
      ...vit,
      name: "run-1",
      input_size: [32, 32],
      has_fixed_grid: true,
      patch_sizes: [2, 4],
      patch_size: 4,
      depth: 2,
      classes: 2,
      class_set: "own",
    },
    {
      ...vit,
      name: "reader",
      classes: 0,
      capabilities: [...vit.capabilities, "typed_classes"],
      class_set: "typed",
      has_fixed_grid: true,
    },
    {
      ...vit,
      name: "cnn",
      patch_sizes: [32],
      patch_size: 32,
      depth: 0,
      heads: 0,
      neurons: 0,
      capabilities: ["classes"],
      downloaded: true,
    },
  ],
  kinds: [
    kind("rollout", "rollout", ["attention"], ["layer", "patch", "fine"]),
    kind("classic", "rollout", ["attention"], ["layer", "patch", "fusion", "discard", "fine"]),
    kind("attention", "attention", ["attention"], ["layer", "patch", "head"]),
    kind("class", "class", ["classes"], ["target", "against", "fine"]),
    kind("chefer", "class", ["classes", "attention"], ["target", "against", "fine"]),
    kind("features", "features", ["tokens"], ["layer", "patch"], {
      can_be_tested: false,
      takes_second_picture: true,
    }),
  ],
  families: ["rollout", "class", "attention", "features"].map((name) => ({ name, in_compare: name !== "attention" })),
  example_phrases: { dog: ["a dog", "a cat"] },
  other_phrases: ["a person"],
  phrase_limits: { count: 3, letters: 20 },
  steps: [[], ["patch"], ["layer"]].map((depends_on) => ({
    depends_on,
    substeps: [{ name: "Sum", depends_on }],
    aside: { name: "More", depends_on },
  })),
};

/** The first scene after each of these changes in turn. */
export function after(...changes) {
  return changes.reduce(
    (scene, each) => change(scene, typeof each === "function" ? each(scene) : each, catalogue),
    firstScene(catalogue),
  );
}

export function* randomScenes(count, seed = 1) {
  let state = seed;
  function pick(list) {
    state = (state * 48271) % 2147483647;
    return list[state % list.length];
  }
  const number = () => pick([0, 1, 2, 11, 23, 500]);
  const setup = () => ({ model: pick(catalogue.models).name, patch_size: pick([4, 16, 32]) });
  const moves = [
    () => ({ tab: pick(TABS) }),
    () => ({ picture: pick([...catalogue.examples, "own:1"]) }),
    () => ({ model: pick(catalogue.models).name }),
    () => ({ patch_size: pick([2, 8, 32]) }),
    () => ({ panel: pick([null, "what-if", "test", "sweep", "code"]), presenting: pick([false, true]) }),
    () => ({ view: { kind: pick(catalogue.kinds).name, fusion: pick(["mean", "max"]), discard: pick([0, 0.35]) } }),
    () => ({ view: { [pick(["layer", "patch", "head", "target"])]: number(), sinks: pick([false, true]) } }),
    () => ({ view: { opacity: pick([0, 0.6]), grid_lines: pick([false, true]) } }),
    (scene) => editing(scene, { erased: [number(), 3], shift: [number() - 2, 2], shuffle: pick([null, 0, 9]) }),
    () => ({ view: { against: number(), fine: pick([false, true]), look: pick(LOOKS).look } }),
    () => ({ adapted: pick([false, true]), second: pick([null, "parrot", "own:2"]) }),
    () => ({ phrases: pick([null, ["a mug"], ["a & b", "x, y", "一只猫"]]) }),
    () => ({ inside: { substep: pick([0, 1, 2]) } }),
    () => ({ inside: { aside: pick([false, true]) } }),
    (scene) => editing(scene, { positions: pick([false, true]) }),
    (scene) => toggling(scene, pick(["heads", "neurons"]), [number(), number()]),
    (scene) => toggling(scene, "layers", number()),
    undoing,
    () => ({
      compare: {
        setups: [setup(), setup()],
        kind: pick(["rollout", "class", "features"]),
        depth: 0.25,
        spot: [0.1, 1],
      },
    }),
    () => ({ inside: { [pick(["step", "layer", "head", "patch", "neuron", "seed"])]: number() } }),
    () => ({ train: { run: "run-1", moment: number(), hidden: ["run-1", "run-2"] } }),
  ];
  let scene = firstScene(catalogue);
  for (let i = 0; i < count; i++) {
    scene = change(scene, pick(moves)(scene), catalogue);
    yield scene;
  }
}
