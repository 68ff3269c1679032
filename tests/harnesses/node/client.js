import assert from "node:assert/strict";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import { eventually } from "./support.js";

/** Connects the official client to bob's server for the length of test `t`. */
export async function connect(t, tree, flags = ["--channel"]) {
  const client = new Client({ name: "test", version: "1" });
  const notifications = [];
  client.fallbackNotificationHandler = async ({ method, params }) => {
    assert.equal(method, "notifications/claude/channel");
    notifications.push(params);
  };
  await client.connect(new StdioClientTransport({ command: "st", args: ["mcp", ...flags], env: tree.env("bob") }));
  t.after(() => client.close());
  // From now on the client checks each result against its tool's output schema.
  const { tools } = await client.listTools();

  return {
    client,
    tools,
    /** The structured result. `summary` may be a function of it. */
    async call(name, args, summary) {
      const { content, structuredContent, ...rest } = await client.callTool({ name, arguments: args });
      assert.deepEqual(rest, {}, content[0].text);
      const text = typeof summary === "function" ? summary(structuredContent) : summary;
      assert.deepEqual(content, [text, JSON.stringify(structuredContent)].map((text) => ({ type: "text", text })));
      return structuredContent;
    },
    async pushed(count) {
      await eventually(`${count} are pushed`, () => notifications.length >= count);
      return notifications;
    },
  };
}
