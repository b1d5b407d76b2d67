// The Unix socket between the command line and the server. It is in the current folder, the private profile, and is
// named relatively because a socket's whole path may have only about 100 bytes.
//
// A killed server leaves its socket behind. Two successors that each deleted it could delete each other's, so sockets
// are numbered instead, and only one can bind the next number.

import { once } from "node:events";
import { readdirSync, rmSync } from "node:fs";
import { createConnection } from "node:net";

const numbers = () =>
  readdirSync(".").flatMap(
    (name) =>
      name
        .match(/^(\d+)\.sock$/)
        ?.slice(1)
        .map(Number) ?? [],
  );
const newest = () => Math.max(0, ...numbers());

/** A connection to the running server, if there is one. */
export async function connect(number = newest()) {
  const socket = createConnection(`${number}.sock`);
  return once(socket, "connect").then(
    () => socket,
    () => undefined,
  );
}

/**
 * Makes `server` the profile's server. False if another is.
 * @param {import("node:net").Server} server
 */
export async function claim(server) {
  const last = newest();
  if ((await connect(last))?.destroy()) return false;
  try {
    await once(server.listen(`${last + 1}.sock`), "listening");
  } catch (error) {
    if (/** @type {NodeJS.ErrnoException} */ (error).code === "EADDRINUSE") return false;
    throw error;
  }
  for (const old of numbers().filter((number) => number <= last)) rmSync(`${old}.sock`, { force: true });
  return true;
}
