// The opencode plugin, with a stand-in for opencode's client.

import assert from "node:assert/strict";
import { test } from "node:test";
import { Tree, eventually, name } from "./support.js";

const same = assert.deepEqual;
// The plugin reads ST_BIN as it loads.
process.env.ST_BIN = new Tree().slowSt();
const { Smalltalk } = await import("../../../scripts/hooks/opencode/smalltalk.js");

test("an idle session is prompted in its own mode, and a working one hears only urgent mail, and its subagent none", async (t) => {
  const tree = new Tree();
  Object.assign(process.env, tree.env("bob"));
  tree.write(`bob/inbox/${name(1)}`, "---\nsubject: calm\n---\n");
  assert.match(tree.st("bob", "hooks", "run", "news"), /calm/, "an earlier session was told");
  const prompts = [];
  const get = async ({ path }) => ({ data: { parentID: path.id === "child" ? "s" : undefined } });
  const client = { session: { get, promptAsync: async (request) => prompts.push(request) }, app: { log: assert.fail } };
  const hooks = await Smalltalk({ client, directory: "/project" });
  t.after(() => hooks.dispose());
  same(await Smalltalk({ client, directory: "/project" }), {});
  const config = {};
  await hooks.config(config);
  same(config.mcp.st.command, [process.env.ST_BIN, "mcp", "--all-tools"]);

  const status = (type) => hooks.event({ event: { type: "session.status", properties: { sessionID: "s", status: { type } } } });
  const prompted = hooks["chat.message"]({ sessionID: "s" }, { message: { id: "m", agent: "plan", model: "small" }, parts: [] });
  await status("busy");
  tree.write(`bob/inbox/${name(2)}`, "---\nsubject: alarm\npriority: high\n---\n");
  await prompted;
  const child = { message: { id: "n", agent: "general" }, parts: [], output: "its own" };
  await hooks["chat.message"]({ sessionID: "child" }, child);
  await hooks["tool.execute.after"]({ sessionID: "child" }, child);
  same([child.parts, child.output], [[], "its own"]);
  const result = { output: "done" };
  await hooks["tool.execute.after"]({ sessionID: "s" }, result);
  assert(/^done\n\n.*alarm/s.test(result.output) && !result.output.includes("calm"));
  same(prompts, []);

  await status("idle");
  await eventually("it is prompted", () => prompts.length === 1);
  const [{ path, body }] = prompts;
  same([path.id, body.agent, body.model], ["s", "plan", "small"]);
  assert(body.parts[0].text.includes("calm") && !body.parts[0].text.includes("alarm"));
});

test("a resumed session is woken in the mode and with the model of its last prompt", async (t) => {
  const tree = new Tree();
  Object.assign(process.env, tree.env("bob"));
  process.argv.push("--session=s");
  const prompts = [];
  const said = [["user", "build"], ["user", "plan"], ["assistant", "title"]];
  const messages = async () => ({ data: said.map(([role, agent]) => ({ info: { role, agent, model: "small" } })) });
  const client = { session: { messages, promptAsync: async (request) => prompts.push(request) }, app: { log: assert.fail } };
  const hooks = await Smalltalk({ client, directory: "/project" }).finally(() => process.argv.pop());
  t.after(() => hooks.dispose());
  tree.write(`bob/inbox/${name(1)}`, "---\nsubject: calm\n---\n");
  await eventually("it is prompted", () => prompts.length === 1);
  const [{ path, body }] = prompts;
  same([path.id, body.agent, body.model], ["s", "plan", "small"]);
});

test("a file tool is denied a locked file, and goes ahead if st fails", async (t) => {
  const tree = new Tree();
  Object.assign(process.env, tree.env("bob"));
  tree.st("alice", "lock", "add", "/project/taken");
  const hooks = await Smalltalk({ client: { app: { log: () => {} } }, directory: "/project/inner" });
  t.after(() => hooks.dispose());
  const before = (tool, args) => hooks["tool.execute.before"]({ tool, sessionID: "child" }, { args });
  await assert.rejects(before("write", { filePath: "../taken" }), /alice holds the lock/);
  await assert.rejects(before("apply_patch", { patchText: "*** Delete File: ../taken" }), /alice holds the lock/);
  await before("read", { filePath: "../taken" });
  await before("write", { filePath: "free" });
  const path = process.env.PATH;
  process.env.PATH = "/none";
  t.after(() => (process.env.PATH = path));
  await before("write", { filePath: "../taken", content: "x".repeat(1 << 20) });
});

test("without an agent it does nothing", async () => {
  process.env.ST_AGENT = "";
  same(await Smalltalk({ directory: "/other" }), {});
});
