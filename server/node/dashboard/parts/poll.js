// Keeps a screen up to date, and says so when it is not.

import { Failure } from "../client/result.js";
import { update } from "./dom.js";
import { failure } from "./widgets.js";

const PATIENCE_MS = 30_000;
const WRONG_PASSWORD = "28P01";

/**
 * Runs `refresh` now, and again so long after each time, while the screen and its tab are in view.
 * @param {AbortSignal} signal
 * @param {number} seconds
 * @param {HTMLElement} problem Where a failure is shown.
 * @param {(signal: AbortSignal) => Promise<void>} refresh
 * @returns {() => void} Brings the next time forward.
 */
export function poll(signal, seconds, problem, refresh) {
  let pause = Promise.withResolvers();
  const wake = () => pause.resolve(null);
  document.addEventListener("visibilitychange", wake, { signal });
  signal.addEventListener("abort", wake);
  const repeat = async () => {
    while (!signal.aborted) {
      pause = Promise.withResolvers();
      try {
        if (!document.hidden) await refresh(AbortSignal.any([signal, AbortSignal.timeout(PATIENCE_MS)]));
        update(problem);
      } catch (error) {
        if (signal.aborted) return;
        update(problem, failure(error, "Not up to date:"));
        if (error instanceof Failure && error.sqlstate === WRONG_PASSWORD) return;
      }
      const timer = setTimeout(wake, seconds * 1000);
      await pause.promise;
      clearTimeout(timer);
    }
  };
  repeat();
  return wake;
}
