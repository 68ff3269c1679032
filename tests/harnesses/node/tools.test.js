import assert from "node:assert/strict";
import fs from "node:fs";
import { test } from "node:test";
import { connect } from "./client.js";
import { Tree, name } from "./support.js";

const same = assert.deepEqual;

test("plain mode has 13 tools and channel mode adds the reply", async (t) => {
  const plain = await connect(t, new Tree(), []);
  const channel = await connect(t, new Tree());
  const names = `st_msg_send st_msg_ls st_msg_read st_msg_archive st_msg_thread st_agents st_resource_add st_resource_ls
    st_resource_read st_resource_remove st_context_read st_context_write st_context_append st_msg_reply`.split(/\s+/);
  same(channel.tools.map((tool) => tool.name), names);
  same(plain.tools, channel.tools.slice(0, 13));
  for (const tool of channel.tools) assert(tool.title && tool.description && tool.outputSchema, tool.name);
  const refused = await plain.client.callTool({ name: "st_msg_reply", arguments: { thread: name(1), body: "x" } });
  assert.match(refused.content[0].text, /^MCP error -32602:/);
});

test("every tool says what it may change, and its input has plain types", async (t) => {
  const { tools } = await connect(t, new Tree(), ["--all-tools"]);
  const having = (hint) => tools.filter((tool) => tool.annotations[hint]).map((tool) => tool.name).join(" ");
  same(having("readOnlyHint"), "st_msg_ls st_msg_read st_msg_thread st_agents st_resource_ls st_resource_read " +
    "st_context_read st_inbox st_msg_search st_board st_msg_claims st_lock_ls");
  same([having("destructiveHint"), having("openWorldHint")], ["st_resource_remove st_context_write", ""]);
  for (const { name, inputSchema } of tools) {
    for (const field of Object.values(inputSchema.properties)) assert(typeof field.type === "string" && field.description, name);
  }
  same([tools[0].inputSchema.required, tools[0].inputSchema.properties.priority.enum], [["to", "body"], ["low", "normal", "high"]]);
});

test("all tools add status, the summary, search, claims and locks", async (t) => {
  const tree = new Tree();
  const { call, client } = await connect(t, tree, ["--all-tools"]);
  const code = async (name, args) => (await client.callTool({ name, arguments: args }))._meta["st/error"].code;
  same(await call("st_status", { set: "busy" }, "bob is busy"), { identity: "bob", status: "busy" });
  await call("st_status", { identity: "alice", set: null }, "alice is offline");

  tree.write(`alice/inbox/${name(1)}`, "---\nfrom: sam\n---\nfix the door\n");
  const job = { queue: "alice", filename: name(1) };
  same((await call("st_msg_claim", { queue: "bob" }, "no messages to claim in bob's inbox")).job, null);
  const claimed = (await call("st_msg_claim", { queue: "alice" }, `claimed: alice/${name(1)}`)).job;
  same(claimed, { ...job, holder: "bob", attempt: 1, lapses: null });
  same(await call("st_msg_claims", {}, "1 claim"), { claims: [claimed] });
  const [row] = (await call("st_inbox", { identity: "alice" }, "1 message")).messages;
  same([row.headline, row.holder], ["fix the door", "bob"]);
  same((await call("st_msg_search", { query: "DOOR fix" }, "1 message")).messages[0].line, "fix the door");
  await call("st_msg_renew", job, `renewed: alice/${name(1)}`);
  await call("st_msg_release", job, `released: alice/${name(1)}`);
  same(await code("st_msg_release", job), "NOT_HELD");

  tree.st("alice", "lock", "add", "b.rs");
  same(await code("st_lock_add", { names: ["src/a.rs", "b.rs"] }), "HELD");
  same((await call("st_lock_add", { names: ["src/a.rs"] }, "holding 1 lock")).locks[0].name, "src/a.rs");
  await call("st_lock_rm", { name: "src/a.rs" }, "freed the lock src/a.rs");
  same((await call("st_lock_ls", {}, "1 lock")).locks[0].holder, "alice");
});

test("send and reply write the same bytes as the command line", async (t) => {
  const tree = new Tree();
  const { call } = await connect(t, tree);
  const fields = { subject: 'a: "b"\n---', inReplyTo: name(1), tags: ["x, y", " "], priority: "high" };
  const sent = await call("st_msg_send", { to: "sam", body: " ", ...fields }, (r) => `sent: sam/${r.filename}`);
  same(sent.identity, "sam");
  const flags = ["--subject", fields.subject, "--in-reply-to", name(1), "--tags", "x,y", "--priority", "high"];
  const typed = tree.st("bob", "message", "send", "sam", "-m", " ", ...flags);
  same(tree.read(`sam/inbox/${sent.filename}`), tree.read(`sam/inbox/${typed}`));

  const question = { to: "bob", from: "alice", body: "?", subject: "plan" };
  const thread = (await call("st_msg_send", question, (r) => `sent: bob/${r.filename}`)).filename;
  for (const [fields, flags] of [[{}, []], [{ subject: "" }, ["--subject", ""]]]) {
    const reply = await call("st_msg_reply", { thread, body: "!", ...fields }, (r) => `replied: alice/${r.filename}`);
    const typed = tree.st("bob", "message", "reply", thread, "-m", "!", ...flags);
    same(tree.read(`${reply.identity}/inbox/${reply.filename}`), tree.read(`alice/inbox/${typed}`));
  }
});

test("ls, read and archive know filters, twins, outside files and malformed headers", async (t) => {
  const tree = new Tree();
  const { call } = await connect(t, tree, []);
  tree.write(`bob/inbox/${name(1)}`, "---\nfrom: alice\nsubject: hi\ntags: [a]\npriority: low\n---\none\n");
  tree.write(`bob/inbox/${name(2)}`, "---\nfrom: Not Valid\nin-reply-to: junk\n---\ntwo\n");
  tree.write("bob/inbox/note.md", "---\nfrom: alice\n---\n");
  for (const folder of ["inbox", "archive"]) tree.write(`bob/${folder}/${name(3)}`, "twin");
  const read = (filename, folder) => call("st_msg_read", { filename }, `${folder}/bob/${filename}`);

  same(await read(name(3), "archive"), { filename: name(3), identity: "bob", folder: "archive", message: { from: "", body: "twin" } });
  assert(!fs.existsSync(tree.path(`bob/inbox/${name(3)}`)));
  same((await read(name(1), "inbox")).message, { from: "alice", body: "one\n", subject: "hi", tags: ["a"], priority: "low" });
  same((await read(name(2), "inbox")).message, { from: "Not Valid", body: "two\n", inReplyTo: "junk" });
  same((await read("note.md", "inbox")).message, { from: "outside", body: "---\nfrom: alice\n---\n" });

  const all = { matches: [name(1), name(2), "note.md"], archive: false, identity: "bob" };
  same(await call("st_msg_ls", undefined, "3 messages in inbox"), all);
  same((await call("st_msg_ls", { since: 1_700_000_000_002 }, "2 messages in inbox")).matches, all.matches.slice(1));
  same((await call("st_msg_ls", { fromFilter: "outside" }, "1 message in inbox")).matches, ["note.md"]);
  same((await call("st_msg_ls", { identity: "alice", archive: true }, "0 messages in archive")).archive, true);

  const note = { filename: "note.md", identity: "bob" };
  same(await call("st_msg_archive", note, "archived: bob/note.md"), { ...note, outcome: "moved" });
  same((await call("st_msg_archive", note, "archived (idempotent): bob/note.md")).outcome, "idempotent");
  tree.write("bob/inbox/note.md", "another");
  await call("st_msg_read", { filename: "note.md", fromArchive: true }, "archive/bob/note.md");
});

test("a thread comes in name order, or depth first", async (t) => {
  const tree = new Tree();
  const { call } = await connect(t, tree, []);
  tree.write(`bob/archive/${name(1)}`, "root");
  for (const [number, parent] of [[2, 1], [3, 1], [4, 2]]) {
    tree.write(`alice/inbox/${name(number)}`, `---\nin-reply-to: ${name(parent)}\n---\n`);
  }
  for (const [depthFirst, order] of [[false, [1, 2, 3, 4]], [true, [1, 2, 4, 3]]]) {
    const { messages } = await call("st_msg_thread", { filename: name(3), tree: depthFirst }, "4 messages in thread");
    same(messages.map((located) => located.filename), order.map(name));
    same(messages[0], { filename: name(1), identity: "bob", folder: "archive", message: { from: "", body: "root" } });
  }
});

test("agents are listed, filtered and enriched", async (t) => {
  const tree = new Tree();
  const { call } = await connect(t, tree, []);
  for (const [file, text] of [["status", "busy\n"], ["name", "Alice\n"], ["inbox/a.md", "x"]]) tree.write(`alice/${file}`, text);
  const alice = { identity: "alice", status: "busy", name: "Alice" };
  const bob = { identity: "bob", status: "offline", name: null };
  same(await call("st_agents", {}, "2 agents"), { members: [alice, bob] });
  same(await call("st_agents", { status: "busy" }, "1 agent"), { members: [alice] });
  const { members } = await call("st_agents", { enrich: true }, "2 agents");
  assert(members[0].lastActivity > 1_700_000_000_000);
  same([members[0].inbox, members[1]], [1, { ...bob, lastActivity: null, inbox: 0 }]);
});

test("resources are added, listed, read and removed", async (t) => {
  const { call } = await connect(t, new Tree(), []);
  const fields = { url: "https://example.com/9", title: "Nine", tags: ["pr"] };
  const { filename } = await call("st_resource_add", { ...fields, body: "notes" }, (r) => `added: bob/${r.filename}`);
  const row = { filename, ...fields, relation: null };
  same(await call("st_resource_ls", {}, "1 resource"), { identity: "bob", resources: [row] });
  same((await call("st_resource_ls", { identity: "nobody" }, "0 resources")).resources, []);
  same(await call("st_resource_read", { filename }, `bob/${filename}: ${fields.url}`), { ...row, identity: "bob", body: "notes" });
  same(await call("st_resource_remove", { filename }, `removed: bob/${filename}`), { identity: "bob", filename, removed: true });
  await call("st_resource_ls", {}, "0 resources");
});

test("context is written, appended to and read", async (t) => {
  const tree = new Tree();
  const { call } = await connect(t, tree, []);
  same(await call("st_context_read", {}, "context/now absent for bob"), { identity: "bob", file: "now", text: "", absent: true });
  const path = tree.path("bob/context/now.md");
  await call("st_context_write", { body: "" }, `wrote 1 bytes to ${path}`);
  same(await call("st_context_write", { body: "é😀" }, `wrote 7 bytes to ${path}`), { identity: "bob", path, bytes: 7 });
  same((await call("st_context_read", {}, "context/now @ bob (7 bytes)")).text, "é😀\n");

  const decision = { decision: "use sqlite.", why: "one file", timestamp: "2026-05-28T20:26:40Z" };
  const logged = await call("st_context_append", decision, (r) => `appended: ${r.filename}`);
  same(logged.line, "- 2026-05-28T20:26:40Z use sqlite. why: one file.");
  assert(logged.filename.startsWith("1780000000000-"));
  same(fs.readFileSync(logged.path, "utf8"), `${logged.line}\n`);
  const full = await call("st_context_read", { file: "full" }, (r) => `context/full @ bob (${Buffer.byteLength(r.text)} bytes)`);
  same(full.text.trimEnd(), tree.st("bob", "context", "read", "--full"));
});

test("every error has its code and its details, and the server goes on", async (t) => {
  const tree = new Tree();
  const { client } = await connect(t, tree);
  tree.write(`bob/inbox/${name(1)}`, "no sender");
  tree.write(`bob/archive/${name(1)}`, "differs");
  tree.write("alice/inbox/huge.md", "");
  fs.truncateSync(tree.path("alice/inbox/huge.md"), 1 << 30);
  const [body, filename] = ["x", name(9)];
  const missing = { identity: "bob", filename };

  for (const [tool, args, code, details] of [
    ["st_msg_send", { to: "../x", body }, "INVALID_IDENTITY", { value: "../x" }],
    ["st_msg_ls", { identity: "inbox" }, "INVALID_IDENTITY", { value: "inbox" }],
    ["st_msg_reply", { thread: name(1), body }, "INVALID_IDENTITY", { value: "" }],
    ["st_msg_send", { to: "bob", from: "sam", body }, "IDENTITY_NOT_HOSTED", { identity: "sam" }],
    ["st_context_write", { identity: "sam", body }, "IDENTITY_NOT_HOSTED", { identity: "sam" }],
    ["st_msg_read", { identity: "sam", filename }, "IDENTITY_NOT_HOSTED", { identity: "sam" }],
    ["st_msg_read", { filename: "../status" }, "INVALID_FILENAME", { value: "../status" }],
    ["st_msg_archive", { filename: "a.txt" }, "INVALID_FILENAME", { value: "a.txt" }],
    ["st_msg_thread", { filename: "a.md" }, "INVALID_FILENAME", { value: "a.md" }],
    ["st_msg_send", { to: "bob", body, inReplyTo: "a.md" }, "INVALID_FILENAME", { value: "a.md" }],
    ["st_resource_remove", { filename: "a.md" }, "INVALID_FILENAME", { value: "a.md" }],
    ["st_msg_read", { filename }, "MESSAGE_NOT_FOUND", missing],
    ["st_msg_archive", { filename }, "MESSAGE_NOT_FOUND", missing],
    ["st_msg_thread", { filename }, "MESSAGE_NOT_FOUND", missing],
    ["st_msg_reply", { thread: filename, body }, "MESSAGE_NOT_FOUND", missing],
    ["st_msg_archive", { filename: name(1) }, "ARCHIVE_CONFLICT", { identity: "bob", filename: name(1) }],
    ["st_msg_send", { to: "sam", body: "" }, "EMPTY_BODY"],
    ["st_msg_reply", { thread: name(1), body: "" }, "EMPTY_BODY"],
    ["st_resource_add", { url: "example.com" }, "INVALID_RESOURCE_URL", { value: "example.com" }],
    ["st_resource_read", { filename }, "RESOURCE_NOT_FOUND", missing],
    ["st_resource_remove", { filename }, "RESOURCE_NOT_FOUND", missing],
    ["st_context_append", { decision: "a\nb", why: "c" }, "INTERNAL_ERROR"],
    ["st_context_append", { decision: "a", why: "" }, "INTERNAL_ERROR"],
    ["st_msg_read", { identity: "alice", filename: "huge.md" }, "INTERNAL_ERROR"],
  ]) {
    const result = await client.callTool({ name: tool, arguments: args });
    const message = result._meta?.["st/error"].message;
    const _meta = { "st/error": { code, message, ...(details && { details }) } };
    same(result, { isError: true, content: [{ type: "text", text: `${code}: ${message}` }], _meta });
  }
  assert(!fs.existsSync(tree.path("sam")));

  for (const [tool, args] of [
    ["st_nothing", {}],
    ["st_msg_send", { to: "bob" }],
    ["st_msg_send", { to: "bob", body: 7 }],
    ["st_msg_send", { to: "bob", body, priority: "urgent" }],
    ["st_msg_send", { to: "bob", body, tags: [1] }],
    ["st_msg_ls", { since: -1 }],
    ["st_msg_ls", { since: 1.5 }],
    ["st_msg_ls", { archive: "yes" }],
    ["st_agents", { status: "asleep" }],
  ]) {
    const { content, ...rest } = await client.callTool({ name: tool, arguments: args });
    assert.match(content[0].text, /^MCP error -32602:/);
    same(rest, { isError: true });
  }
  same(await client.ping(), {});
});
