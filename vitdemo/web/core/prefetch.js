// While a visitor looks at Explore, this fetches what they are likely to click next.
import { hasClasses, isClassMap } from "../scene/catalogue.js";
import { UNEDITED } from "../scene/edits.js";
import { same } from "../scene/values.js";
import { sleep } from "../viewer/dom.js";
import { isFine, mapRequest } from "./requests.js";
import { Unavailable } from "./transport.js";

/** @import { Changes, Scene } from "../scene/scene.js" */
/** @import { Store } from "../scene/store.js" */

const PAUSE = 500; // milliseconds with no gesture, before the first guess
const FIRST_RETRY = 1000;
const LATEST_RETRY = 30_000;
const NEXT_EXAMPLES = 8;

/** @param {Store} store @param {HTMLElement} root */
export function startPrefetching(store, root) {
  let guessing = new AbortController();
  /** @type {ReturnType<typeof setTimeout> | undefined} */
  let timer;

  function restart() {
    guessing.abort();
    guessing = new AbortController();
    clearTimeout(timer);
    timer = setTimeout(() => {
      if (root.querySelector(".explore[aria-busy=true]:not([hidden])")) restart();
      else if (isWorthGuessing(store)) fetchAll(store, guessing.signal);
    }, PAUSE);
  }

  store.subscribe(restart);
  document.addEventListener("visibilitychange", restart);
}

/** @param {Store} store */
function isWorthGuessing(store) {
  const { tab, live, edits } = store.scene;
  const { saveData, type } = /** @type {any} */ (navigator).connection ?? {};
  const isMetered = saveData || type === "cellular";
  const isOccupied = live || store.folder || isFine(store) || !same(edits, UNEDITED);
  return tab === "explore" && !isMetered && !isOccupied && !document.hidden;
}

/** The likeliest first. @param {Store} store @returns {Changes[]} */
function likelyClicks({ scene, model, catalogue }) {
  const { examples, models } = catalogue;
  const after = examples.indexOf(scene.picture) + 1;
  const pictures = [...examples.slice(after), ...examples.slice(0, after)].slice(0, NEXT_EXAMPLES);
  const asksWhy = hasClasses(model) && !isClassMap(catalogue, scene.view.kind);
  return [
    ...pictures.map((picture) => ({ picture })),
    ...[...model.patch_sizes].reverse().map((patch_size) => ({ patch_size })),
    ...(asksWhy ? [{ view: { kind: "class" } }] : []),
    ...models.filter(({ is_vit, downloaded }) => is_vit && downloaded).map(({ name }) => ({ model: name })),
  ];
}

/** One at a time. A server that has other work says so, and is asked less and less often. @param {Store} store @param {AbortSignal} signal */
async function fetchAll(store, signal) {
  const waiting = likelyClicks(store).map((click) => store.preview(click));
  let retry = FIRST_RETRY;
  while (waiting.length && !signal.aborted) {
    const scene = /** @type {Scene} */ (waiting.shift());
    const request = mapRequest({ scene, catalogue: store.catalogue });
    try {
      const reply = await store.replies.guess(request, signal);
      // A click on the first class names it, and has the same answer.
      const { view } = request;
      if (view.kind === "class" && view.target === null && view.against === null) {
        store.replies.keepGuess({ ...request, view: { ...view, target: reply.target } }, reply);
      }
    } catch (error) {
      if (!(error instanceof Unavailable)) continue;
      waiting.unshift(scene);
      await sleep(retry);
      retry = Math.min(2 * retry, LATEST_RETRY);
    }
  }
}
