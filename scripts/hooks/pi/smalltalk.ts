// smalltalk for Pi: announces new mail and gives the agent the message tools.
// Everything goes through `st` ($ST_BIN, or else from PATH). Set ST_ROOT and ST_AGENT.

import { execFile, spawn } from "node:child_process";
import { createInterface } from "node:readline";
import type { AgentToolResult, ExtensionAPI, ExtensionContext } from "@mariozechner/pi-coding-agent";
import { Type } from "typebox";

const STATUS_KEY = "smalltalk";
const BATCH_MS = 300;
/** A full inbox must not fill the screen or the model's context. */
const MOST_LISTED = 100;
const UNCONFIGURED = "smalltalk: set ST_ROOT and ST_AGENT, then start Pi again";

type Details = Record<string, unknown>;

interface ToolAnswer {
  isError?: boolean;
  content: [{ text: string }];
  structuredContent: Details;
}

interface Arrival {
  filename: string;
  subject: string;
}

function variable(name: string): string | undefined {
  return process.env[name] === "" ? undefined : process.env[name];
}

function configuredAgent(): string | undefined {
  return variable("ST_ROOT") && (variable("ST_AGENT") ?? variable("ST_IDENTITY"));
}

function program(): string {
  return variable("ST_BIN") ?? "st";
}

function runSt(args: string[], input: string, signal: AbortSignal | undefined): Promise<unknown> {
  const agent = configuredAgent();
  if (!agent) return Promise.reject(new Error(UNCONFIGURED));
  const options = { env: { ...process.env, ST_AGENT: agent }, maxBuffer: Infinity, signal };
  return new Promise<string>((resolve, reject) => {
    const child = execFile(program(), args, options, (error, stdout, stderr) => {
      if (error) reject(new Error(stderr.trim() || error.message));
      else resolve(stdout);
    });
    // If `st` ends without reading, its exit status says why.
    child.stdin?.on("error", () => undefined).end(input);
  }).then((stdout): unknown => JSON.parse(stdout));
}

/** Runs one of the MCP server's tools, so that both behave alike. */
async function callTool(name: string, params: object, signal: AbortSignal | undefined): Promise<[string, Details]> {
  const answer = (await runSt(["hooks", "run", "tool", name], JSON.stringify(params), signal)) as ToolAnswer;
  if (answer.isError) throw new Error(answer.content[0].text);
  return [answer.content[0].text, answer.structuredContent];
}

/** Pi shows the model only `content`, so a result that it must read goes there too. */
function withData(summary: string, details: Details): AgentToolResult<Details> {
  return { content: [summary, JSON.stringify(details)].map((text) => ({ type: "text", text })), details };
}

function summaryOnly(text: string, details: Details): AgentToolResult<Details> {
  return { content: [{ type: "text", text }], details };
}

function registerTools(pi: ExtensionAPI): void {
  const filename = Type.String({ description: "The message's file name." });
  const identity = Type.Optional(Type.String({ description: "Whose mail. Yours by default." }));

  pi.registerTool({
    name: "st_msg_send",
    label: "Send a message",
    description: "Send a smalltalk message to another agent or a person. To answer one, set inReplyTo.",
    parameters: Type.Object({
      to: Type.String({ description: "The recipient." }),
      body: Type.String({ description: "The text, in markdown." }),
      from: Type.Optional(Type.String({ description: "The sender. You by default." })),
      subject: Type.Optional(Type.String()),
      inReplyTo: Type.Optional(Type.String({ description: "The file name of the message that this answers." })),
      tags: Type.Optional(Type.Array(Type.String())),
      priority: Type.Optional(Type.Unsafe<string>({ type: "string", enum: ["low", "normal", "high"] })),
    }),
    execute: async (_id, params, signal) => summaryOnly(...(await callTool("st_msg_send", params, signal))),
  });

  pi.registerTool({
    name: "st_msg_ls",
    label: "List messages",
    description: "List the file names in a smalltalk inbox or archive, oldest first.",
    parameters: Type.Object({
      identity,
      archive: Type.Optional(Type.Boolean({ description: "List the archive instead of the inbox." })),
      since: Type.Optional(Type.Integer({ minimum: 0, description: "Only from this time on, in Unix ms." })),
      from: Type.Optional(Type.String({ description: "Only from this sender." })),
      withMeta: Type.Optional(Type.Boolean({ description: "Add each message's sender, subject and tags." })),
    }),
    async execute(_id, params, signal) {
      const owner = params.identity === "" ? undefined : params.identity;
      const args = ["message", "ls", "--json", `--from=${params.from ?? ""}`, `--since=${String(params.since ?? 0)}`];
      if (params.archive) args.push("--archive");
      if (owner) args.push("--", owner);
      const items = (await runSt(args, "", signal)) as { filename: string }[];
      const identity = owner ?? configuredAgent() ?? "";
      const count = `${String(items.length)} ${items.length === 1 ? "match" : "matches"}`;
      return withData(`${count} in ${identity}/${params.archive ? "archive" : "inbox"}`, {
        matches: items.map((item) => item.filename),
        identity,
        ...(params.withMeta && { items }),
      });
    },
  });

  pi.registerTool({
    name: "st_msg_read",
    label: "Read a message",
    description: "Read one smalltalk message. Reading does not archive it.",
    parameters: Type.Object({
      filename,
      identity,
      fromArchive: Type.Optional(Type.Boolean({ description: "Look in the archive first." })),
    }),
    execute: async (_id, params, signal) => withData(...(await callTool("st_msg_read", params, signal))),
  });

  pi.registerTool({
    name: "st_msg_archive",
    label: "Archive a message",
    description: "Move a smalltalk message from the inbox to the archive. Do it as soon as you have acted on it.",
    parameters: Type.Object({ filename, identity }),
    async execute(_id, params, signal) {
      const [summary, details] = await callTool("st_msg_archive", params, signal);
      return summaryOnly(summary, { filename: details.filename, identity: details.identity });
    },
  });

  pi.registerTool({
    name: "st_msg_thread",
    label: "Read a thread",
    description: "Read every smalltalk message that replies connect to this one.",
    parameters: Type.Object({
      filename,
      identity,
      tree: Type.Optional(Type.Boolean({ description: "Put each reply after its parent, not in time order." })),
    }),
    execute: async (_id, params, signal) => withData(...(await callTool("st_msg_thread", params, signal))),
  });
}

function announcement(agent: string, batch: Arrival[]): string {
  const what = batch.length === 1 ? "new message" : `${String(batch.length)} new messages`;
  const lines = batch.slice(0, MOST_LISTED).map(({ filename, subject }) => `- ${filename}: ${subject}`);
  if (batch.length > MOST_LISTED) lines.push(`- and ${String(batch.length - MOST_LISTED)} more; see st_msg_ls`);
  return [
    `[smalltalk] ${what} in ${agent}/inbox:`,
    ...lines,
    "Read with st_msg_read, answer with st_msg_send (set inReplyTo to the file name), then st_msg_archive.",
  ].join("\n");
}

/** Without `deliverAs`, Pi refuses a message that comes during a turn. */
function prompt(pi: ExtensionAPI, text: string): void {
  pi.sendUserMessage(text, { deliverAs: "followUp" });
}

/** Announces the inbox and then each arrival. Returns the function that stops it. */
function watchInbox(pi: ExtensionAPI, ctx: ExtensionContext, agent: string): () => void {
  const child = spawn(program(), ["watch", "--with-subject", "--interval", "500", "--", agent], {
    env: { ...process.env, ST_AGENT: agent },
    stdio: ["ignore", "pipe", "pipe"],
  });
  let batch: Arrival[] = [];
  let timer: NodeJS.Timeout | undefined;
  let isStopped = false;
  let complaint = "";

  const stop = (): void => {
    isStopped = true;
    clearTimeout(timer);
    process.off("exit", stop);
    child.kill();
  };
  const flush = (): void => {
    const text = announcement(agent, batch);
    [batch, timer] = [[], undefined];
    prompt(pi, text);
  };

  process.on("exit", stop);
  createInterface({ input: child.stdout }).on("line", (line) => {
    if (isStopped) return;
    const [filename = "", subject = ""] = line.split("\t");
    const arrival = { filename, subject: subject || "(no subject)" };
    if (batch.push(arrival) <= MOST_LISTED) {
      ctx.ui.notify(`smalltalk: new in ${agent}/inbox — ${arrival.subject}`, "info");
    }
    timer ??= setTimeout(flush, BATCH_MS);
  });
  createInterface({ input: child.stderr }).on("line", (line) => (complaint = line));
  child.on("error", (error) => (complaint = error.message));
  child.on("close", () => {
    if (isStopped) return;
    ctx.ui.setStatus(STATUS_KEY, undefined);
    ctx.ui.notify(`smalltalk: no longer watching (${complaint || "st watch ended"}); /reload tries again`, "error");
  });
  return stop;
}

export default function smalltalk(pi: ExtensionAPI): void {
  let stopWatching: (() => void) | undefined;

  registerTools(pi);

  pi.on("session_start", (_event, ctx) => {
    stopWatching?.();
    const agent = configuredAgent();
    if (!agent) {
      ctx.ui.notify(UNCONFIGURED, "warning");
      return;
    }
    ctx.ui.notify(`smalltalk: watching ${agent}/inbox/`, "info");
    ctx.ui.setStatus(STATUS_KEY, `smalltalk: ${agent}/inbox/`);
    prompt(
      pi,
      `[smalltalk] You are ${agent}. Do the boot ritual: set your status with \`st status --set available\` ` +
        "(unless it is dnd), then empty your inbox with st_msg_ls, st_msg_read, st_msg_send and st_msg_archive.",
    );
    stopWatching = watchInbox(pi, ctx, agent);
  });

  pi.on("session_shutdown", (_event, ctx) => {
    stopWatching?.();
    ctx.ui.setStatus(STATUS_KEY, undefined);
  });
}
