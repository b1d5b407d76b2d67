/** Parses JSON that may be absent. */
export function parseOptional(text: string | undefined): unknown {
  return text === undefined ? undefined : JSON.parse(text);
}

/** `JSON.stringify`, which alone gives no text at all for `undefined`. */
export function stringify(value: unknown): string {
  return JSON.stringify(value) ?? "null";
}

/** A record whose `details` are parsed. */
export type WithDetails<T> = Omit<T, "details"> & { details?: unknown };

export function withDetails<T extends { details?: string }>(record: T): WithDetails<T> {
  return { ...record, details: parseOptional(record.details) };
}

interface Primitives {
  string: string;
  number: number;
  integer: number;
  boolean: boolean;
  null: null;
}

type RequiredKeys<S> = S extends { required: readonly (infer K)[] } ? K : never;

/** The type of the values that a JSON Schema accepts. Whatever is beyond these few keywords is `unknown`. */
export type FromSchema<S> = S extends { enum: readonly (infer V)[] }
  ? V
  : S extends { type: infer T extends keyof Primitives }
    ? Primitives[T]
    : S extends { type: "array"; items: infer I }
      ? FromSchema<I>[]
      : S extends { type: "object"; properties: infer P }
        ? { [K in keyof P & RequiredKeys<S>]: FromSchema<P[K]> } & {
            [K in Exclude<keyof P, RequiredKeys<S>>]?: FromSchema<P[K]>;
          }
        : unknown;
