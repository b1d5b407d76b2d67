// Files. Needs `files.read` or `files.write`. A relative path starts at the project's folder, and `~` is the home folder.

import * as host from "pihost:plugin/files@0.1.0";
import { adopt, type Data, decode, encode } from "./bytes.ts";
import { checked } from "./errors.ts";
import { listen, type Subscription } from "./tasks.ts";

export type { Bundle, Entry } from "pihost:plugin/files@0.1.0";
export { bundles, isHidden } from "pihost:plugin/files@0.1.0";

export function read(path: string): Uint8Array {
  return adopt(checked(host.read)(path));
}

/** Sorted by name. */
export const entries = checked(host.entries);

export function readText(path: string): string {
  return decode(read(path));
}

/** Creates missing folders. */
export function write(path: string, data: Data): void {
  checked(host.write)(path, encode(data));
}

export function append(path: string, data: Data): void {
  checked(host.append)(path, encode(data));
}

/** Calls `handler` when the file, or a folder's list of entries, is created, changed or removed. */
export function watch(path: string, handler: () => unknown): Subscription {
  return listen(checked(host.watch)(path), handler);
}
