// Time, the log and the plugin's surroundings.

import * as host from "pihost:plugin/runtime@0.1.0";
import { checked } from "./errors.ts";
import { type Abortable, type Context, clampDelay, listen, noPayload, once, type Subscription } from "./tasks.ts";

export type { Mode, Surroundings } from "pihost:plugin/runtime@0.1.0";
export { about, flag, log } from "pihost:plugin/runtime@0.1.0";
export { spawn } from "./tasks.ts";

/** An environment variable. Needs `environment` for that name. */
export const variable = checked(host.variable);

/** A folder that holds pihost's manual, its WIT and its examples, for the model's file tools to read. */
export const manual = checked(host.manual);

/** The name of the child agent whose tool call a handler was given. Undefined for the main agent. */
export function caller({ reply }: Context): string | undefined {
  return host.caller(reply);
}

/** Seconds to add to UTC to get the user's local time. `Date` itself knows only UTC. */
export function utcOffset(at: Date = new Date()): number {
  return host.utcOffset(BigInt(at.getTime()));
}

export function sleep(milliseconds: number, options: Abortable = {}): Promise<void> {
  return once(() => host.after(clampDelay(milliseconds)), noPayload, options);
}

export function after(milliseconds: number, handler: () => unknown): Subscription {
  const timer = listen(host.after(clampDelay(milliseconds)), () => {
    timer.cancel();
    return handler();
  });
  return timer;
}

/** Ticks at most every 10 ms. */
export function every(milliseconds: number, handler: () => unknown): Subscription {
  return listen(host.every(clampDelay(milliseconds)), handler);
}
