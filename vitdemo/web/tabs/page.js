// Starts the page: opens the scene of the address, and shows the tab that the scene names.
import { deleteOldPhotos } from "../core/browser-storage.js";
import { followVisiblePart } from "../core/iframe-viewport.js";
import { dismiss, noticeBox, showProgress } from "../core/notices.js";
import { startPrefetching } from "../core/prefetch.js";
import { Runs, visitorSecret } from "../core/training-runs.js";
import { Transport } from "../core/transport.js";
import { keepGallery } from "../pictures/gallery-storage.js";
import { presentQuery } from "../scene/browser-history.js";
import { compareFamilies, isClassMap, shownKind } from "../scene/catalogue.js";
import { undoing } from "../scene/edits.js";
import { TABS } from "../scene/scene.js";
import { Store } from "../scene/store.js";
import { keptTalk } from "../talks/talk.js";
import { setOverlays, setPalettes } from "../viewer/colours.js";
import { bytes, element, parts, setAttribute, setText } from "../viewer/dom.js";
import { setGlossary } from "../viewer/glossary.js";
import { followKeys } from "../viewer/keyboard.js";
import { explainTermsIn, markTermsIn } from "../viewer/terms.js";
import { acceptFiles } from "../widgets/file-inputs.js";
import { creditLine } from "../widgets/photo-credit.js";
import { TalkMenu } from "../widgets/talk-menu.js";
import { TalkPlayer } from "../widgets/talk-player.js";
import { compareTab } from "./compare.js";
import { exploreTab } from "./explore.js";
import { insideTab } from "./inside.js";
import { trainTab } from "./train.js";

/** @import { Setup } from "../wire.js" */

export { openRecording } from "../talks/recorded-server.js"; // talks/rehearsal.js calls it in its iframe.

/** @typedef {{ store: Store, runs: Runs, file: HTMLInputElement, player: TalkPlayer }} App */
/** @typedef {(event: KeyboardEvent) => boolean} KeyHandler It returns whether it used the key. */

/** @type {Record<string, (page: Record<string, any>, app: App) => KeyHandler>} */
const STARTERS = { explore: exploreTab, compare: compareTab, inside: insideTab, train: trainTab };

/**
 * @param {import("../viewer/gradio-component.js").Gradio} gradio
 * @param {string} api
 * @param {Setup} setup
 */
export async function start({ element: host, server }, api, setup) {
  const root = /** @type {HTMLElement} */ (host.querySelector(".page"));
  const markup = root.outerHTML;
  const store = new Store(setup, new Transport(api, visitorSecret(), () => server.connect(null)));
  store.transport.onSending = (body, fraction) =>
    fraction < 1 ? showProgress(body, "Sending…", fraction) : dismiss(body);
  store.transport.isOnThisMachine(); // The first question tells the server the result.
  const runs = new Runs(store);
  const runsKnown = runs.refresh();
  const talk = runsKnown.then(() => keptTalk(store)); // The talk's scenes may name runs.
  if (String(presentQuery()).includes("run-") || setup.talks.hosts) {
    // A scene that names a run can be read only once the runs are known.
    const message = host.appendChild(element("p"));
    runs.onChange = () => setText(message, runs.error ? `${runs.error.message} Trying again…` : "");
    await runsKnown;
    message.remove();
  }
  store.openPresentEntry();
  await Promise.allSettled([store.scene.slide && talk]); // The scene may show one of the talk's photos.

  const app = showPage(root, store, runs, () => talks.add());
  const talks = new TalkMenu({ store, runs, markup, moduleAddress: import.meta.url }, app.player, parts(root), talk);
  acceptFiles(app, setup.is_whole_page ? document.documentElement : root, (file) => talks.open(file));
  addEventListener("popstate", () => store.openPresentEntry());
  addEventListener("pagehide", () => store.pictures.forgetOthers());
  deleteOldPhotos().then(() => keepGallery(store));
  startPrefetching(store, root);
}

/**
 * Starts the parts of the page that also work without a server.
 * @param {HTMLElement} root @param {Store} store @param {Runs} runs @param {() => void} [addScene] @returns {App}
 */
export function showPage(root, store, runs, addScene) {
  const { setup } = store;
  const file = /** @type {HTMLInputElement} */ (root.querySelector(".picture-file"));
  const player = new TalkPlayer(store, root, parts(root));
  const app = { store, runs, file, player };
  setPalettes(bytes(setup.palette), bytes(setup.signed_palette));
  setOverlays(setup.overlays);
  setGlossary(setup.glossary);
  markTermsIn(root);
  explainTermsIn(root);
  document.documentElement.classList.toggle("vitdemo-alone", setup.is_whole_page);
  if (setup.is_whole_page) document.documentElement.lang = "en";
  root.append(creditLine(store), noticeBox);
  root.hidden = false;
  followVisiblePart();

  /** @type {Record<string, KeyHandler>} A tab is built when it is first opened. */
  const started = {};
  const buttons = [...root.querySelectorAll("[role=tab]")];
  const panels = TABS.map((name) => /** @type {HTMLElement} */ (root.querySelector(`.${name}`)));
  store.subscribe(() => {
    for (const [place, name] of TABS.entries()) {
      const isOpen = name === store.scene.tab;
      setAttribute(buttons[place], "aria-selected", String(isOpen));
      panels[place].hidden = !isOpen;
      if (isOpen) started[name] ??= STARTERS[name]({ ...parts(panels[place]), tab: panels[place] }, app);
    }
  });
  for (const [place, tab] of TABS.entries()) {
    buttons[place].addEventListener("click", () => {
      // Compare continues with a map that Explore shows, unless it is the usual map or is about one class.
      const kind = shownKind(store);
      const isOffered = compareFamilies(store.catalogue)
        .slice(1)
        .some(({ name }) => name === kind.name);
      const continues = tab === "compare" && store.scene.tab === "explore" && isOffered && !isClassMap(kind);
      store.go({ tab, compare: continues ? { kind: kind.name } : {} });
    });
  }

  followKeys(root, setup.is_whole_page, (event) => {
    if (event.ctrlKey || event.metaKey) {
      const isUndo = event.key === "z" && store.scene.tab !== "train";
      if (isUndo) store.go(undoing(store.scene));
      return isUndo;
    }
    if (event.key.toLowerCase() !== "t")
      return player.clickerKey(event) || started[store.scene.tab](event) || player.key(event);
    addScene?.();
    return true;
  });
  return app;
}
