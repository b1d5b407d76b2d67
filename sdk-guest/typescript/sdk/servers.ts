// The MCP and language servers that the user has configured. Needs `servers` with the protocol's name.

import * as host from "pihost:plugin/servers@0.1.0";
import type { Handle } from "pihost:plugin/types@0.1.0";
import { checked, HostError } from "./errors.ts";
import { stringify } from "./json.ts";
import { type Abortable, listen, required, Stream, type Subscription, subscribe } from "./tasks.ts";

export type { Standing } from "pihost:plugin/servers@0.1.0";

export type Protocol = host.ServerProtocol;

export type Server = Omit<host.Server, "settings"> & { protocol: Protocol; settings: unknown };
export type Address = Pick<Server, "protocol" | "name">;
export type Notification = Omit<host.Notification, "params"> & { params: unknown };

export interface RequestOptions extends Abortable {
  /** Gets the parameters of each MCP progress notification. */
  progress?(update: unknown): void;
}

async function answer(start: () => Handle, options: RequestOptions): Promise<unknown> {
  for await (const reply of new Stream(start, required(host.takeReply), ({ tag }) => tag !== "progress", options)) {
    if (reply.tag === "failed") throw new HostError(reply.val);
    if (reply.tag === "answer") return JSON.parse(reply.val);
    options.progress?.(JSON.parse(reply.val));
  }
  throw new Error("pihost ended a request without its answer");
}

/** Every server for that protocol, as it stands now. Listing them starts none. */
export function configured(protocol: Protocol): Server[] {
  const all = checked(host.configured)(protocol);
  return all.map((server) => ({ ...server, protocol, settings: JSON.parse(server.settings) }));
}

/** What is wrong with the files, and the entries that were left out. */
export function problems(protocol: Protocol): string[] {
  return checked(host.problems)(protocol);
}

/** Calls `handler` when a server's standing or epoch changes. */
export function watch(protocol: Protocol, handler: () => unknown): Subscription {
  return listen(checked(host.watch)(protocol), handler);
}

export function onNotification(
  protocol: Protocol,
  methods: string[],
  handler: (notification: Notification) => unknown,
): Subscription {
  const handle = checked(host.onNotification)(protocol, methods);
  return subscribe(handle, host.takeNotification, (heard) => handler({ ...heard, params: JSON.parse(heard.params) }));
}

/** Connects, unless that has been done, and gives the server's `capabilities` and `instructions`. */
export function connect({ protocol, name }: Address, options: Abortable = {}): Promise<unknown> {
  return answer(() => checked(host.connect)(protocol, name), options);
}

export function request(to: Address, method: string, params: unknown, options: RequestOptions = {}): Promise<unknown> {
  return answer(() => checked(host.request)(to.protocol, to.name, method, stringify(params)), options);
}

export function notify({ protocol, name }: Address, method: string, params: unknown): void {
  checked(host.notify)(protocol, name, method, stringify(params));
}

export async function stop({ protocol, name }: Address): Promise<void> {
  await answer(() => checked(host.stop)(protocol, name), {});
}

/** Has the host sign the user in to an MCP server. It counts from the next connection. */
export async function signIn({ name }: Address, options: Abortable = {}): Promise<void> {
  await answer(() => checked(host.signIn)(name), options);
}

/** False if there was no sign-in. */
export function signOut({ name }: Address): boolean {
  return checked(host.signOut)(name);
}
