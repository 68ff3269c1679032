// smalltalk for opencode: adds the MCP server, and tells the agent of new mail.
// Everything goes through `st` ($ST_BIN, or else from PATH). Without ST_AGENT it does nothing.

import { execFile, spawn } from "node:child_process";
import { parseArgs, promisify } from "node:util";

/** A prompt given on the command line goes first. */
const START_MS = 3000;
const SCREEN_MS = 2000;
const LOADED = Symbol.for("smalltalk.opencode");

const st = process.env.ST_BIN || "st";

async function run(...args) {
  const running = promisify(execFile)(st, ["hooks", "run", ...args], { maxBuffer: Infinity });
  running.child.stdin.end();
  return (await running).stdout.trimEnd();
}

/** Why a file tool must not run, if another agent has locked its file. If `st` fails, the edit goes ahead. */
async function objection(call) {
  if (!["edit", "multiedit", "write", "apply_patch", "patch"].includes(call.tool_name)) return "";
  const running = promisify(execFile)(st, ["hooks", "run", "opencode-before-edit"]);
  running.child.stdin.on("error", () => {}).end(JSON.stringify(call));
  return running.then(({ stdout }) => stdout.trimEnd()).catch(() => "");
}

/** The terminal interface runs plugins in a worker, which does not see the command line. */
function commandLine() {
  const args = process.env.ST_LAUNCH === "opencode" ? JSON.parse(process.env.ST_LAUNCH_ARGS) : process.argv.slice(2);
  const options = { continue: { type: "boolean", short: "c" }, session: { type: "string", short: "s" }, agent: { type: "string" } };
  options.model = { type: "string", short: "m" };
  return parseArgs({ args, options, strict: false });
}

/** What the terminal interface shows, if `st launch` has given it the plugin that says so. */
function screen() {
  if (process.env.ST_LAUNCH !== "opencode") return undefined;
  const channel = new BroadcastChannel("smalltalk.screen");
  return new Promise((resolve) => {
    channel.onmessage = ({ data }) => resolve(data);
    channel.postMessage({});
    setTimeout(resolve, SCREEN_MS).unref();
  }).finally(() => channel.close());
}

/** Tells `st` what the agent is doing. `own` gives the agent's session, and any other counts as a subagent's. */
function followActivity(own) {
  let told = Promise.resolve();
  let state;
  const tell = (event, details) =>
    (told = told.then(
      () =>
        new Promise((resolve) => {
          const child = execFile(st, ["hooks", "run", "activity", "opencode", event], () => resolve());
          child.stdin.on("error", () => {}).end(JSON.stringify({ session_id: own(), ...details }));
        }),
    ));
  const become = (next, event, details) => {
    if (state !== next || details) tell(event, details);
    state = next;
  };

  function follow({ type, properties }) {
    const { sessionID, id, requestID, status, error, part } = properties;
    const agent_id = (sessionID ?? part?.sessionID) === own() ? undefined : sessionID;
    if (type === "permission.asked") {
      tell("dialog-opens", { agent_id, dialog_id: id, tool_name: properties.permission, text: properties.patterns?.join(" ") });
    } else if (type === "question.asked") {
      tell("dialog-opens", { agent_id, dialog_id: id, text: properties.questions?.[0]?.question });
    } else if (["permission.replied", "question.replied", "question.rejected"].includes(type)) {
      tell("dialog-closes", { agent_id, dialog_id: requestID });
    } else if (agent_id) {
      if (status?.type === "idle") tell("dialog-closes", { agent_id });
    } else if (type === "session.error" && error?.name === "MessageAbortedError") {
      become("idle", "turn-interrupted");
    } else if (type === "session.error" && sessionID) {
      const code = error?.data?.statusCode;
      become("failed", "turn-fails", { error: code ? `HTTP ${code}` : error?.name, error_details: error?.data?.message });
    } else if (status?.type === "retry") {
      become("retrying", "turn-fails", { error: "retrying", error_details: status.message });
    } else if (status?.type === "idle") {
      become("idle", state === "retrying" ? "turn-interrupted" : "turn-ends");
    } else if (state === "retrying" ? part?.type === "step-start" : status?.type === "busy") {
      // It is busy at each retry, and so only an answer shows that the trouble is over.
      become("working", "turn-starts");
    }
  }
  return { tell, follow, allTold: () => told };
}

export const Smalltalk = async ({ client, directory }) => {
  // `st launch` names this file, and `st hooks install` may have linked it as well.
  const loaded = (globalThis[LOADED] ??= new Set());
  if (!process.env.ST_AGENT || loaded.has(directory)) return {};
  loaded.add(directory);

  const { values: flags, positionals } = commandLine();
  /** The session that was last prompted, with its mode and model, which a notice must not change. */
  let current = { sessionID: flags.session, agent: flags.agent };
  const working = new Set();
  let briefed;
  let turn = new Promise((resolve) => setTimeout(resolve, START_MS).unref());
  let unsent = "";
  let bell;
  const activity = followActivity(() => current.sessionID);

  const complain = (error) => client.app.log({ body: { service: "smalltalk", level: "error", message: String(error) } });

  async function openSession() {
    const earlier = flags.continue && (await client.session.list()).data?.find((session) => !session.parentID);
    const { id } = earlier || (await client.session.create({ body: {}, throwOnError: true })).data;
    await client.tui.publish({ body: { type: "tui.session.select", properties: { sessionID: id } } });
    return id;
  }

  /** `/new` and `/sessions` raise no event, so the session that was last prompted may be out of sight. */
  async function followScreen() {
    if (!current.sessionID) return;
    const shown = await screen();
    if (shown?.name === "home") {
      current.sessionID = undefined;
      flags.continue = false;
    } else if (shown?.sessionID && shown.sessionID !== current.sessionID) {
      const { data } = await client.session.get({ path: { id: shown.sessionID } });
      if (data && !data.parentID) current = { sessionID: data.id };
    }
  }

  /** A session that was resumed goes on in the mode and with the model of its last prompt. */
  async function recallMode() {
    const { data } = await client.session.messages({ path: { id: current.sessionID } });
    const last = data?.findLast(({ info }) => info.role === "user")?.info;
    current.agent ??= last?.agent;
    if (!flags.model) current.model = last?.model;
  }

  async function wake() {
    // How the last turn ended decides what is news.
    await activity.allTold();
    if (!bell || working.size > 0) return;
    unsent ||= await run("news");
    if (!unsent) return;
    await followScreen();
    current.sessionID ??= await openSession();
    if (!current.model) await recallMode();
    const { sessionID, agent, model } = current;
    const body = { agent, model, parts: [{ type: "text", text: unsent }] };
    await client.session.promptAsync({ path: { id: sessionID }, body, throwOnError: true });
    unsent = "";
  }

  const ring = () => (turn = turn.then(wake).catch(complain));

  if (!positionals.includes("run")) {
    activity.tell("ready", { source: flags.session ? "resume" : "startup" });
    await run("forget").catch((error) => void complain(error));
    bell = spawn(st, ["hooks", "run", "bell"], { stdio: ["ignore", "pipe", "ignore"] });
    bell.on("error", complain).stdout.on("data", ring);
  }

  return {
    async config(config) {
      (config.mcp ??= {}).st ??= { type: "local", command: [st, "mcp", "--all-tools"] };
      const desk = process.env.ST_LAUNCH === "opencode" && process.env.ST_DESK;
      // The last rule that matches wins, so ours goes first, under a name that no rule of the user's has.
      if (desk) config.permission = { "external_directory*": { [`${desk}/*`]: "allow" }, ...config.permission };
    },

    async event({ event: { type, properties } }) {
      activity.follow({ type, properties });
      if (type === "session.deleted" && properties.info.id === current.sessionID) current.sessionID = undefined;
      if (type === "session.compacted" && properties.sessionID === current.sessionID) await run("event", "PreCompact").catch(complain);
      if (type !== "session.status") return;
      if (properties.status.type !== "idle") working.add(properties.sessionID);
      else if (working.delete(properties.sessionID)) ring();
    },

    async "chat.message"({ sessionID }, { message, parts }) {
      // A subagent's session may be older than this process, so its creation cannot be relied on to tell.
      if ((await client.session.get({ path: { id: sessionID } })).data?.parentID) return;
      current = { sessionID, agent: message.agent, model: message.model };
      if (briefed === sessionID) return;
      briefed = sessionID;
      const text = await run("start").catch((error) => void complain(error));
      const id = `${parts.at(-1)?.id ?? "prt_"}st`;
      if (text) parts.push({ id, sessionID, messageID: message.id, type: "text", text, synthetic: true });
    },

    async "tool.execute.before"({ tool }, { args }) {
      const reason = await objection({ tool_name: tool, tool_input: args, cwd: directory });
      if (reason) throw new Error(reason);
    },

    async "tool.execute.after"({ sessionID }, result) {
      if (sessionID !== current.sessionID) return;
      const text = await run("news", "--urgent").catch((error) => void complain(error));
      if (!text) return;
      // The result of an MCP tool is still a list of blocks.
      if (result.content) result.content.push({ type: "text", text });
      else result.output += `\n\n${text}`;
    },

    async dispose() {
      loaded.delete(directory);
      bell?.kill();
      bell = undefined;
      await activity.tell("session-ends");
    },
  };
};
