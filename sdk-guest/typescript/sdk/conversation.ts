// Prompts, replies, tool arguments and results. Needs `conversation`.

import * as host from "pihost:plugin/conversation@0.1.0";
import { checked } from "./errors.ts";
import { type WithDetails, withDetails } from "./json.ts";
import { type Subscription, subscribe } from "./tasks.ts";

export type { Role } from "pihost:plugin/conversation@0.1.0";

export interface Call extends Omit<host.Call, "arguments"> {
  arguments: Record<string, unknown>;
}

export interface Message extends Omit<WithDetails<host.Message>, "calls" | "timestamp"> {
  calls: Call[];
  timestamp: Date;
}

function parse(message: host.Message): Message {
  return {
    ...withDetails(message),
    calls: message.calls.map((call) => ({ ...call, arguments: JSON.parse(call.arguments) })),
    timestamp: new Date(Number(message.timestamp)),
  };
}

/** The current branch, oldest first: all of it, or only its `last` messages. */
export function history(last?: number): Message[] {
  return checked(host.history)(last).map(parse);
}

export const systemPrompt = checked(host.systemPrompt);

/** Each message, once it is complete. */
export function onMessage(handler: (message: Message) => unknown): Subscription {
  return subscribe(checked(host.onMessage)(), host.takeMessage, (message) => handler(parse(message)));
}

/** Each piece of a reply's text, as it streams in. */
export function onText(handler: (text: string) => unknown): Subscription {
  return subscribe(checked(host.onText)(), host.takeText, handler);
}
