// Completions on the user's credentials. Needs `models`.

import * as host from "pihost:plugin/models@0.1.0";
import { checked, unwrap } from "./errors.ts";
import { type Abortable, once, required } from "./tasks.ts";

/** Every model that has a key, as `provider/id`. */
export const available = checked(host.available);

export interface CompletionOptions extends Abortable {
  system?: string;
  /** What `--model` takes. It defaults to the session's model. */
  model?: string;
}

export async function complete(prompt: string, options: CompletionOptions = {}): Promise<string> {
  const { system = "", model } = options;
  const start = (): number => checked(host.complete)({ model, system, prompt });
  return unwrap(await once(start, required(host.takeCompletion), options));
}
