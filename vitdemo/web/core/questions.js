// From a scene to the server's answers.
import { bitmap, setAttribute } from "../viewer/dom.js";
import { Maps } from "../viewer/maps.js";
import { Query } from "./live-query.js";
import { dismiss, report, showError, showProgress } from "./notices.js";
import { brokenOff, LoggedOut, Refusal, Unavailable } from "./transport.js";

/** @import { Request } from "./requests.js" */
/** @import { Store } from "../scene/store.js" */
/** @import { Reply } from "./transport.js" */

/**
 * Yields each reply: those that were recorded or fetched ahead, and then the server's.
 * @param {Store} store @param {string} question @param {Request} request @param {AbortSignal} [signal]
 * @returns {AsyncGenerator<Reply>}
 */
export async function* replies(store, question, request, signal) {
  if (store.recording) return yield* await store.recording.repliesTo(question, request);
  const known = store.replies.repliesTo(question, request);
  if (known) return yield* known;
  const guessed = store.replies.firstReplyTo(question, request);
  if (guessed) yield guessed;
  if (guessed && !guessed.more) return;
  const stream = fromTheServer(store, question, request, signal);
  if (guessed) await stream.next();
  yield* stream;
}

/**
 * It sends the picture first if need be, and shows the progress of a model's download.
 * @param {Store} store @param {string} question @param {Request} request @param {AbortSignal} [signal]
 * @returns {AsyncGenerator<Reply>}
 */
async function* fromTheServer(store, question, request, signal, maySendAgain = true) {
  const picture = store.pictures.get(request.picture);
  const arrival = picture.ensureUploaded();
  const { name } = await arrival;
  const partner = request.second ? store.pictures.get(request.second) : null;
  const second = (await partner?.ensureUploaded().catch(blameSecond))?.name;
  const subject = {};
  let hasAnswered = false;
  try {
    for await (const reply of store.transport.replies(question, { ...request, picture: name, second }, signal)) {
      if (reply.status) {
        showProgress(subject, reply.status, reply.fraction);
      } else {
        dismiss(subject);
        hasAnswered = true;
        yield frozen(reply);
      }
    }
    if (!hasAnswered) throw brokenOff();
  } catch (error) {
    if (!(error instanceof Refusal && error.isForgotten)) throw error;
    if (!maySendAgain) throw new Unavailable("The server is too busy to keep your picture.");
    if (picture.ensureUploaded() === arrival) picture.forget(); // unless another question has sent it again already
    partner?.forget();
    yield* fromTheServer(store, question, request, signal, false);
  } finally {
    dismiss(subject);
  }
}

/** A reply may be cached, shown again and exported, so no widget may change it. @template T @param {T} value */
function frozen(value) {
  if (typeof value === "object" && value !== null) Object.values(Object.freeze(value)).forEach(frozen);
  return value;
}

/** @param {Error} error @returns {never} */
function blameSecond(error) {
  throw error instanceof Refusal ? new Refusal(error.message, { about: "second" }) : error;
}

/**
 * Resolves to the last reply.
 * @param {Store} store @param {string} question @param {Request} request @param {AbortSignal} [signal]
 * @returns {Promise<any>}
 */
export async function ask(store, question, request, signal) {
  let last;
  for await (const reply of replies(store, question, request, signal)) last = reply;
  return last;
}

/** The picture as the server read it. @param {Store} store @param {Request} request */
export const imageOf = (store, request) => store.pictures.image(request.picture);

/**
 * Resolves as soon as there is something to paint. The maps for pointing follow in the same reply.
 * @param {Store} store @param {string} question @param {Request} request @param {AbortSignal} signal
 * @returns {Promise<import("../viewer/viewer.js").Shown>}
 */
export async function askForMaps(store, question, request, signal) {
  const stream = replies(store, question, request, signal);
  const result = (await stream.next()).value;
  const kind = result.is_features ? "features" : request.view?.kind; // Compare shows those for a model with no classes
  const maps = new Maps(result, async (other, view) => {
    try {
      return await ask(store, other, { ...request, view: { ...request.view, kind, ...view } });
    } catch (error) {
      if (!(error instanceof Refusal)) throw error;
      report(error);
      return null;
    }
  });
  const finished = readToTheEnd(stream).then((last) => maps.finish(last?.patch_maps));
  if (store.recording?.source.hasEveryLayer) await finished.then(() => maps.fetchEveryLayer());
  await maps.decodePartner();
  return { maps, picture: await (result.picture ? bitmap(result.picture) : imageOf(store, request)) };
}

/** A failure here loses only what can be asked for again. @param {AsyncGenerator<Reply>} stream */
async function readToTheEnd(stream) {
  let last;
  try {
    for await (const reply of stream) last = reply;
  } catch {}
  return last;
}

/**
 * A query that follows the scene. `draw` runs whenever the scene or the answer has changed.
 * By default a refusal takes back the choice at fault.
 * @template Wanted, Answer
 * @param {Store} store
 * @param {Omit<import("./live-query.js").Options<Wanted, Answer>, "onChange"> & {
 *   request: () => Wanted | null, draw: (query: Query<Wanted, Answer>) => void }} options
 */
export function follow(store, { request, draw, ...options }) {
  /** @type {Query<Wanted, Answer>} */
  const query = new Query({ onRefusal: (refusal) => store.refused(refusal), ...options, onChange: update });

  function update() {
    query.want(request());
    if (query.error instanceof LoggedOut) showError(query.error.message, LoggedOut);
    else if (query.error instanceof Unavailable) showProgress(query, `${query.error.message} Trying again…`);
    else dismiss(query);
    draw(query);
  }

  store.recording?.queries.push(query);
  store.subscribe(update);
  return { query, update };
}

/**
 * Says on a tab whether what it shows is the answer to the scene. Tests and benchmarks count its paints.
 * @param {HTMLElement} tab @param {boolean} isBusy
 */
export function markBusy(tab, isBusy) {
  const wasBusy = tab.getAttribute("aria-busy") === "true";
  setAttribute(tab, "aria-busy", String(isBusy));
  if (wasBusy && !isBusy) tab.dataset.paints = String(Number(tab.dataset.paints ?? 0) + 1);
}
