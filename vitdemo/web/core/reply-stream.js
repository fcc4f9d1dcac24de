// Reads the stream of replies to one question. The server may answer in several parts, and report progress in between.
import { brokenOff } from "../viewer/errors.js";
import { dismiss, showProgress } from "./notices.js";

/** @import { Reply, Transport } from "./transport.js" */

/**
 * Asks the server, and returns all its replies once the first has arrived. So a refusal is thrown here, where the
 * question can still be repeated.
 * @param {Transport} transport @param {string} question @param {object} request @param {AbortSignal} [signal]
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
 * @param {AsyncIterable<Reply>} stream @param {(soFar: any) => void} publish
 * @returns {Promise<any>}
 */
export async function mergeReplies(stream, publish = () => {}) {
  /** @type {Reply} */
  let soFar = {};
  for await (const reply of stream) {
    soFar = { ...soFar, ...reply };
    publish(soFar);
  }
  if (soFar.done < 1) throw brokenOff();
  return soFar;
}

/** Returns the replies that are worth caching: the last one, unless they are parts that add up. @param {AsyncIterable<Reply>} stream */
export async function repliesToCache(stream) {
  const all = [];
  for await (const reply of stream) all.push(reply);
  const last = all[all.length - 1];
  if (last.more || last.done < 1) throw brokenOff(); // A proxy may end a stream early.
  return all[0].more ? all : [last];
}

/** Shows the server's progress reports as a notice, and yields the other replies. @param {AsyncIterable<Reply>} stream */
async function* withProgressShown(stream) {
  const subject = {};
  try {
    for await (const reply of stream) {
      if (reply.status) {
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
