// Child agents. Needs `agents`, which amounts to running commands.

import * as host from "pihost:plugin/agents@0.1.0";
import { checked } from "./errors.ts";
import { type Abortable, type Context, required, Stream } from "./tasks.ts";

export type { Report, Standing } from "pihost:plugin/agents@0.1.0";

/** By default a child has no persona and no tools, and is on its parent's model. */
export type Brief = Pick<host.Brief, "name" | "prompt"> & Partial<host.Brief>;

/**
 * Starts a child, and gives its reports as they come. Leaving the loop early stops it.
 *
 * `within` is the context of the tool or command that it is for, whose caller becomes its parent. Without one it is
 * the main agent's child, and may outlive the handler.
 */
export function start(brief: Brief, within: Context | Abortable = {}): AsyncIterable<host.Report> {
  const { persona = "", tools = [], readOnly = false } = brief;
  const reply = "reply" in within ? within.reply : undefined;
  const begin = (): number => checked(host.start)(reply, { ...brief, persona, tools, readOnly });
  return new Stream(begin, required(host.takeReport), ({ standing }) => standing !== "running", within);
}

/** Runs a child to its end, and gives its last report. A child that fails is no error: check `standing`. */
export async function run(brief: Brief, within: Context | Abortable = {}): Promise<host.Report> {
  for await (const report of start(brief, within)) {
    if (report.standing !== "running") return report;
  }
  throw new Error("pihost ended a child without its last report");
}
