// Answers questions about a picture, from the reply cache if it can, and otherwise from the server.
import { retryIfExpired } from "../pictures/upload.js";
import { bitmap } from "../viewer/dom.js";
import { blame, Refusal, Unavailable, UploadExpired } from "../viewer/errors.js";
import { Maps } from "../viewer/maps.js";
import { report } from "./notices.js";
import { mergeReplies, openReplies, repliesToCache } from "./reply-stream.js";

/** @import { Request } from "./requests.js" */
/** @import { Store } from "../scene/store.js" */
/** @import { Shown } from "../viewer/viewer.js" */
/** @import { Reply } from "./transport.js" */

/**
 * Yields each reply to a question. If the cache has only the first replies, the server supplies the rest.
 * @param {Store} store @param {string} question @param {Request} request @param {AbortSignal} [signal]
 * @returns {AsyncGenerator<Reply>}
 */
export async function* replies(store, question, request, signal) {
  const cached = (await store.replies.get(question, request)) ?? [];
  yield* cached;
  if (cached.length && !cached.at(-1)?.more) return;
  const stream = uncachedReplies(store, question, request, signal);
  for (const _ of cached) await stream.next();
  yield* stream;
}

/**
 * Returns the whole answer to a question.
 * @param {Store} store @param {string} question @param {Request} request @param {AbortSignal} [signal]
 */
export const ask = (store, question, request, signal) => mergeReplies(replies(store, question, request, signal));

/**
 * Returns the whole answer and caches it. Callers that ask while it is on its way share one request.
 * @param {Store} store @param {string} question @param {Request} request
 */
export function askAndCache(store, question, request) {
  if (!store.replies.get(question, request)) {
    store.replies.add(question, request, repliesToCache(uncachedReplies(store, question, request)));
  }
  return ask(store, question, request);
}

/**
 * Returns the maps and the picture as soon as they can be painted. The maps of single patches follow in the same stream.
 * @param {Store} store @param {string} question @param {Request} request @param {AbortSignal} signal
 * @returns {Promise<Shown>}
 */
export async function askForMaps(store, question, request, signal) {
  const stream = replies(store, question, request, signal);
  const result = (await stream.next()).value;
  const kind = result.is_features ? "features" : request.view?.kind; // Compare shows those for a model with no classes
  const maps = new Maps(result, (other, view) =>
    ask(store, other, { ...request, view: { ...request.view, kind, ...view } }).catch((error) => {
      if (error instanceof Refusal) report(error);
      throw error;
    }),
  );
  // If the rest of the stream fails, the viewer fetches each map when it is needed.
  const finished = mergeReplies(stream).then(
    (rest) => maps.finish(rest.patch_maps),
    () => maps.finish(),
  );
  if (store.recording?.source.hasEveryLayer) await finished.then(() => maps.fetchEveryLayer());
  await maps.decodePartner();
  return { maps, picture: await (result.picture ? bitmap(result.picture) : store.pictures.image(request.picture)) };
}

/**
 * Yields the replies of the server, or of the recording that stands in for it. It uploads the pictures if need be.
 * @param {Store} store @param {string} question @param {Request} request @param {AbortSignal} [signal]
 * @returns {AsyncGenerator<Reply>}
 */
async function* uncachedReplies({ recording, pictures, transport }, question, request, signal) {
  if (recording) return yield* await recording.repliesTo(question, request);

  /** @param {string} picture The server's name for it. */
  async function open(picture) {
    /** @param {string} [second] */
    const openWith = (second) =>
      openReplies(transport, question, { ...request, frame: undefined, picture, second }, signal);
    if (!request.second) return openWith();
    const second = pictures.get(request.second);
    await second.ensureUploaded().catch(blame("second"));
    return second.use(openWith);
  }

  yield* await retryIfExpired(() => pictures.get(request.picture).use(open)).catch((error) => {
    throw error instanceof UploadExpired ? new Unavailable("The server is too busy to keep your picture.") : error;
  });
}
