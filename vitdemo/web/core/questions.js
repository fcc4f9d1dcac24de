// Answers questions about a picture, from the reply cache if it can, and otherwise from the server.
import { retryIfExpired } from "../pictures/upload.js";
import { bitmap } from "../viewer/dom.js";
import { blame, Refusal, Unavailable, UploadExpired } from "../viewer/errors.js";
import { Maps } from "../viewer/maps.js";
import { report } from "./notices.js";
import { mergeReplies, openReplies, promisesMore, repliesToCache } from "./reply-stream.js";

/** @import { Store } from "../scene/store.js" */
/** @import { ShowReply } from "../wire.js" */
/** @import { PictureQuestion, ReplyTo, SceneRequest } from "./message-types.js" */

/**
 * Yields each reply to a question. If the cache has only the first replies, the server supplies the rest.
 * @template {PictureQuestion} Q
 * @param {Store} store @param {Q} question @param {SceneRequest<Q>} request @param {AbortSignal} [signal]
 * @returns {AsyncGenerator<ReplyTo<Q>>}
 */
export async function* replies(store, question, request, signal) {
  const cached = (await store.replies.get(question, request)) ?? [];
  yield* cached;
  if (cached.length && !promisesMore(cached[cached.length - 1])) return;
  const stream = uncachedReplies(store, question, request, signal);
  for (const _ of cached) await stream.next();
  yield* stream;
}

/**
 * Returns the whole answer to a question.
 * @template {PictureQuestion} Q
 * @param {Store} store @param {Q} question @param {SceneRequest<Q>} request @param {AbortSignal} [signal]
 */
export const ask = (store, question, request, signal) => mergeReplies(replies(store, question, request, signal));

/**
 * Returns the whole answer and caches it. Callers that ask while it is on its way share one request.
 * @template {PictureQuestion} Q
 * @param {Store} store @param {Q} question @param {SceneRequest<Q>} request
 */
export function askAndCache(store, question, request) {
  if (!store.replies.get(question, request)) {
    store.replies.add(question, request, repliesToCache(uncachedReplies(store, question, request)));
  }
  return ask(store, question, request);
}

/**
 * Returns the maps and the picture as soon as they can be painted. The maps of single patches follow in the same
 * stream.
 * @template {"show" | "column"} Q
 * @param {Store} store @param {Q} question @param {SceneRequest<"show">} request @param {AbortSignal} signal
 */
export async function askForMaps(store, question, request, signal) {
  const stream = replies(store, /** @type {"show" | "column"} */ (question), request, signal);
  /** @type {Extract<ReplyTo<Q>, ShowReply>} */
  const result = (await stream.next()).value;
  const { kind } = result; // Compare may have replaced a kind that this model cannot give.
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
  const picture = await (result.picture ? bitmap(result.picture) : store.pictures.image(request.picture));
  return { maps, picture, result };
}

/**
 * Yields the replies of the server, or of the recording that stands in for it. It uploads the pictures if need be.
 * @template {PictureQuestion} Q
 * @param {Store} store @param {Q} question @param {SceneRequest<Q>} request @param {AbortSignal} [signal]
 * @returns {AsyncGenerator<ReplyTo<Q>>}
 */
async function* uncachedReplies({ recording, pictures, transport }, question, request, signal) {
  if (recording) return yield* await recording.repliesTo(question, request);

  /**
   * Uploads the photos that are searched, and then opens the stream. A file that is no picture is left out.
   * @param {string[]} photos @param {(names: string[]) => ReturnType<typeof openReplies<Q>>} openWith
   * @returns {ReturnType<typeof openReplies<Q>>}
   */
  async function usingPhotos([first, ...rest], openWith) {
    if (first === undefined) return openWith([]);
    const photo = pictures.get(first);
    try {
      await photo.ensureUploaded();
    } catch (error) {
      if (error instanceof Refusal) return usingPhotos(rest, openWith);
      throw error;
    }
    return photo.use((name) => usingPhotos(rest, (names) => openWith([name, ...names])));
  }

  /** @param {string} picture The server's name for it. */
  async function open(picture) {
    /** @param {{ second?: string, photos?: string[] }} others The server's names for the request's other pictures. */
    const openWith = (others) =>
      openReplies(transport, question, { ...request, frame: undefined, picture, second: undefined, ...others }, signal);
    if ("photos" in request && request.photos) return usingPhotos(request.photos, (photos) => openWith({ photos }));
    if (!("second" in request && request.second)) return openWith({});
    const second = pictures.get(request.second);
    await second.ensureUploaded().catch(blame("second"));
    return second.use((name) => openWith({ second: name }));
  }

  yield* await retryIfExpired(() => pictures.get(request.picture).use(open)).catch((error) => {
    throw error instanceof UploadExpired ? new Unavailable("The server is too busy to keep your picture.") : error;
  });
}
