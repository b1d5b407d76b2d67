/** Text is sent as UTF-8. */
export type Data = string | Uint8Array;

export function encode(data: Data): Uint8Array {
  return typeof data === "string" ? new TextEncoder().encode(data) : data;
}

/** Bytes from the bindings come from another realm, and would fail `instanceof Uint8Array`. */
export function adopt(bytes: Uint8Array): Uint8Array {
  return new Uint8Array(bytes);
}

export function concat(chunks: Uint8Array[]): Uint8Array {
  const whole = new Uint8Array(chunks.reduce((length, chunk) => length + chunk.length, 0));
  let offset = 0;
  for (const chunk of chunks) {
    whole.set(chunk, offset);
    offset += chunk.length;
  }
  return whole;
}

/** Drops a byte order mark, and replaces whatever is not UTF-8. */
export function decode(bytes: Uint8Array): string {
  return new TextDecoder().decode(bytes);
}
