// Putting back the files that a turn changed. Needs `checkpoints`.

import * as host from "pihost:plugin/checkpoints@0.1.0";
import { checked } from "./errors.ts";
import { outcome } from "./tasks.ts";

export type { Direction, Effect, File, Turn } from "pihost:plugin/checkpoints@0.1.0";

/** Has the host record each turn's changes, for as long as the plugin runs. */
export function keep({ maxBytes, harmless = [] }: { maxBytes: number; harmless?: string[] }): void {
  checked(host.keep)({ harmless, maxBytes: BigInt(maxBytes) });
}

/** The turns on the current branch that changed files, newest first. */
export const turns = checked(host.turns);

/** What `restore` would do. */
export function preview(turn: string, direction: host.Direction): Promise<host.File[]> {
  return outcome(() => host.preview(turn, direction), host.takeFiles);
}

/** Takes a turn's changes back, or makes them again. It throws while an agent is running. */
export function restore(turn: string, direction: host.Direction): Promise<host.File[]> {
  return outcome(() => host.restore(turn, direction), host.takeFiles);
}
