// Builders for views. The host lays them out, clips them and animates them.

import type { Element, Node, Span } from "pihost:plugin/ui@0.1.0";

export type { Span };

/** Colours are theme tokens, such as "accent", "error", "muted" or "selectedBg". */
export type Style = Partial<Omit<Span, "text">>;

/** A plain string stands for wrapped text. */
export type Content = View | string;

export class View {
  readonly #node: Node;
  readonly #children: Content[];

  constructor(element: Element, children: Content[] = []) {
    this.#node = { element, children: children.length, grow: false };
    this.#children = children;
  }

  /** Takes a share of its row's spare width. */
  grow(): this {
    this.#node.grow = true;
    return this;
  }

  /** Fills its area with a theme token. */
  background(token: string): this {
    this.#node.background = token;
    return this;
  }

  /** The tree in pre-order, as the host takes it. */
  static flatten(content: Content): Node[] {
    const view = typeof content === "string" ? text(content) : content;
    return [view.#node, ...view.#children.flatMap(View.flatten)];
  }
}

export function span(content: string, style: Style = {}): Span {
  return { text: content, bold: false, italic: false, inverse: false, ...style };
}

const spans = (parts: (Span | string)[]): Span[] => parts.map((part) => (typeof part === "string" ? span(part) : part));

/** Text that wraps. */
export const text = (...parts: (Span | string)[]): View => new View({ tag: "text", val: spans(parts) });

/** One row of text, cut with an ellipsis. */
export const line = (...parts: (Span | string)[]): View => new View({ tag: "line", val: spans(parts) });

export const markdown = (source: string): View => new View({ tag: "markdown", val: source });

export const column = (...children: Content[]): View => new View({ tag: "column" }, children);

export const row = (...children: Content[]): View => new View({ tag: "row" }, children);

/** Up to that many equal columns, or fewer on a narrow screen. */
export const grid = (columns: number, ...children: Content[]): View =>
  new View({ tag: "grid", val: columns }, children);

export const border = (title: string, ...children: Content[]): View =>
  new View({ tag: "border", val: title }, children);

export const rule = (): View => new View({ tag: "rule" });

/** `fraction` runs from 0 to 1. */
export const meter = (fraction: number, cells = 10): View => new View({ tag: "meter", val: { fraction, cells } });

export const spinner = (): View => new View({ tag: "spinner" });

/** The time since that moment, kept up to date by the host. */
export const elapsed = (since: Date): View => new View({ tag: "elapsed", val: BigInt(since.getTime()) });

/** One item to a row. It scrolls to keep the selected one in sight. */
export const items = (labels: string[], selected?: number): View =>
  new View({ tag: "items", val: { items: labels, selected } });

export const tabs = (labels: string[], selected?: number): View =>
  new View({ tag: "tabs", val: { items: labels, selected } });

/** The host does the editing, and keeps the text for as long as the view has a field with this id. */
export const field = (id: string, { initial = "", placeholder = "" } = {}): View =>
  new View({ tag: "field", val: { id, initial, placeholder } });
