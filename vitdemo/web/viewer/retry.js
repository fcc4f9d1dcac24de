// Repeats a failed request with exponential backoff.
import { Unavailable } from "./errors.js";

/** @param {number} milliseconds */
export const sleep = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));

/**
 * @typedef {object} RetryOptions
 * @property {Function} [on] The class of the errors that are worth another try. The default is `Unavailable`.
 * @property {number} [tries] The most tries in all. By default there is no limit.
 * @property {number} [firstPause] The milliseconds before the second try. Each further pause is twice as long.
 * @property {number} [longestPause]
 * @property {AbortSignal} [signal] No try starts after it has been aborted.
 * @property {(error: Error) => void} [onWait] It is called before each pause, and may throw to give up.
 */

/**
 * Calls `attempt` until it succeeds, and returns its result.
 * @template T @param {() => Promise<T>} attempt @param {RetryOptions} options
 */
export async function retry(attempt, options = {}) {
  const { on = Unavailable, tries = Infinity, firstPause = 250, longestPause = 5000, signal, onWait } = options;
  for (let failures = 0; ; failures++) {
    signal?.throwIfAborted();
    try {
      return await attempt();
    } catch (error) {
      if (!(error instanceof on) || failures + 1 >= tries) throw error;
      onWait?.(/** @type {Error} */ (error));
    }
    if (firstPause) await sleep(Math.min(firstPause * 2 ** failures, longestPause));
  }
}
