// The command line: hands one command to the profile's server, which it starts if none is running.

import { fork } from "node:child_process";
import { once } from "node:events";
import { text } from "node:stream/consumers";
import { connect } from "./channel.mjs";
import { parse } from "./commands.mjs";
import { enterProfile, installPlaywright, messageOf } from "./setup.mjs";

async function startServer() {
  installPlaywright();
  const server = fork(new URL("server.mjs", import.meta.url), { detached: true, stdio: "ignore" });
  const exited = once(server, "exit").then(() => ["the browser's server stopped while starting"]);
  const [problem] = await Promise.race([once(server, "message"), exited]);
  if (server.connected) server.disconnect();
  server.unref();
  const socket = problem ? undefined : await connect();
  if (!socket) throw new Error(problem || "the browser's server does not answer");
  return socket;
}

try {
  const request = parse(process.argv.slice(2));
  enterProfile();
  const socket = (await connect()) ?? (await startServer());
  socket.end(JSON.stringify(request));
  const answer = await text(socket);
  if (!answer) throw new Error("the browser stopped. The next command starts it again");
  /** @type {import("./server.mjs").Reply} */
  const { output, failed } = JSON.parse(answer);
  if (failed) throw new Error(output);
  console.log(output);
} catch (error) {
  console.error(`dev-browser: ${messageOf(error)}`);
  process.exitCode = 1;
}
