// smalltalk for Pi: announces new mail and gives the agent the message tools.
// Everything goes through `st` ($ST_BIN, or else from PATH). Without ST_AGENT it does nothing.

import { execFile, spawn } from "node:child_process";
import { createInterface } from "node:readline";
import type { AgentToolResult, ExtensionAPI, ExtensionContext } from "@mariozechner/pi-coding-agent";
import { Type } from "typebox";

const STATUS_KEY = "smalltalk";
const BATCH_MS = 300;
/** A prompt given on the command line goes first: Pi refuses it once a turn has begun. */
const START_MS = 1500;
/** A full inbox must not fill the screen. */
const MOST_SHOWN = 100;

type Details = Record<string, unknown>;

interface ToolAnswer {
  isError?: boolean;
  content: [{ text: string }];
  structuredContent: Details;
}

function variable(name: string): string | undefined {
  return process.env[name] === "" ? undefined : process.env[name];
}

function configuredAgent(): string | undefined {
  return variable("ST_AGENT") ?? variable("ST_IDENTITY");
}

function program(): string {
  return variable("ST_BIN") ?? "st";
}

function runSt(args: string[], input = "", signal?: AbortSignal): Promise<string> {
  const options = { env: { ...process.env, ST_AGENT: configuredAgent() }, maxBuffer: Infinity, signal };
  return new Promise<string>((resolve, reject) => {
    const child = execFile(program(), args, options, (error, stdout, stderr) => {
      if (error) reject(new Error(stderr.trim() || error.message));
      else resolve(stdout.trimEnd());
    });
    // If `st` ends without reading, its exit status says why.
    child.stdin?.on("error", () => undefined).end(input);
  });
}

/** Runs one of the MCP server's tools, so that both behave alike. */
async function callTool(name: string, params: object, signal: AbortSignal | undefined): Promise<[string, Details]> {
  const answer = JSON.parse(await runSt(["hooks", "run", "tool", name], JSON.stringify(params), signal)) as ToolAnswer;
  if (answer.isError) throw new Error(answer.content[0].text);
  return [answer.content[0].text, answer.structuredContent];
}

/** Pi lets any argument through. `callTool` has `st` refuse it, and a tool that does without needs this. */
function refuseUnknown(tool: string, params: object, known: string[]): void {
  const name = Object.entries(params).find(([key, value]) => value !== null && !known.includes(key))?.[0];
  if (name === undefined) return;
  const likeness = (other: string): number => other.split("").filter((_, at) => name.includes(other.slice(at, at + 2))).length;
  const nearest = known.reduce((best, other) => (likeness(other) > likeness(best) ? other : best));
  const cure = `the nearest is \`${nearest}\`. This tool takes: ${known.join(", ")}.`;
  throw new Error(`Invalid arguments for ${tool}: unknown argument \`${name}\`; ${cure}`);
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
      refuseUnknown("st_msg_ls", params, ["identity", "archive", "since", "from", "withMeta"]);
      const owner = params.identity === "" ? undefined : params.identity;
      const args = ["message", "ls", "--json", `--from=${params.from ?? ""}`, `--since=${String(params.since ?? 0)}`];
      if (params.archive) args.push("--archive");
      if (owner) args.push("--", owner);
      const items = JSON.parse(await runSt(args, "", signal)) as { filename: string }[];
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

/** Tells an idle agent of new mail. `st` decides what is news. Returns the function that stops it. */
function watchInbox(pi: ExtensionAPI, ctx: ExtensionContext, agent: string): () => void {
  const child = spawn(program(), ["hooks", "run", "bell"], {
    env: { ...process.env, ST_AGENT: agent },
    stdio: ["ignore", "pipe", "pipe"],
  });
  let timer: NodeJS.Timeout | undefined = setTimeout(() => void flush(), START_MS);
  let [isStopped, hasRung] = [false, false];
  let [unsent, complaint] = ["", ""];
  let shown = 0;

  const stop = (): void => {
    isStopped = true;
    clearTimeout(timer);
    process.off("exit", stop);
    child.kill();
  };
  const ring = (): void => {
    hasRung = true;
    if (!isStopped) timer ??= setTimeout(() => void flush(), BATCH_MS);
  };
  // Pi drops a prompt that comes while it compacts, so this one waits until Pi is idle.
  const flush = async (): Promise<void> => {
    if (!unsent && ctx.isIdle()) {
      hasRung = false;
      unsent = await runSt(["hooks", "run", "news"]).catch(() => "");
    }
    if (isStopped) return;
    if (unsent && ctx.isIdle()) {
      pi.sendUserMessage(unsent, { deliverAs: "followUp" });
      [unsent, shown] = ["", 0];
    }
    timer = undefined;
    if (unsent || hasRung) ring();
  };

  process.on("exit", stop);
  createInterface({ input: child.stdout }).on("line", (line) => {
    if (isStopped) return;
    const subject = line.split("\t")[1];
    if (subject !== undefined && ++shown <= MOST_SHOWN) {
      ctx.ui.notify(`smalltalk: new in ${agent}/inbox — ${subject || "(no subject)"}`, "info");
    }
    ring();
  });
  createInterface({ input: child.stderr }).on("line", (line) => (complaint = line));
  child.on("error", (error) => (complaint = error.message));
  child.on("close", () => {
    if (isStopped) return;
    ctx.ui.setStatus(STATUS_KEY, undefined);
    ctx.ui.notify(`smalltalk: no longer watching (${complaint || "st ended"}); /reload tries again`, "error");
  });
  return stop;
}

/** The events that Pi has gained since the types that this is checked against. An older Pi never sends them. */
interface LaterEvents {
  on(type: "agent_settled", handler: (event: { aborted: boolean }, ctx: ExtensionContext) => Promise<unknown>): void;
  on(type: "ui_prompt_end", handler: (event: unknown, ctx: ExtensionContext) => Promise<unknown>): void;
  on(type: "ui_prompt_start", handler: (event: { kind: string; title?: string }, ctx: ExtensionContext) => Promise<unknown>): void;
}

/** Tells `st` what the agent is doing. Returns the function that tells it of any other event, in order. */
function followActivity(pi: ExtensionAPI): (event: string, ctx: ExtensionContext) => Promise<unknown> {
  const later = pi as unknown as LaterEvents;
  let told: Promise<unknown> = Promise.resolve();
  let failure: Details | undefined;
  const tell = (event: string, ctx: ExtensionContext, details: Details = {}): Promise<unknown> => {
    const { sessionManager: session } = ctx;
    const source = session.getEntries().some(({ type }) => type === "message") ? "resume" : "startup";
    const input = JSON.stringify({ session_id: session.getSessionId(), transcript_path: session.getSessionFile(), source, ...details });
    return (told = told.then(() => runSt(["hooks", "run", "activity", "pi", event], input)).catch(() => ""));
  };

  pi.on("agent_start", async (_event, ctx) => {
    await tell("turn-starts", ctx);
  });
  pi.on("agent_end", async ({ messages }, ctx) => {
    const last = messages.at(-1);
    const message = last?.role === "assistant" && last.stopReason === "error" ? (last.errorMessage ?? "") : undefined;
    const code = /^\d{3}\b/.exec(message ?? "")?.[0];
    failure = message === undefined ? undefined : { error: code ? `HTTP ${code}` : "API error", error_details: message };
    if (!failure) await tell("turn-ends", ctx);
  });
  // A turn that failed may be tried again, until it has settled.
  later.on("agent_settled", ({ aborted }, ctx) => tell(aborted ? "turn-interrupted" : failure ? "turn-fails" : "turn-ends", ctx, failure));
  later.on("ui_prompt_start", ({ kind, title }, ctx) => tell("dialog-opens", ctx, { tool_name: kind, text: title }));
  later.on("ui_prompt_end", (_event, ctx) => tell("dialog-closes", ctx));
  return tell;
}

export default function smalltalk(pi: ExtensionAPI): void {
  const agent = configuredAgent();
  if (!agent) return;
  let stopWatching: (() => void) | undefined;
  let isBriefed = false;

  registerTools(pi);
  const tellActivity = followActivity(pi);

  pi.on("session_start", async (_event, ctx) => {
    stopWatching?.();
    isBriefed = false;
    // `pi -p` answers one prompt.
    if (!ctx.hasUI) return;
    ctx.ui.notify(`smalltalk: watching ${agent}/inbox/`, "info");
    ctx.ui.setStatus(STATUS_KEY, `smalltalk: ${agent}/inbox/`);
    await tellActivity("ready", ctx);
    // If `st` cannot run, the watcher says why.
    await runSt(["hooks", "run", "forget"]).catch(() => "");
    stopWatching = watchInbox(pi, ctx, agent);
  });

  pi.on("session_compact", async () => {
    isBriefed = false;
    await runSt(["hooks", "run", "event", "PreCompact"]).catch(() => "");
  });

  // With the first prompt, and not as a prompt of its own, which would cost a turn.
  pi.on("before_agent_start", async () => {
    if (isBriefed) return;
    isBriefed = true;
    const content = (await runSt(["hooks", "run", "start"])) || `You are \`${agent}\` on smalltalk.`;
    return { message: { customType: STATUS_KEY, content, display: false } };
  });

  // Pi would block the tool if this threw.
  pi.on("tool_call", async ({ toolName, input }, { cwd }) => {
    if (toolName !== "edit" && toolName !== "write") return;
    const call = JSON.stringify({ tool_name: toolName, tool_input: input, cwd });
    const reason = await runSt(["hooks", "run", "pi-before-edit"], call).catch(() => "");
    return reason ? { block: true, reason } : undefined;
  });

  pi.on("tool_result", async (event) => {
    const text = await runSt(["hooks", "run", "news", "--urgent"]);
    return text ? { content: [...event.content, { type: "text", text }] } : undefined;
  });

  pi.on("session_shutdown", async (_event, ctx) => {
    stopWatching?.();
    ctx.ui.setStatus(STATUS_KEY, undefined);
    await tellActivity("session-ends", ctx);
  });
}
