import { log } from "pihost:plugin/runtime@0.1.0";
import type { ErrorKind, Error as Failure } from "pihost:plugin/types@0.1.0";
import { notify } from "pihost:plugin/ui@0.1.0";

/** The host refused a call, or could not carry it out. */
export class HostError extends Error {
  override readonly name = "HostError";
  readonly kind: ErrorKind;

  constructor({ kind, message }: Failure) {
    super(message);
    this.kind = kind;
  }
}

/** Makes a generated binding throw `HostError`. Its own error has no readable message. */
export function checked<A extends unknown[], R>(binding: (...args: A) => R): (...args: A) => R {
  return (...args) => {
    try {
      return binding(...args);
    } catch (error) {
      const { payload } = Object(error) as { payload?: Failure };
      throw payload ? new HostError(payload) : error;
    }
  };
}

/** Finds the author's `file:line` in a stack trace. */
type Locator = (stack: string) => string | undefined;

let locate: Locator | undefined;

export function setLocator(locator: Locator): void {
  locate = locator;
}

/** The message of something thrown, and the place in the author's code that it came from. */
export function describe(error: unknown): string {
  // The bindings run in a realm of their own, so their errors fail `instanceof Error`.
  const { stack } = Object(error) as { stack?: unknown };
  const place = typeof stack === "string" ? locate?.(stack) : undefined;
  return place ? `${String(error)} (${place})` : String(error);
}

let lastReport: string | undefined;

/** Tells the user of an error that no request can carry. */
export function report(error: unknown): void {
  const text = describe(error);
  log("error", text);
  // A broken timer would otherwise fill the screen.
  if (text !== lastReport) notify("error", text);
  lastReport = text;
}
