// Judging prompts and tool calls. Needs `restrict`. A guard that throws blocks the call.

import * as host from "pihost:plugin/guard@0.1.0";
import { done } from "pihost:plugin/runtime@0.1.0";
import type { Handle } from "pihost:plugin/types@0.1.0";
import { checked } from "./errors.ts";
import { type Awaitable, type Context, once, type Subscription, serve, spawn } from "./tasks.ts";

export type { Access, Action, Command, Doubt, DoubtKind, Effects, WriteLimit } from "pihost:plugin/guard@0.1.0";

export interface ToolCall {
  tool: string;
  arguments: Record<string, unknown>;
  effects: host.Effects;
}

/** Refuses, with `block` as the reason. */
export interface Block {
  block: string;
  endRun?: boolean;
}

/** Has the host ask the user, showing `ask`. Silence means no, as does having nobody to ask. */
export interface Ask {
  ask: string;
  /** What the model is told on a no. It defaults to `ask`. */
  refusal?: string;
  endRun?: boolean;
  onOutcome?: (allowed: boolean) => unknown;
}

const then = ({ endRun }: Block | Ask): host.Then => (endRun ? "end-run" : "go-on");

async function ask(reply: Handle, verdict: Ask): Promise<void> {
  const start = (): Handle => host.question(reply, verdict.ask, verdict.refusal ?? verdict.ask, then(verdict));
  const allowed = await once(start, host.takeOutcome, {});
  await verdict.onOutcome?.(allowed === true);
}

function answer(reply: Handle, verdict: Block | Ask | void): void {
  if (!verdict) done(reply);
  else if ("block" in verdict) host.block(reply, verdict.block, then(verdict));
  else spawn(() => ask(reply, verdict));
}

export type Judge = (call: ToolCall, context: Context) => Awaitable<Block | Ask | void>;

function judgeCalls(handle: Handle, judge: Judge): Subscription {
  const run = (call: host.ToolCall, context: Context): Awaitable<Block | Ask | void> =>
    judge({ tool: call.tool, arguments: JSON.parse(call.arguments), effects: call.effects }, context);
  return serve(handle, host.takeToolCall, run, answer);
}

/** Every call, by the main agent or any child. Return nothing to allow it. */
export function onToolCall(judge: Judge): Subscription {
  return judgeCalls(checked(host.onToolCall)(), judge);
}

/** The main agent's calls alone, for a rule about how it works that would only stall a child. */
export function onMainToolCall(judge: Judge): Subscription {
  return judgeCalls(checked(host.onMainToolCall)(), judge);
}

/** Return nothing to allow the prompt. */
export function onPrompt(judge: (text: string, context: Context) => Awaitable<Block | void>): Subscription {
  return serve(checked(host.onPrompt)(), host.takePrompt, ({ text }, context) => judge(text, context), answer);
}

/** Before the session is replaced. Return nothing to allow that. */
export function onSessionChange(judge: (change: string, context: Context) => Awaitable<Block | void>): Subscription {
  return serve(checked(host.onSessionChange)(), host.takePrompt, ({ text }, context) => judge(text, context), answer);
}

/** Leaves the model only these of the active tools. Undefined lifts this plugin's limit. */
export const narrowTools = checked(host.narrowTools);

/** Hides the files that match these absolute patterns from the file tools, commands and plugins. */
export function confine({ hidden, except = [] }: { hidden: string[]; except?: string[] }): void {
  checked(host.confine)({ hidden, except });
}

/** Lets commands such as "git push" read these paths, though this plugin hides them. */
export const exempt = checked(host.exempt);

/** Limits where the file tools, commands and programs may write. Undefined lifts this plugin's limit. */
export const limitWrites = checked(host.limitWrites);

/** The paths among a call's that a limit would keep it from changing. */
export const beyondLimit = checked(host.beyondLimit);

/** What a shell script would do. Only while a subcommand runs. */
export const describe = checked(host.describe);
