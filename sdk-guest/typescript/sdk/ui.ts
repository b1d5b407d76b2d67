// Notices, dialogs and views. With no terminal, dialogs are dismissed and views are dropped.

import type { Handle, Level } from "pihost:plugin/types@0.1.0";
import * as host from "pihost:plugin/ui@0.1.0";
import { checked } from "./errors.ts";
import { stringify, withDetails } from "./json.ts";
import {
  type Abortable,
  type Awaitable,
  clampDelay,
  once,
  required,
  Stream,
  type Subscription,
  serve,
} from "./tasks.ts";
import type { Output } from "./tools.ts";
import { type Content, View } from "./view.ts";

export type { KeyPress, Slot } from "pihost:plugin/ui@0.1.0";
export { alert, hide, setTitle, size, theme, themes } from "pihost:plugin/ui@0.1.0";

export function notify(text: string, level: Level = "info"): void {
  host.notify(level, text);
}

export interface DialogOptions extends Abortable {
  /** Dismisses the dialog after this many milliseconds. */
  timeout?: number;
}

function ask(title: string, question: host.Question, options: DialogOptions): Promise<string | undefined> {
  const timeout = options.timeout === undefined ? undefined : clampDelay(options.timeout);
  return once(() => host.ask(title, question, timeout), host.takeAnswer, options);
}

/** False if the dialog is dismissed. */
export async function confirm(title: string, message: string, options: DialogOptions = {}): Promise<boolean> {
  return (await ask(title, { tag: "confirm", val: message }, options)) === "yes";
}

/** The choice made, or undefined if the dialog is dismissed. */
export function select<const T extends string>(
  title: string,
  choices: readonly T[],
  options: DialogOptions = {},
): Promise<T | undefined> {
  return ask(title, { tag: "select", val: [...choices] }, options) as Promise<T | undefined>;
}

/** One line, or undefined if the dialog is dismissed. */
export function input(title: string, placeholder = "", options: DialogOptions = {}): Promise<string | undefined> {
  return ask(title, { tag: "input", val: placeholder }, options);
}

/** Several lines, or undefined if the dialog is dismissed. */
export function editor(title: string, initial = "", options: DialogOptions = {}): Promise<string | undefined> {
  return ask(title, { tag: "editor", val: initial }, options);
}

/** Sets the plugin's view with this key in that slot. */
export function show(slot: host.Slot, key: string, content: Content): void {
  checked(host.show)(slot, key, View.flatten(content));
}

/** A view over the transcript. Iterating gives its keys; leaving the loop closes it. */
export interface Overlay extends AsyncIterable<host.KeyPress> {
  update(content: Content): void;
  close(): void;
}

export function overlay(content: Content, options: Abortable = {}): Overlay {
  const isClosed = (press: host.KeyPress): boolean => press.key === "closed";
  const open = (): Handle => checked(host.openOverlay)(View.flatten(content));
  const keys = new Stream(open, required(host.takeKey), isClosed, options);
  return {
    update: (next) => checked(host.updateOverlay)(keys.handle, View.flatten(next)),
    close: keys.close,
    async *[Symbol.asyncIterator]() {
      for await (const press of keys) if (!isClosed(press)) yield press;
    },
  };
}

/** `expanded` is shown after Ctrl+O. */
export type Rendering = Content | { collapsed: Content; expanded: Content };

function render(reply: Handle, rendering: Rendering): void {
  const [collapsed, expanded] =
    typeof rendering === "string" || rendering instanceof View
      ? [View.flatten(rendering), undefined]
      : [View.flatten(rendering.collapsed), View.flatten(rendering.expanded)];
  checked(host.render)(reply, collapsed, expanded);
}

/** Draws a tool's calls in the transcript. `output` is undefined while the tool runs. */
export function renderTool<A = unknown>(
  name: string,
  renderer: (args: A, output: Output | undefined) => Awaitable<Rendering>,
): Subscription {
  const draw = (request: host.RenderRequest): Awaitable<Rendering> =>
    renderer(JSON.parse(request.arguments) as A, request.output && withDetails(request.output));
  return serve(checked(host.onRenderTool)(name), host.takeRenderRequest, draw, render);
}

/** Draws the plugin's own messages of this kind. See `steer.sendMessage`. */
export function renderMessage(
  kind: string,
  renderer: (text: string, details: unknown) => Awaitable<Rendering>,
): Subscription {
  const draw = ({ output }: host.RenderRequest): Awaitable<Rendering> =>
    renderer(output?.text ?? "", output && withDetails(output).details);
  return serve(host.onRenderMessage(kind), host.takeRenderRequest, draw, render);
}

/** For this run only. */
export const setTheme = checked(host.setTheme);

/** Adds a theme in Pi's format. */
export function addTheme(definition: object): void {
  checked(host.addTheme)(stringify(definition));
}
