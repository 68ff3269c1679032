// Pi's own loader loads the installed extension. The running session is a stand-in.

import assert from "node:assert/strict";
import fs from "node:fs";
import { test } from "node:test";
import { discoverAndLoadExtensions } from "@mariozechner/pi-coding-agent";
import { Tree, eventually, name } from "./support.js";

const same = assert.deepEqual;
const home = process.env.HOME;
new Tree().st("bob", "hooks", "install", "--for", "pi");

async function load(t, tree, variables = {}) {
  Object.assign(process.env, tree.env("bob"), { ST_IDENTITY: "", ST_BIN: "" }, variables);
  const { extensions, errors, runtime } = await discoverAndLoadExtensions([], home, `${home}/.pi/agent`);
  same([errors, extensions.length], [[], 1]);
  const [{ handlers, tools }] = extensions;
  const pi = { prompts: [], notices: [], status: new Map(), tools, handlers, isIdle: true, hasUI: true };
  runtime.sendUserMessage = (text, options) => {
    same(options, { deliverAs: "followUp" });
    pi.prompts.push(text);
  };
  const ui = { notify: (text, level) => pi.notices.push(`${level} ${text}`), setStatus: (key, text) => pi.status.set(key, text) };
  pi.emit = (type, event) => handlers.get(type)?.[0]({ type, ...event }, { ui, sessionManager: { getSessionId: () => "s", getSessionFile: () => "/s.jsonl", getEntries: () => [] }, hasUI: pi.hasUI, isIdle: () => pi.isIdle });
  pi.call = (tool, params) => tools.get(tool).definition.execute("call", params);
  t.after(() => pi.emit("session_shutdown"));
  return pi;
}

function watchers() {
  return fs.readFileSync(`/proc/self/task/${process.pid}/children`, "utf8").split(" ").filter(Boolean).length;
}

test("a session gets the backlog in one message, and then each arrival", async (t) => {
  const tree = new Tree();
  tree.write(`bob/inbox/${name(1)}`, '---\nsubject: "one\\ntwo"\n---\n');
  tree.write(`bob/inbox/${name(2)}`, "bare");
  assert.match(tree.st("bob", "hooks", "run", "news"), /2 new messages/, "an earlier session was told");
  const pi = await load(t, tree, { ST_AGENT: "", ST_IDENTITY: "bob" });
  await pi.emit("session_start");
  same(pi.status.get("smalltalk"), "smalltalk: bob/inbox/");
  same(pi.prompts, []);

  await eventually("the backlog is announced", () => pi.prompts.length === 1);
  const listed = ["[smalltalk] 2 new messages in bob/inbox:", `- ${name(1)}  unknown  Subject: "one two"`, `- ${name(2)}  unknown`];
  same(pi.prompts[0].split("\n").slice(0, 3), listed);
  assert.match(pi.prompts[0], /st_msg_read.*st_msg_send.*inReplyTo/);

  const sent = tree.st("alice", "message", "send", "bob", "-m", "x", "--subject", "late");
  await eventually("the arrival is announced", () => pi.prompts.length === 2);
  assert(pi.prompts[1].startsWith(`[smalltalk] new message in bob/inbox:\n- ${sent}  alice  Subject: "late"\n`));
  const arrivals = ["one two", "(no subject)", "late"].map((subject) => `info smalltalk: new in bob/inbox — ${subject}`);
  same(pi.notices, ["info smalltalk: watching bob/inbox/", ...arrivals]);
});

test("during a turn or a compaction only urgent mail is told, and the rest follows", async (t) => {
  const tree = new Tree();
  const pi = await load(t, tree, { ST_BIN: tree.slowSt() });
  pi.isIdle = false;
  await pi.emit("session_start");
  tree.write(`bob/inbox/${name(1)}`, "---\nsubject: calm\n---\n");
  tree.write(`bob/inbox/${name(2)}`, "---\nsubject: alarm\npriority: high\n---\n");
  const { content } = await pi.emit("tool_result", { content: ["its own"] });
  assert(content[0] === "its own" && content[1].text.includes("alarm") && !content[1].text.includes("calm"));
  same([await pi.emit("tool_result", { content: [] }), pi.prompts], [undefined, []]);
  pi.isIdle = true;
  await eventually("the rest is announced", () => pi.prompts.length === 1);
  assert(pi.prompts[0].includes("calm") && !pi.prompts[0].includes("alarm"));
});

test("the saved notes go with the first prompt, and a headless run gets no other", async (t) => {
  const tree = new Tree();
  tree.st("alice", "message", "send", "bob", "-m", "x", "--subject", "waiting");
  const pi = await load(t, tree);
  pi.hasUI = false;
  await pi.emit("session_start");
  assert.match((await pi.emit("before_agent_start")).message.content, /waiting/);
  same([await pi.emit("before_agent_start"), pi.prompts, pi.notices], [undefined, [], []]);
  await pi.emit("session_compact");
  assert(await pi.emit("before_agent_start"));
});

test("a restart leaves one watcher, and a shutdown none and no unsent batch", async (t) => {
  const tree = new Tree();
  const pi = await load(t, tree);
  await pi.emit("session_start");
  await pi.emit("session_start");
  await eventually("one watcher is left", () => watchers() === 1);

  t.mock.timers.enable({ apis: ["setTimeout"] });
  tree.write(`bob/inbox/${name(1)}`, "x");
  await new Promise((resolve) => (pi.notices.push = resolve));
  await pi.emit("session_shutdown");
  t.mock.timers.runAll();
  t.mock.timers.reset();

  await eventually("no watcher is left", () => watchers() === 0);
  same([pi.prompts.length, pi.status.get("smalltalk"), fs.existsSync(tree.path("bob/status"))], [0, undefined, false]);
});

test("the five tools send, list, read, thread and archive, and throw on failure", async (t) => {
  const { call, tools } = await load(t, new Tree());
  same([...tools.keys()], ["st_msg_send", "st_msg_ls", "st_msg_read", "st_msg_archive", "st_msg_thread"]);
  const sent = await call("st_msg_send", { to: "bob", from: "alice", body: "--help", subject: "-x", tags: ["a"] });
  const { filename } = sent.details;
  same(sent, { content: [{ type: "text", text: `sent: bob/${filename}` }], details: { filename, identity: "bob" } });

  const listed = await call("st_msg_ls", { from: "alice", withMeta: true });
  const item = { filename, ts: parseInt(filename), from: "alice", subject: "-x", inReplyTo: null, tags: ["a"], priority: null };
  same([listed.content[0].text, listed.details], ["1 match in bob/inbox", { matches: [filename], identity: "bob", items: [item] }]);
  const none = await call("st_msg_ls", { identity: "alice", archive: true, since: 5 });
  same([none.content[0].text, none.details], ["0 matches in alice/archive", { matches: [], identity: "alice" }]);

  const read = await call("st_msg_read", { filename });
  same(read.details.message, { from: "alice", body: "--help\n", subject: "-x", tags: ["a"] });
  same(JSON.parse(read.content[1].text), read.details);
  same((await call("st_msg_thread", { filename })).details, { messages: [read.details] });
  same((await call("st_msg_archive", { filename })).details, { filename, identity: "bob" });

  await assert.rejects(call("st_msg_read", { filename: name(1) }), /MESSAGE_NOT_FOUND/);
  await assert.rejects(call("st_msg_ls", { identity: "--all" }), /invalid agent name/);
  for (const [tool, params, nearest] of [
    ["st_msg_send", { to: "bob", body: "x", in_reply_to: filename }, "inReplyTo"],
    ["st_msg_ls", { with_meta: true }, "withMeta"],
    ["st_msg_ls", { fromFilter: "alice" }, "from"],
    ["st_msg_read", { filename, from_archive: true }, "fromArchive"],
    ["st_msg_archive", { filename, Identity: "alice" }, "identity"],
    ["st_msg_thread", { filename, asTree: true }, "tree"],
  ]) {
    await assert.rejects(call(tool, params), new RegExp(`the nearest is \`${nearest}\``));
  }
});

test("without an agent it does nothing, and without st it says so", async (t) => {
  const idle = await load(t, new Tree(), { ST_AGENT: "" });
  same([idle.tools.size, idle.handlers.size], [0, 0]);
  const pi = await load(t, new Tree(), { ST_BIN: "/nowhere/st" });
  await pi.emit("session_start");
  await eventually("it complains", () => pi.notices.some((notice) => /^error .*ENOENT/.test(notice)));
  await assert.rejects(pi.call("st_msg_send", { to: "bob", body: "x" }), /ENOENT/);
});

test("a file tool is denied a locked file, and goes ahead if st fails", async (t) => {
  const tree = new Tree();
  tree.st("alice", "lock", "add", "/project/taken");
  const pi = await load(t, tree);
  const call = (toolName, path) => pi.emit("tool_call", { toolName, input: { path } });
  const { block, reason } = await call("edit", "/project/taken");
  assert(block && reason.includes("alice holds the lock"));
  same([await call("read", "/project/taken"), await call("write", "/project/free")], [undefined, undefined]);
  process.env.ST_BIN = "/none";
  same(await call("edit", "/project/taken"), undefined);
});
