// Turns the host's handles and wakes into promises, async iterators and one task per request.

import * as host from "pihost:plugin/runtime@0.1.0";
import type { Error as Failure, Handle } from "pihost:plugin/types@0.1.0";
import { checked, describe, HostError, report } from "./errors.ts";

/** What a handler returns: a value now, or later. */
export type Awaitable<T> = T | Promise<T>;

/** Aborting `signal` stops the operation, which then rejects with the signal's reason. */
export interface Abortable {
  signal?: AbortSignal | undefined;
}

/** Given to the handler of a request. `signal` aborts when the host gives up on it, as when the user aborts. */
export interface Context {
  signal: AbortSignal;
  /** The host's name for the request. */
  reply: Handle;
}

/** Something that lasts until it is cancelled: a tool, command, hook, timer or watch. */
export interface Subscription {
  cancel(): void;
}

const listeners = new Map<Handle, () => void>();

export function wake(handle: Handle): void {
  listeners.get(handle)?.();
}

function cancel(handle: Handle): void {
  if (listeners.delete(handle)) host.cancel(handle);
}

/** A negative or huge delay would wrap around on its way to a u32. */
export function clampDelay(milliseconds: number): number {
  return Math.min(Math.max(milliseconds, 0), 0xffff_ffff);
}

/** Runs `task` in the background. If it throws, the user is told. */
export function spawn(task: () => unknown): void {
  (async () => await task())().catch(report);
}

/** Runs `handler` as a task of its own for each wake of `handle`. */
export function listen(handle: Handle, handler: () => unknown): Subscription {
  listeners.set(handle, () => spawn(handler));
  return { cancel: () => cancel(handle) };
}

/** Like `listen`, for wakes that bring a payload. */
export function subscribe<T>(
  handle: Handle,
  take: (handle: Handle) => T | undefined,
  handler: (payload: T) => unknown,
): Subscription {
  return listen(handle, () => {
    const payload = take(handle);
    return payload === undefined ? undefined : handler(payload);
  });
}

/** Runs `handler` for each request, then `answer` with its result unless the host has given up meanwhile. */
export function serve<R extends { reply: Handle }, T>(
  handle: Handle,
  take: (handle: Handle) => R | undefined,
  handler: (request: R, context: Context) => Awaitable<T>,
  answer: (reply: Handle, result: T) => void = host.done,
): Subscription {
  return subscribe(handle, take, async (request) => {
    const controller = new AbortController();
    const { signal } = controller;
    listeners.set(request.reply, () => controller.abort());
    try {
      const result = await handler(request, { signal, reply: request.reply });
      if (!signal.aborted) answer(request.reply, result);
    } catch (error) {
      if (!signal.aborted) host.fail(request.reply, describe(error));
    } finally {
      listeners.delete(request.reply);
    }
  });
}

/** An operation's payloads, in order. Leaving a `for await` loop early stops the operation. */
export class Stream<T> implements AsyncIterable<T> {
  readonly handle: Handle;
  readonly #signal: AbortSignal | undefined;
  readonly #queue: T[] = [];
  #open = true;
  #notify: (() => void) | undefined;

  constructor(
    start: () => Handle,
    take: (handle: Handle) => T,
    isLast: (payload: T) => boolean,
    { signal }: Abortable,
  ) {
    signal?.throwIfAborted();
    this.handle = start();
    this.#signal = signal;
    signal?.addEventListener("abort", this.close);
    listeners.set(this.handle, () => {
      const payload = take(this.handle);
      this.#queue.push(payload);
      if (isLast(payload)) {
        listeners.delete(this.handle);
        this.close();
      }
      this.#notify?.();
    });
  }

  readonly close = (): void => {
    this.#open = false;
    this.#signal?.removeEventListener("abort", this.close);
    cancel(this.handle);
    this.#notify?.();
  };

  async *[Symbol.asyncIterator](): AsyncGenerator<T, void> {
    try {
      for (;;) {
        this.#signal?.throwIfAborted();
        if (this.#queue.length > 0) yield this.#queue.shift() as T;
        else if (this.#open) await new Promise<void>((resolve) => (this.#notify = resolve));
        else return;
      }
    } finally {
      this.close();
    }
  }
}

/** The only payload of an operation. */
export async function once<T>(start: () => Handle, take: (handle: Handle) => T, options: Abortable): Promise<T> {
  const next = await new Stream(start, take, () => true, options)[Symbol.asyncIterator]().next();
  return next.value as T;
}

/** As `once`, for an operation that the host may refuse, or that may fail. */
export async function outcome<T>(
  start: () => Handle,
  take: (handle: Handle) => { tag: "ok"; val: T } | { tag: "err"; val: Failure } | undefined,
  options: Abortable = {},
): Promise<T> {
  const result = await once(checked(start), required(take), options);
  if (result.tag === "err") throw new HostError(result.val);
  return result.val;
}

/** The `take` of a handle that wakes with no payload. */
export function noPayload(): void {}

/** For the `take` functions whose every wake has a payload. */
export function required<T>(take: (handle: Handle) => T | undefined): (handle: Handle) => T {
  return (handle) => {
    const payload = take(handle);
    if (payload === undefined) throw new Error(`pihost woke handle ${handle} with no payload`);
    return payload;
  };
}
