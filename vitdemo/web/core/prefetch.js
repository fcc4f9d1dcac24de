// Prefetches the maps that a visitor is likely to click next, while they look at the Explore tab.
import { can, canGive, defaultClassMap, isClassMap, shownKind } from "../scene/catalogue.js";
import { UNEDITED } from "../scene/edits.js";
import { same } from "../scene/values.js";
import { retry } from "../viewer/retry.js";
import { ask } from "./questions.js";
import { isFine, mapRequest } from "./requests.js";

/** @import { Changes } from "../scene/scene.js" */
/** @import { Store } from "../scene/store.js" */
/** @import { ShowReply } from "../wire.js" */
/** @import { SceneRequest } from "./message-types.js" */

const PAUSE = 500; // Prefetching starts after this many milliseconds without a change of scene.
const NEXT_EXAMPLES = 8;

/** @param {Store} store @param {HTMLElement} root */
export function startPrefetching(store, root) {
  let prefetching = new AbortController();
  /** @type {ReturnType<typeof setTimeout> | undefined} */
  let timer;

  function restart() {
    prefetching.abort();
    prefetching = new AbortController();
    clearTimeout(timer);
    timer = setTimeout(() => {
      if (root.querySelector(".explore[aria-busy=true]:not([hidden])")) restart();
      else if (isWorthPrefetching(store)) prefetchAll(store, prefetching.signal);
    }, PAUSE);
  }

  store.subscribe(restart);
  document.addEventListener("visibilitychange", restart);
}

/** @param {Store} store */
function isWorthPrefetching(store) {
  const { tab, live, edits } = store.scene;
  const { saveData, type } = /** @type {any} */ (navigator).connection ?? {};
  const isMetered = saveData || type === "cellular";
  const isOccupied = live || store.folder || isFine(store) || !same(edits, UNEDITED);
  return tab === "explore" && !isMetered && !isOccupied && !document.hidden;
}

/** Returns the changes that the next click may make, the likeliest first. @param {Store} store @returns {Changes[]} */
function likelyClicks({ scene, model, catalogue }) {
  const { examples, models } = catalogue;
  const after = examples.indexOf(scene.picture) + 1;
  const pictures = [...examples.slice(after), ...examples.slice(0, after)].slice(0, NEXT_EXAMPLES);
  const classMap = defaultClassMap(catalogue);
  const asksWhy = canGive(model, classMap, catalogue) && !isClassMap(shownKind({ scene, catalogue }));
  return [
    ...pictures.map((picture) => ({ picture })),
    ...[...model.patch_sizes].reverse().map((patch_size) => ({ patch_size })),
    ...(asksWhy ? [{ view: { kind: classMap } }] : []),
    ...models.filter((each) => can(each, "attention") && each.downloaded).map(({ name }) => ({ model: name })),
  ];
}

/**
 * Prefetches one scene at a time. A busy server is asked less and less often.
 * @param {Store} store @param {AbortSignal} signal
 */
async function prefetchAll(store, signal) {
  for (const scene of likelyClicks(store).map((click) => store.preview(click))) {
    const request = mapRequest({ scene, catalogue: store.catalogue });
    const options = { signal, firstPause: 1000, longestPause: 30_000 };
    await retry(() => prefetch(store, request, signal), options).catch(() => {}); // A real click will report the error.
  }
}

/**
 * Caches the first reply to a request, which is all that the first paint needs.
 * @param {Store} store @param {SceneRequest<"show">} request @param {AbortSignal} signal
 */
async function prefetch(store, request, signal) {
  const [cached] = (await store.replies.get("show", request)) ?? [];
  const reply = /** @type {ShowReply} */ (cached ?? Object.freeze(await ask(store, "prefetch", request, signal)));
  await store.pictures.image(request.picture);
  store.replies.add("show", request, [reply]);
  // A click on the most probable class names that class in its request, but has the same answer.
  const { view } = request;
  if (view?.target === null && view.against === null) {
    store.replies.add("show", { ...request, view: { ...view, target: reply.target } }, [reply]);
  }
}
