// Changing what the agent sees and does. Needs `steer`, which amounts to running commands.

import { cancel, done } from "pihost:plugin/runtime@0.1.0";
import * as host from "pihost:plugin/steer@0.1.0";
import { checked } from "./errors.ts";
import { stringify } from "./json.ts";
import {
  type Abortable,
  type Awaitable,
  type Context,
  outcome,
  required,
  Stream,
  type Subscription,
  serve,
} from "./tasks.ts";

export type { Delivery, Hook } from "pihost:plugin/steer@0.1.0";

/** What a hook rewrites: text, but for the two that carry JSON. */
export type Value<H extends host.Hook> = H extends "context"
  ? Record<string, unknown>[]
  : H extends "tool-arguments"
    ? Record<string, unknown>
    : string;

export interface Draft<H extends host.Hook> {
  subject: string;
  value: Value<H>;
}

/** Return the new value, or nothing to leave it. */
export function intercept<H extends host.Hook>(
  hook: H,
  rewrite: (draft: Draft<H>, context: Context) => Awaitable<Value<H> | void>,
): Subscription {
  const isJson = hook === "context" || hook === "tool-arguments";
  return serve(
    checked(host.intercept)(hook),
    host.takeDraft,
    ({ subject, value }, context) => rewrite({ subject, value: isJson ? JSON.parse(value) : value }, context),
    (reply, value) => (value === undefined ? done(reply) : host.rewrite(reply, isJson ? stringify(value) : `${value}`)),
  );
}

/** After `edit` or `write` has changed a file. Return a note to add to the tool's result, or nothing. */
export function onFileChange(
  handler: (change: Omit<host.FileChange, "reply">, context: Context) => Awaitable<string | void>,
): Subscription {
  return serve(checked(host.onFileChange)(), host.takeFileChange, handler, (reply, note) =>
    note === undefined ? done(reply) : host.rewrite(reply, `${note}`),
  );
}

/** Sends a prompt as if from the user. */
export function sendPrompt(text: string, delivery: host.Delivery = "follow-up"): void {
  checked(host.sendPrompt)(text, delivery);
}

export interface CustomMessage {
  kind: string;
  text: string;
  /** Whether the transcript shows it, as it does by default. */
  display?: boolean;
  details?: unknown;
}

function lower({ kind, text, display = true, details }: CustomMessage): host.CustomMessage {
  return { kind, text, display, details: JSON.stringify(details) };
}

/** Adds a message that the model sees as one from the user. */
export function sendMessage(message: CustomMessage, delivery: host.Delivery = "quiet"): void {
  checked(host.sendMessage)(lower(message), delivery);
}

/** Runs `message` as a turn of its own, and gives its final reply. `tools` narrows what it may call. */
export async function runTurn(message: CustomMessage, options: Abortable & { tools?: string[] } = {}): Promise<string> {
  const start = (): number => checked(host.runTurn)(lower(message), options.tools);
  for await (const news of new Stream(start, required(host.takeTurn), ({ tag }) => tag === "ended", options)) {
    if (news.tag !== "ended") continue;
    if (news.val.tag === "ok") return news.val.val;
    throw new Error(news.val.val);
  }
  throw new Error("pihost ended a turn without its last news");
}

/** Waits for `work`, in a tool that does nothing else. Turns run meanwhile, beside the agent. */
export function standBy<T>(work: Promise<T>): Promise<T> {
  const handle = checked(host.standBy)();
  return work.finally(() => cancel(handle));
}

/** Asks the user to load the plugin at `path` for this run, and gives whether they did. With no terminal, it throws. */
export function proposePlugin(path: string, options: Abortable = {}): Promise<boolean> {
  return outcome(() => host.proposePlugin(path), host.takeDecision, options);
}

/** Moves the conversation to that entry, as `/tree` does. For a prompt it goes to just before it. */
export async function moveTo(entry: string): Promise<void> {
  await outcome(() => host.moveTo(entry), host.takeMove);
}

export const addPrompt = checked(host.addPrompt);
export const addSkillFile = checked(host.addSkillFile);
export const addSkill = checked(host.addSkill);
export const addActiveTools = checked(host.addActiveTools);
export const setActiveTools = checked(host.setActiveTools);
export const setModel = checked(host.setModel);
export const setThinking = checked(host.setThinking);
export const setEditorText = checked(host.setEditorText);
export const setSessionName = checked(host.setSessionName);
export const setLabel = checked(host.setLabel);
export const abort = checked(host.abort);
export const compact: (instructions?: string) => void = checked(host.compact);
export const newSession: (firstPrompt?: string) => void = checked(host.newSession);
export const reload = checked(host.reload);
export const quit = checked(host.quit);
