// The pihost SDK for TypeScript: one namespace for each interface in wit/, and `view` for building views.

export type { ErrorKind, Image, Level } from "pihost:plugin/types@0.1.0";
export * as agents from "./agents.ts";
export * as bus from "./bus.ts";
export * as channels from "./channels.ts";
export * as checkpoints from "./checkpoints.ts";
export * as commands from "./commands.ts";
export * as conversation from "./conversation.ts";
export * as detached from "./detached.ts";
export { HostError } from "./errors.ts";
export * as files from "./files.ts";
export * as guard from "./guard.ts";
export * as http from "./http.ts";
export * as launcher from "./launcher.ts";
export * as models from "./models.ts";
export * as programs from "./programs.ts";
export * as runtime from "./runtime.ts";
export * as servers from "./servers.ts";
export * as session from "./session.ts";
export * as steer from "./steer.ts";
export type { Abortable, Context, Subscription } from "./tasks.ts";
export * as tools from "./tools.ts";
export * as ui from "./ui.ts";
export * as view from "./view.ts";
