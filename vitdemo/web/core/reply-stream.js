// Reads the stream of replies to one question. The server may answer in several parts, and report progress in between.
import { brokenOff } from "../viewer/errors.js";
import { dismiss, showProgress } from "./notices.js";

/** @import { SharpenReply, ShowReply, Status } from "../wire.js" */
/** @import { Question, ReplyTo, RequestTo } from "./message-types.js" */
/** @import { Reply } from "./reply-cache.js" */
/** @import { Transport } from "./transport.js" */

/**
 * Asks the server, and returns all its replies once the first has arrived. So a refusal is thrown here, where the
 * question can still be repeated.
 * @template {Question} Q
 * @param {Transport} transport @param {Q} question @param {RequestTo<Q>} request @param {AbortSignal} [signal]
 * @returns {Promise<AsyncGenerator<ReplyTo<Q>>>}
 */
export async function openReplies(transport, question, request, signal) {
  const stream = withProgressShown(transport.replies(question, request, signal));
  const first = await stream.next();
  if (first.done) throw brokenOff();
  return (async function* () {
    yield first.value;
    yield* stream;
  })();
}

/**
 * Merges the replies into one answer, and publishes that after each reply.
 * @template {object} Reply @param {AsyncIterable<Reply>} stream @param {(soFar: Reply) => void} publish
 */
export async function mergeReplies(stream, publish = () => {}) {
  let soFar = /** @type {Reply} */ ({});
  for await (const reply of stream) {
    soFar = { ...soFar, ...reply };
    publish(soFar);
  }
  if (isUnfinished(soFar)) throw brokenOff();
  return soFar;
}

/**
 * Returns the replies that are worth caching: all of them if they are parts that add up, and otherwise the last.
 * @template {object} Reply @param {AsyncIterable<Reply>} stream
 */
export async function repliesToCache(stream) {
  const all = [];
  for await (const reply of stream) all.push(reply);
  const last = all[all.length - 1];
  if (promisesMore(last) || isUnfinished(last)) throw brokenOff(); // A proxy may end a stream early.
  return promisesMore(all[0]) ? all : [last];
}

/** Returns whether a reply says that another part follows. @param {object & Partial<Pick<ShowReply, "more">>} reply */
export const promisesMore = ({ more }) => Boolean(more);

/** Returns whether a reply reports work that is still going on. @param {Partial<Pick<SharpenReply, "done">>} reply */
const isUnfinished = ({ done = 1 }) => done < 1;

/** @param {object} reply @returns {reply is Status} */
const isStatus = (reply) => "status" in reply;

/**
 * Shows the server's progress reports as a notice, and yields the other replies.
 * @template {object} Reply @param {AsyncIterable<Reply | Status>} stream @returns {AsyncGenerator<Reply>}
 */
async function* withProgressShown(stream) {
  const subject = {};
  try {
    for await (const reply of stream) {
      if (isStatus(reply)) {
        showProgress(subject, reply.status, reply.fraction);
      } else {
        dismiss(subject);
        yield frozen(reply);
      }
    }
  } finally {
    dismiss(subject);
  }
}

/** Freezes a reply deeply, because it may be cached, shown again and exported. @template T @param {T} value */
function frozen(value) {
  if (typeof value === "object" && value !== null) Object.values(Object.freeze(value)).forEach(frozen);
  return value;
}
