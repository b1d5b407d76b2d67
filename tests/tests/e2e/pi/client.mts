// Drives pihost with Pi's own RPC client. The arguments are pihost's; client.rs scripts the model.
import assert from "node:assert/strict";
import type { ChildProcess } from "node:child_process";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { RpcClient } from "@earendil-works/pi-coding-agent";

type Line = Record<string, unknown>;

const client = new RpcClient({
  cliPath: join(import.meta.dirname, "launcher.mts"),
  provider: "mock",
  model: "plain",
  args: process.argv.slice(2),
});

/** The next line whose `type` or `method` is `kind`. */
function next(kind: string): Promise<Line> {
  return new Promise((resolve) => {
    const stop = client.onEvent((event) => {
      const line = event as Line;
      if (line.type === kind || line.method === kind) {
        stop();
        resolve(line);
      }
    });
  });
}

async function promptAndSteer(): Promise<void> {
  const [inTool, idle] = [next("tool_execution_start"), client.waitForIdle()];
  assert.equal(await client.prompt("first"), "started");
  await inTool;
  assert.equal(await client.steer("steered"), "queued");
  writeFileSync("go", "");
  await idle;
  assert.equal(await client.getLastAssistantText(), "steering seen");
}

async function abort(): Promise<void> {
  const [streaming, settled] = [next("message_update"), next("agent_settled")];
  await client.prompt("endless");
  await streaming;
  await client.abort();
  assert.equal((await settled).aborted, true);
  assert.equal((await client.getState()).isStreaming, false);
}

async function changeModelAndCompact(): Promise<void> {
  assert.equal((await client.setModel("mock", "thinker")).id, "thinker");
  await client.promptAndWait(`long${".".repeat(240)}`);
  assert.equal((await client.compact()).summary, "SUMMARY");
}

async function fork(): Promise<void> {
  const [before, messages] = [await client.getState(), await client.getForkMessages()];
  assert.deepEqual(await client.fork(messages[1].entryId), { text: "steered", cancelled: false });
  assert.notEqual((await client.getState()).sessionId, before.sessionId);
  await client.promptAndWait("forked");
}

async function answerDialog(): Promise<void> {
  const [dialog, notice] = [next("select"), next("notify")];
  const handled = client.prompt('/probe [["ui.select", "Which?", ["red", "green"]]]');
  const { id, options } = await dialog;
  assert.deepEqual(options, ["red", "green"]);
  // The class has no method for answering a dialog.
  const { stdin } = (client as unknown as { process: ChildProcess }).process;
  stdin?.write(`${JSON.stringify({ type: "extension_ui_response", id, value: "green" })}\n`);
  assert.match(String((await notice).message), /results: \["green"\]/);
  assert.equal(await handled, "handled");
}

await client.start();
try {
  for (const step of [promptAndSteer, abort, changeModelAndCompact, fork, answerDialog]) {
    await step();
    console.log(step.name);
  }
} finally {
  await client.stop();
}
