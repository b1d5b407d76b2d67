// Events between plugins. Needs `channels` with the channel's name.

import * as host from "pihost:plugin/channels@0.1.0";
import { checked } from "./errors.ts";
import { stringify } from "./json.ts";
import * as tasks from "./tasks.ts";

export function subscribe<T = unknown>(
  channel: string,
  handler: (data: T, sender: string) => unknown,
): tasks.Subscription {
  const handle = checked(host.subscribe)(channel);
  return tasks.subscribe(handle, host.takeEvent, ({ data, sender }) => handler(JSON.parse(data) as T, sender));
}

/** Reaches every subscriber but the sender. */
export function publish(channel: string, data: unknown): void {
  checked(host.publish)(channel, stringify(data));
}
