// Asking again and again, at a pace that the daemon's real clients do not feel.

import { asApiError } from './api.js';

// A round that walks a large table is followed by a rest this many times as long.
const REST_FACTOR = 9;

/** @param {number} milliseconds */
function sleep(milliseconds) {
  return new Promise((resolve) => setTimeout(resolve, milliseconds));
}

/**
 * Runs `round` until `signal` aborts, one at a time.
 * @param {() => Promise<void>} round
 * @param {object} options
 * @param {AbortSignal} options.signal
 * @param {(error: import("./api.js").ApiError) => void} options.failed
 * @param {number} [options.interval] In milliseconds.
 * @param {boolean} [options.heavy] It may take many requests.
 * @param {boolean} [options.whileHidden] It goes on in a tab that nobody is looking at.
 */
export async function poll(round, { signal, failed, interval = 1000, heavy, whileHidden }) {
  while (!signal.aborted) {
    const start = performance.now();
    let rest = interval;
    try {
      if (whileHidden || !document.hidden) await round();
      if (heavy) rest = Math.min(Math.max(rest, REST_FACTOR * (performance.now() - start)), 60000);
    } catch (error) {
      if (!signal.aborted) failed(asApiError(error));
    }
    await sleep(rest);
  }
}
