// Keeps one profile's browser open between commands, and runs them one at a time. It starts in the profile's folder.

import { once } from "node:events";
import { createServer } from "node:net";
import { setTimeout as sleep } from "node:timers/promises";
import { stripVTControlCharacters } from "node:util";
import { claim } from "./channel.mjs";
import { COMMANDS, checkRef, heading } from "./commands.mjs";
import { ACTION_MS, Session } from "./session.mjs";
import { launchBrowser, messageOf } from "./setup.mjs";

/**
 * @import { Request } from "./commands.mjs"
 * @typedef {{ output: string, failed: boolean }} Reply
 */

const IDLE_MS = 30 * 60_000;
/** For a page whose script never returns. Playwright's own, shorter, timeouts say more. */
const STUCK_MS = ACTION_MS * 4;
const SAVE_DELAY_MS = 1000;

/** @type {Promise<unknown>} */
let queue = Promise.resolve();

/**
 * @template T
 * @param {() => Promise<T>} job
 * @returns {Promise<T>}
 */
function inTurn(job) {
  const stuck = async () => {
    await sleep(STUCK_MS);
    throw new Error(`the page did not answer in ${STUCK_MS / 1000} seconds. \`close\` stops the browser`);
  };
  const result = queue.then(() => Promise.race([job(), stuck()]));
  queue = result.catch(() => {});
  return result;
}

/**
 * @param {Session} session
 * @param {Request} request
 */
async function perform(session, request) {
  session.acceptsDialogs = false;
  const page = await session.page({ mayCreate: ["open", "resize"].includes(request.name) });
  await checkRef(page, request);
  const output = await COMMANDS[request.name][1]({ ...request, page, session });
  await session.save();
  // The action may have closed its tab, or begun to leave the page, and has worked all the same.
  return output ?? heading(session.current ?? page).catch(() => page.url());
}

/**
 * @param {Session} session
 * @param {Request} request
 */
async function close(session, request) {
  server.close();
  // Neither step may fail or hang, since closing is the way out of a stuck page.
  for (const step of [() => inTurn(() => session.save()), async () => session.context.browser()?.close()]) {
    await Promise.race([step().catch(() => {}), sleep(ACTION_MS / 2)]);
  }
  if (request.hasFlag) session.forget();
  return request.hasFlag ? "Closed, and cookies forgotten" : "Closed";
}

/** @param {import("node:net").Socket} socket */
async function answer(socket) {
  let received = "";
  socket.setEncoding("utf8").on("data", (chunk) => {
    received += chunk;
  });
  await once(socket, "end");
  /** @type {Request} */
  const request = JSON.parse(received);
  const session = await started;
  idle.refresh();
  const closes = request.name === "close";
  /** @type {Reply} */
  const reply = await (closes ? close(session, request) : inTurn(() => perform(session, request))).then(
    (output) => ({ output, failed: false }),
    (error) => ({ output: stripVTControlCharacters(messageOf(error)).trim(), failed: true }),
  );
  reply.output = [reply.output, ...session.takeNotes()].join("\n");
  socket.end(JSON.stringify(reply), () => closes && process.exit());
}

async function start() {
  if (!(await claim(server))) return leave("");
  const browser = await launchBrowser();
  browser.on("disconnected", () => server.listening && process.exit());
  const session = await Session.restore(browser);
  // A sign-in often ends after the click that began it has returned.
  const saveSoon = () => {
    session.context.once("response", async () => {
      await sleep(SAVE_DELAY_MS);
      if (!server.listening) return;
      saveSoon();
      // The next command saves too, and reports a failure.
      inTurn(() => session.save()).catch(() => {});
    });
  };
  saveSoon();
  process.send?.("");
  return session;
}

/**
 * Tells the command that started us why we are not needed or cannot run.
 * @param {string} problem
 * @returns {Promise<never>}
 */
function leave(problem) {
  return new Promise(() => process.send?.(problem, undefined, {}, () => process.exit()));
}

// A connection with no request is another server finding out that we are here.
const server = createServer({ allowHalfOpen: true }, (socket) => {
  socket.on("error", () => {});
  answer(socket).catch(() => socket.destroy());
});
// Playwright ends the browser when we exit.
const idle = setTimeout(() => process.exit(), IDLE_MS);
const started = start().catch((error) => leave(messageOf(error)));
