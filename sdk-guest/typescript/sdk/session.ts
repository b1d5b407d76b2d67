// The session's course, its figures, and the plugin's own saved state.

import * as host from "pihost:plugin/session@0.1.0";
import { checked } from "./errors.ts";
import { parseOptional, stringify } from "./json.ts";
import { type Context, type Subscription, serve } from "./tasks.ts";

export type { ModelInfo, Moment, Usage } from "pihost:plugin/session@0.1.0";
export { gitBranch, isIdle, model, name, position, totals } from "pihost:plugin/session@0.1.0";

export function on(moment: host.Moment, handler: (detail: string, context: Context) => unknown): Subscription {
  return serve(host.on(moment), host.takeNotice, ({ detail }, context) => handler(detail, context));
}

/** Appends an entry to the session. It follows the branch, and the model never sees it. */
export function save(kind: string, data: unknown): void {
  checked(host.save)(kind, stringify(data));
}

/** This plugin's entries of that kind on the current branch, oldest first. */
export function saved<T = unknown>(kind: string): T[] {
  return host.saved(kind).map((text) => JSON.parse(text) as T);
}

export function lastSaved<T = unknown>(kind: string): T | undefined {
  return parseOptional(host.lastSaved(kind)) as T | undefined;
}
