// Uses every interface of the SDK but the launcher. It behaves as ../python/tour.py does, so that one test serves both.

import {
  agents,
  bus,
  channels,
  checkpoints,
  commands,
  conversation,
  detached,
  files,
  guard,
  HostError,
  http,
  models,
  programs,
  runtime,
  servers,
  session,
  steer,
  tools,
  ui,
  view,
} from "pihost";

function tool(name: string, run: (text: string, context: tools.ToolContext) => Promise<tools.Result>): void {
  const parameters = { type: "object", properties: { text: { type: "string" } } } as const;
  tools.add({ name, description: name, parameters, run: ({ text = "" }, context) => run(text, context) });
}

function addWaitingTools(): void {
  tool("wait", async (_, { signal, progress }) => {
    let ticks = 0;
    const timer = setInterval(() => ui.show("status", "ticks", `ticks: ${Math.min(++ticks, 5)}`), 20);
    try {
      progress("waiting");
      return `confirmed: ${(await ui.confirm("Proceed?", "The tour waits.", { signal })) ? "yes" : "no"}`;
    } finally {
      clearInterval(timer);
    }
  });
  tool("nap", async (_, { signal }) => {
    ui.notify("The nap began");
    try {
      await runtime.sleep(3_600_000, { signal });
    } finally {
      ui.notify("The nap was cut short");
    }
    return "rested";
  });
  const { promise: met, resolve: meet } = Promise.withResolvers<string>();
  tool("first", () => met);
  tool("second", async (text) => {
    meet(text);
    return "told the first";
  });
  tool("impatient", async () => {
    const sleep = runtime.sleep(3_600_000, { signal: AbortSignal.timeout(10) });
    return sleep.then(
      () => "rested",
      (error: Error) => error.name,
    );
  });
}

function addFailingTools(): void {
  tool("explode", async (text) => {
    await runtime.sleep(1);
    throw new RangeError(text); // line: explode
  });
  tool("trespass", async (text) => files.readText(text)); // line: trespass
  tool("unreachable", async (text) => (await programs.run(text)).stdout); // line: unreachable
  tool("mistype", async (text) => {
    ui.show("status", "key", view.column(view.items(["one", JSON.parse(text)]))); // line: mistype
    return "shown";
  });
  tool("garble", () => Promise.reject(new RangeError("half a character: \ud800")));
  tool("kind", async (text) => {
    try {
      return files.readText(text);
    } catch (error) {
      if (error instanceof HostError) return error.kind;
      throw error;
    }
  });
  tool("background", async () => {
    runtime.spawn(() => {
      throw new RangeError("behind the scenes"); // line: background
    });
    void Promise.reject(new Error("nobody awaits this"));
    await runtime.sleep(1);
    return "still here";
  });
}

function addOutsideTools(): void {
  tool("files", async (text) => {
    files.write("scratch/a.txt", `\ufeff${text}`);
    const { promise: changed, resolve } = Promise.withResolvers<void>();
    const watch = files.watch("scratch/a.txt", resolve);
    files.append("scratch/a.txt", new Uint8Array([33]));
    await changed;
    watch.cancel();
    return `${files.entries("scratch").map(({ name }) => name)} ${files.readText("scratch/a.txt")}`;
  });
  tool("program", async (text) => {
    const { code, stdout, stderr } = await programs.run("sh", ["-c", "cat; printf oops >&2; exit 3"], { input: text });
    return `${code} ${stdout} ${stderr}`;
  });
  tool("request", async (text) => {
    const response = await http.send(text, { method: "POST", headers: { "x-tour": "1" }, body: "ping" });
    return `${response.status} ${response.headers.get("x-reply")} ${await response.text()} ${response.url}`;
  });
  tool("variable", async (text) => `${runtime.variable(text)}`);
  tool("complete", (text) => models.complete(text, { system: "Be brief." }));
  tool("delegate", async (text, context) => (await tools.call("read", { path: text }, context)).text);
  tool("remember", async (text) => {
    session.save("memory", { text });
    channels.publish("tour", { text });
    const [prompt] = conversation.history().filter(({ role }) => role === "user");
    return { text: `${session.lastSaved<{ text: string }>("memory")?.text} ${prompt?.text}`, details: { count: 1 } };
  });
}

function addChildTools(): void {
  tool("child", async (prompt, context) => {
    const brief = { name: "aide", prompt, persona: "You assist.", tools: ["whoami", "hello"], readOnly: true };
    const report = await agents.run(brief, context);
    const again = await agents.run({ name: "aide", prompt: "Once more", resume: report.conversation }, context);
    return `${report.standing} ${report.text} ${report.toolCalls}, ${again.standing}`;
  });
  tool("whoami", async (_, context) => runtime.caller(context) ?? "main");
  tool("manual", async () => runtime.manual());
  tool("propose", async (text, context) => ((await steer.proposePlugin(text, context)) ? "loaded" : "refused"));
  guard.onMainToolCall(({ arguments: { name } }) => (name === "Eve" ? { block: "Leave Eve to a child" } : undefined));
  session.on("spent", () => ui.notify("A child has spent"));
}

async function askTwin(text: string): Promise<string> {
  const joined = Promise.withResolvers<void>();
  const answered = Promise.withResolvers<string>();
  let connections = 0;
  const onEvent = async (event: bus.Event, member: bus.Member): Promise<void> => {
    if (event.tag === "joined" && ++connections === 2) joined.resolve();
    if (event.tag === "outcome") answered.resolve(event.val.reply.val);
    if (event.tag === "inbound" && (await member.accept(event.val.id))) {
      member.reply(event.val.id, [event.val.senderName, event.val.letter.text]);
    }
  };
  const asker = bus.join({ transport: "sockets", name: "asker" }, onEvent);
  const twin = bus.join({ transport: "sockets", name: "twin" }, onEvent);
  await joined.promise;
  const peers = await asker.peers();
  const receipt = await asker.send("twin", { text, schema: { type: "array" } });
  const reply = await answered.promise;
  await Promise.all([asker.leave(), twin.leave()]);
  return `${peers.map(({ name }) => name)} ${receipt.peerName} ${reply}`;
}

function addReachingTools(): void {
  tool("ask_twin", askTwin);
  tool("ask_server", async (text) => {
    const server = servers.configured("mcp")[0] as servers.Server;
    await servers.connect(server);
    const answer = await servers.request(server, "tools/call", { name: "echo", arguments: { text } });
    const kind = await servers.request(server, "no/such", {}).catch((error: HostError) => error.kind);
    await servers.stop(server);
    return `${(answer as { content: [{ text: string }] }).content[0].text} ${kind}`;
  });
  tool("desk", async (text) => {
    const [first, second] = [detached.lock("door"), detached.lock("door")];
    first?.cancel();
    const locks = [first, second, detached.lock("door")].map((lock) => (lock ? "taken" : "held"));
    detached.writeNote("memo", text);
    await detached.stop("nobody");
    return `${locks} ${detached.notes()} ${detached.readNote("memo")} ${await detached.checkModel()}`;
  });
  tool("stand_by", async (text) => {
    await steer.standBy(runtime.sleep(1));
    runtime.spawn(async () => ui.notify(await steer.runTurn({ kind: "errand", text })));
    await runtime.sleep(200);
    return "stood by";
  });
  commands.add("keep", "Record changes", () => checkpoints.keep({ maxBytes: 1 << 20 }));
  commands.add("revert", "Take the last turn back", async () => {
    const { id, prompt } = checkpoints.turns()[0] as checkpoints.Turn;
    for (const { effect, path } of await checkpoints.restore(id, "undo")) ui.notify(`${prompt}: ${effect} ${path}`);
  });
}

function addHooks(): void {
  guard.onToolCall(({ arguments: { name } }) => (name === "Mallory" ? { block: "Not Mallory" } : undefined));
  steer.intercept("tool-arguments", ({ value }) => (value.name === "Bob" ? { name: "Robert" } : undefined));
  steer.intercept("system-prompt", ({ value }) => `${value}\nThe tour is on.`);
}

function addViews(): void {
  ui.renderTool("remember", (_, output) => `remembered ${(output?.details as { count: number })?.count ?? 0}`);
  commands.add("pick", "Pick a fruit", async (_, { signal }) => {
    const fruits = ["apple", "pear"];
    let selected = 0;
    const draw = (): view.View =>
      view.border(
        "Fruit",
        view.row(view.line(view.span("left", { bold: true })).grow(), view.meter(0.5), view.spinner()),
        view.grid(2, view.markdown("**bold**"), view.elapsed(new Date())),
        view.column(view.rule(), view.tabs(["one", "two"], 0)).background("selectedBg"),
        view.items(fruits, selected),
        `at ${fruits[selected]}`,
      );
    const overlay = ui.overlay(draw(), { signal });
    for await (const { key } of overlay) {
      if (key === "enter") break;
      selected = 1 - selected;
      overlay.update(draw());
    }
    ui.notify(`Picked ${fruits[selected]}`);
  });
  commands.onCompletion("/pick", () => [{ value: "quince", description: "Out of season" }]);
  commands.onSubcommand("tour", ([script = ""]) => {
    for (const { words } of guard.describe(script).commands) commands.print(`${words.join("+")}\n`);
    return 7;
  });
}

export default function setUp(): void {
  const fault = runtime.flag("tour-fault");
  if (fault) throw new RangeError(fault); // line: start
  addWaitingTools();
  addFailingTools();
  addOutsideTools();
  addChildTools();
  addReachingTools();
  addHooks();
  addViews();
}
