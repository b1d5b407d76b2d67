// Tools for the model.

import * as host from "pihost:plugin/tools@0.1.0";
import type { Handle, ToolOutput } from "pihost:plugin/types@0.1.0";
import { type Data, encode } from "./bytes.ts";
import { checked } from "./errors.ts";
import { type FromSchema, stringify, type WithDetails, withDetails } from "./json.ts";
import { type Awaitable, type Context, once, required, type Subscription, serve } from "./tasks.ts";

export type { ToolInfo } from "pihost:plugin/tools@0.1.0";
export { all } from "pihost:plugin/tools@0.1.0";

export type Output = WithDetails<ToolOutput>;

/** What a tool returns: its text, alone or with more of an `Output`. */
export type Result = string | (Partial<Output> & { text: string });

export interface Tool<Schema> {
  name: string;
  description: string;
  /** A JSON Schema, which the host checks each call against. It also gives `run` its type. */
  parameters: Schema;
  /** Whether its calls must run alone and in order. */
  sequential?: boolean;
  /** Keeps it from the model until `steer.addActiveTools`, the user or a child's brief names it. */
  dormant?: boolean;
  run(args: FromSchema<Schema>, context: ToolContext): Awaitable<Result>;
}

export interface ToolContext extends Context {
  /** Shows the output so far. */
  progress(text: string): void;
}

function finish(reply: Handle, result: Result): void {
  const output: Exclude<Result, string> = typeof result === "string" ? { text: result } : result;
  const { text, images = [], details, isError = false, terminate = false } = output;
  host.finish(reply, { text, images, details: JSON.stringify(details), isError, terminate });
}

/** Needs `tools`. */
export function add<const Schema extends { type: "object" }>(tool: Tool<Schema>): Subscription {
  const { name, description, sequential = false } = tool;
  const offer = checked(tool.dormant ? host.addDormant : host.add);
  const handle = offer({ name, description, parameters: stringify(tool.parameters), sequential });
  const run = (request: host.Invocation, context: Context): Awaitable<Result> =>
    tool.run(JSON.parse(request.arguments), { ...context, progress: (text) => host.progress(request.reply, text) });
  return serve(handle, host.takeInvocation, run, finish);
}

/** Saves what is too much for a result to a new private file in the temporary folder, and gives its path. */
export function saveOutput(data: Data, extension = "txt"): string {
  return checked(host.saveOutput)(encode(data), extension);
}

/** Runs a tool, through validation and the guards, within the plugin's own tool or command. Needs `steer`. */
export async function call(name: string, args: object, within: Context): Promise<Output> {
  const start = (): Handle => checked(host.call)(within.reply, name, stringify(args));
  return withDetails(await once(start, required(host.takeOutput), within));
}
