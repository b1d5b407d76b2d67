// Agents that are processes of their own, and outlive this one. Needs `detached`, which amounts to running commands.

import * as host from "pihost:plugin/detached@0.1.0";
import { cancel } from "pihost:plugin/runtime@0.1.0";
import { checked } from "./errors.ts";
import { type Abortable, outcome, type Subscription } from "./tasks.ts";

export type { Agent, Question } from "pihost:plugin/detached@0.1.0";

export type Brief = Pick<host.Brief, "id"> & Partial<host.Brief>;

/** Finds a model and fetches its key. It defaults to the session's. Gives `provider/id`, with `:level` if it has one. */
export function checkModel(pattern?: string, options: Abortable = {}): Promise<string> {
  return outcome(() => host.checkModel(pattern), host.takeOutcome, options);
}

/** Resolves once its plugins are running. It runs this plugin too, where `ownId` tells the two apart. */
export async function start(brief: Brief, options: Abortable = {}): Promise<void> {
  await outcome(() => host.start({ ...brief, arguments: brief.arguments ?? [] }), host.takeOutcome, options);
}

/** Resolves once it has gone. One that has ended already is no error. */
export async function stop(id: string, options: Abortable = {}): Promise<void> {
  await outcome(() => host.stop(id), host.takeOutcome, options);
}

/** Has the host put the agent's question to the user. Gives whether they answered it. */
export async function present(id: string, options: Abortable = {}): Promise<boolean> {
  return (await outcome(() => host.present(id), host.takeOutcome, options)) !== "";
}

/** The guards that an agent would get. It throws if none could start now. */
export const guards = checked(host.guards);

/** This plugin's live agents in this project, whichever pihost started them. */
export const running = checked(host.running);
export const lastOutput = checked(host.lastOutput);
export const ownId = host.ownId;

/** Notes are shared with the plugin's agents, and the model cannot write them. `undefined` removes one. */
export const writeNote = checked(host.writeNote);
export const readNote = checked(host.readNote);
export const notes = checked(host.notes);

/** Holds a lock until it is cancelled, or this process ends. Gives `undefined` if it is held already. */
export function lock(name: string): Subscription | undefined {
  const handle = checked(host.lock)(name);
  return handle === undefined ? undefined : { cancel: () => cancel(handle) };
}
