import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { test } from "node:test";
import { connect } from "./client.js";
import { Tree } from "./support.js";

test("an agent on the mount and an agent on MCP hold a conversation", async (t) => {
  const tree = new Tree(process.env.ST_ROOT);
  const { call, pushed } = await connect(t, tree);
  const alice = (script) => execFileSync("bash", ["-c", script], { env: tree.env("alice"), encoding: "utf8" });

  alice('echo "ship it?" > "$MOUNT/bob/inbox/question.md"');
  const { matches } = await call("st_msg_ls", {}, "1 message in inbox");
  const [thread] = matches;
  const meta = { from: "alice", messageFilename: thread, threadFilename: thread, identity: "bob" };
  const [question] = await pushed(1);
  assert.deepEqual(question.meta, meta);
  assert.match(question.content, /ship it\?\n$/);

  const { filename } = await call("st_msg_reply", { thread, body: "yes" }, (r) => `replied: alice/${r.filename}`);
  assert.match(alice(`cat "$MOUNT/alice/inbox/${filename}"`), /^---\nfrom: bob\n.*\nyes\n$/s);
});
