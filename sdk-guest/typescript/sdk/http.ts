// HTTP. Needs `http` with the origin of the URL and of every redirect, or `web` for a GET that the user agrees to.

import * as host from "pihost:plugin/http@0.1.0";
import { adopt, concat, type Data, decode, encode } from "./bytes.ts";
import { checked, HostError } from "./errors.ts";
import { type Abortable, required, Stream } from "./tasks.ts";

export interface RequestOptions extends Abortable {
  method?: string;
  headers?: Record<string, string>;
  body?: Data;
}

/** A response whose body is still to be read, once. Iterating gives the body as it comes. */
export class Response implements AsyncIterable<Uint8Array> {
  /** After any redirects. */
  readonly url: string;
  readonly status: number;
  /** Names are in lower case. The values of a repeated header are joined with commas. */
  readonly headers = new Map<string, string>();
  readonly #parts: AsyncGenerator<host.Part>;

  constructor(head: host.Head, parts: AsyncGenerator<host.Part>) {
    this.url = head.url;
    this.status = head.status;
    this.#parts = parts;
    for (const [name, value] of head.headers) {
      const earlier = this.headers.get(name.toLowerCase());
      this.headers.set(name.toLowerCase(), earlier === undefined ? value : `${earlier}, ${value}`);
    }
  }

  get ok(): boolean {
    return this.status >= 200 && this.status < 300;
  }

  async *[Symbol.asyncIterator](): AsyncGenerator<Uint8Array> {
    for await (const part of this.#parts) if (part.tag === "body") yield adopt(part.val);
  }

  async bytes(): Promise<Uint8Array> {
    const chunks: Uint8Array[] = [];
    for await (const chunk of this) chunks.push(chunk);
    return concat(chunks);
  }

  async text(): Promise<string> {
    return decode(await this.bytes());
  }

  async json<T = unknown>(): Promise<T> {
    return JSON.parse(await this.text()) as T;
  }
}

async function* exchange(url: string, options: RequestOptions): AsyncGenerator<host.Part> {
  const { method = "GET", headers = {}, body = "" } = options;
  const start = (): number => checked(host.send)({ method, url, headers: Object.entries(headers), body: encode(body) });
  const isLast = ({ tag }: host.Part): boolean => tag === "end" || tag === "failed";
  for await (const part of new Stream(start, required(host.takePart), isLast, options)) {
    if (part.tag === "failed") throw new HostError(part.val);
    yield part;
  }
}

/** Resolves once the response's head has come. A status such as 404 is no error. */
export async function send(url: string, options: RequestOptions = {}): Promise<Response> {
  const parts = exchange(url, options);
  const first = await parts.next();
  if (first.done || first.value.tag !== "head") throw new Error(`The response from ${url} has no head`);
  return new Response(first.value.val, parts);
}
