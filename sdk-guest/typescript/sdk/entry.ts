// The component's exports. The build bundles this with the author's code, which it calls "plugin".

import "./globals.ts";
import { originalPositionFor, type SourceMapInput, TraceMap } from "@jridgewell/trace-mapping";
import setUp from "plugin";
import { describe, report, setLocator } from "./errors.ts";

export { wake } from "./tasks.ts";

/** The bundle's source map, which the build appends to it. */
declare const PIHOST_SOURCE_MAP: SourceMapInput;

let map: TraceMap | undefined;

setLocator((stack) => {
  map ??= new TraceMap(PIHOST_SOURCE_MAP);
  for (const [, line, column] of stack.matchAll(/bundle\.js:(\d+):(\d+)/g)) {
    const place = originalPositionFor(map, { line: Number(line), column: Number(column) - 1 });
    // Sources are named from the bundle's folder, one below the project's.
    const file = place.source?.replace(/^\.\.\//, "");
    if (file && !/(^|\/)(pihost-sdk|node_modules)\//.test(file)) return `${file}:${place.line}`;
  }
  return undefined;
});

export async function init(): Promise<void> {
  try {
    const started = Promise.resolve(setUp());
    // No call may wait, so an async set-up goes on in the background from its first `await`.
    await Promise.race([started, Promise.resolve()]);
    started.catch(report);
  } catch (error) {
    // The bindings take only a thrown string for init's error.
    throw describe(error);
  }
}
