// Starting pihost itself, while a subcommand runs. Needs `detached`.

import * as host from "pihost:plugin/launcher@0.1.0";
import { checked, HostError, unwrap } from "./errors.ts";
import { type Abortable, once, required } from "./tasks.ts";

export type { Trial } from "pihost:plugin/launcher@0.1.0";

/** Replaces this process, or throws. The subcommand's last `passedOn` arguments are added. */
export function handOver(words: string[], passedOn = 0): never {
  throw new HostError(host.handOver(words, passedOn));
}

/** Opens a tmux window with a pihost for each list of arguments, and says where it is. */
export async function openPanes(title: string, panes: string[][], options: Abortable = {}): Promise<string> {
  return unwrap(await once(() => checked(host.openPanes)(title, panes), required(host.takeOutcome), options));
}

/** Runs it to its end, and throws if that pihost fails. */
export async function runTrial(trial: host.Trial, options: Abortable = {}): Promise<void> {
  unwrap(await once(() => checked(host.runTrial)(trial), required(host.takeOutcome), options));
}
