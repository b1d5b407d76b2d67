// Starting pihost itself, while a subcommand runs. Needs `detached`.

import * as host from "pihost:plugin/launcher@0.1.0";
import { HostError } from "./errors.ts";
import { type Abortable, outcome } from "./tasks.ts";

export type { Trial } from "pihost:plugin/launcher@0.1.0";

/** Replaces this process, or throws. The subcommand's last `passedOn` arguments are added. */
export function handOver(words: string[], passedOn = 0): never {
  throw new HostError(host.handOver(words, passedOn));
}

/** Opens a tmux window with a pihost for each list of arguments, and says where it is. */
export function openPanes(title: string, panes: string[][], options: Abortable = {}): Promise<string> {
  return outcome(() => host.openPanes(title, panes), host.takeOutcome, options);
}

/** Runs it to its end, and throws if that pihost fails. */
export async function runTrial(trial: host.Trial, options: Abortable = {}): Promise<void> {
  await outcome(() => host.runTrial(trial), host.takeOutcome, options);
}
