// Replaces the engine's globals that cannot work in a plugin. Its own timers would wait inside a wake.

import { after, every } from "./runtime.ts";
import type { Subscription } from "./tasks.ts";

type Callback = (...args: unknown[]) => unknown;

const timers = new Map<number, Subscription>();
let lastId = 0;

function clear(id: number): void {
  timers.get(id)?.cancel();
  timers.delete(id);
}

Object.assign(globalThis, {
  setTimeout(callback: Callback, delay = 0, ...args: unknown[]): number {
    const id = ++lastId;
    const fire = (): unknown => {
      timers.delete(id);
      return callback(...args);
    };
    timers.set(id, after(delay, fire));
    return id;
  },
  setInterval(callback: Callback, delay = 0, ...args: unknown[]): number {
    const fire = (): unknown => callback(...args);
    timers.set(++lastId, every(delay, fire));
    return lastId;
  },
  clearTimeout: clear,
  clearInterval: clear,
  async fetch(): Promise<never> {
    throw new Error(
      'A plugin has no fetch. Use http.send from "pihost", and list the origin under http in plugin.yaml',
    );
  },
});

AbortSignal.timeout = (milliseconds) => {
  const controller = new AbortController();
  after(milliseconds, () => controller.abort(new DOMException("The operation timed out", "TimeoutError")));
  return controller.signal;
};

// What the engine's own method throws cannot be caught, and stops the plugin.
AbortSignal.prototype.throwIfAborted = function (this: AbortSignal) {
  if (this.aborted) throw this.reason;
};
