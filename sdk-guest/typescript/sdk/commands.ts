// Slash commands, keys and shell subcommands.

import * as host from "pihost:plugin/commands@0.1.0";
import { checked } from "./errors.ts";
import { type Awaitable, type Context, type Subscription, serve } from "./tasks.ts";

export type { Suggestion } from "pihost:plugin/commands@0.1.0";
export { all, print } from "pihost:plugin/commands@0.1.0";

/** Adds `/name`. The handler gets what follows the name. */
export function add(
  name: string,
  description: string,
  handler: (args: string, context: Context) => unknown,
): Subscription {
  const handle = checked(host.addCommand)(name, description);
  return serve(handle, host.takeInvocation, (request, context) => handler(request.arguments, context));
}

/** Binds a key such as "ctrl+x", "alt+p" or "f2". */
export function addKey(key: string, description: string, handler: (context: Context) => unknown): Subscription {
  return serve(checked(host.addKey)(key, description), host.takeInvocation, (_, context) => handler(context));
}

/** Completes the arguments of the plugin's own "/name", or words that start with a character such as "#". */
export function onCompletion(
  trigger: string,
  handler: (prefix: string, context: Context) => Awaitable<host.Suggestion[]>,
): Subscription {
  const handle = checked(host.onCompletion)(trigger);
  return serve(handle, host.takeCompletion, ({ prefix }, context) => handler(prefix, context), host.suggest);
}

/** Handles `pihost NAME ...`, for a name in the manifest's `subcommands`. The handler may return an exit code. */
export function onSubcommand(
  name: string,
  handler: (args: string[], context: Context) => Awaitable<number | void>,
): Subscription {
  return serve(
    checked(host.onSubcommand)(name),
    host.takeSubcommand,
    (request, context) => handler(request.arguments, context),
    (reply, code) => host.exit(reply, code ?? 0),
  );
}
