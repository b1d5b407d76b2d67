// Completions on the user's credentials. Needs `models`.

import * as host from "pihost:plugin/models@0.1.0";
import { checked } from "./errors.ts";
import { type Abortable, outcome } from "./tasks.ts";

/** Every model that has a key, as `provider/id`. */
export const available = checked(host.available);

export interface CompletionOptions extends Abortable {
  system?: string;
  /** What `--model` takes. It defaults to the session's model. */
  model?: string;
}

export function complete(prompt: string, options: CompletionOptions = {}): Promise<string> {
  const { system = "", model } = options;
  return outcome(() => host.complete({ model, system, prompt }), host.takeCompletion, options);
}
