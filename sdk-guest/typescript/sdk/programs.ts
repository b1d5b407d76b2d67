// Programs, run without a shell in the project's folder. Needs `programs`.

import * as host from "pihost:plugin/programs@0.1.0";
import { adopt, concat, type Data, decode, encode } from "./bytes.ts";
import { checked, HostError } from "./errors.ts";
import { type Abortable, required, Stream } from "./tasks.ts";

export interface RunOptions extends Abortable {
  /** Standard input. */
  input?: Data;
}

export type Output = Exclude<host.Output, host.OutputFailed>;

/** A program's output as it comes, ending with its exit code. Leaving the loop early kills it. */
export async function* stream(program: string, args: string[] = [], options: RunOptions = {}): AsyncGenerator<Output> {
  const start = (): number => checked(host.run)({ program, arguments: args, input: encode(options.input ?? "") });
  const isLast = ({ tag }: host.Output): boolean => tag === "exit" || tag === "failed";
  for await (const output of new Stream(start, required(host.takeOutput), isLast, options)) {
    if (output.tag === "failed") throw new HostError({ kind: "failed", message: output.val });
    yield output.tag === "exit" ? output : { tag: output.tag, val: adopt(output.val) };
  }
}

export interface Finished {
  /** A signal reads as 128 plus its number. */
  code: number;
  stdout: string;
  stderr: string;
}

/** Runs a program to its end. A code other than zero is no error. */
export async function run(program: string, args: string[] = [], options: RunOptions = {}): Promise<Finished> {
  const chunks: Record<"stdout" | "stderr", Uint8Array[]> = { stdout: [], stderr: [] };
  let code = 0;
  for await (const output of stream(program, args, options)) {
    if (output.tag === "exit") code = output.val;
    else chunks[output.tag].push(output.val);
  }
  return { code, stdout: decode(concat(chunks.stdout)), stderr: decode(concat(chunks.stderr)) };
}
