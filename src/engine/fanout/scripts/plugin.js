// Written by ctrl from the hooks in a settings.json. Change them there.
// Hands the client's events to ctrl-hook.sh, which runs hooks that were made for Claude Code.
import { spawn } from "node:child_process";
import { dirname, join } from "node:path";
import { fileURLToPath } from "node:url";

/** @typedef {{event: string, matcher?: string, args: string[], timeout: number}} Hook */
/** @typedef {Record<string, any>} Json */
/** @typedef {{deny?: string, context?: string, input?: Json}} Reply */

/** @type {Hook[]} */
const hooks = [
  // ctrl:rows
];

const adapter = join(dirname(fileURLToPath(import.meta.url)), "ctrl-hook.sh");

/**
 * A hook that fails or runs out of time says nothing, as in Claude Code.
 * @param {Hook} hook
 * @param {Json} input
 * @returns {Promise<Reply>}
 */
function run(hook, input) {
  return new Promise((resolve) => {
    const child = spawn("sh", [adapter, ...hook.args], { cwd: input.cwd, stdio: ["pipe", "pipe", "ignore"] });
    let stdout = "";
    const timer = setTimeout(() => {
      child.kill();
      resolve({});
    }, hook.timeout * 1000);
    const finish = () => {
      clearTimeout(timer);
      resolve(stdout.endsWith("}\n") ? JSON.parse(stdout) : {});
    };
    child.stdout.setEncoding("utf8").on("data", (text) => (stdout += text));
    child.on("error", finish).on("close", finish);
    child.stdin.on("error", () => {}).end(JSON.stringify(input));
  });
}

/**
 * Runs the hooks of an event together, and returns their text for the model. A refusal is thrown.
 * @param {string} event
 * @param {Json} input
 * @returns {Promise<string[]>}
 */
async function fire(event, input) {
  const isDue = (/** @type {Hook} */ hook) =>
    hook.event === event && (!hook.matcher || new RegExp(`^(?:${hook.matcher})$`).test(input.tool_name));
  const replies = await Promise.all(hooks.filter(isDue).map((hook) => run(hook, input)));
  const refusals = replies.flatMap((reply) => reply.deny ?? []);
  if (refusals.length > 0) throw new Error(refusals.join("\n"));
  for (const reply of replies) Object.assign(input.tool_input ?? {}, reply.input);
  return replies.flatMap((reply) => reply.context ?? []);
}

/** @param {{directory: string}} place */
export const CtrlHooks = async ({ directory }) => {
  /** @type {Map<string, string[]>} What hooks have added to each session's context. */
  const contexts = new Map();
  /** @type {Map<string, string[]>} What hooks have said before each call that is still running. */
  const remarks = new Map();
  /** @type {Set<string>} The sessions of subagents, which neither start a session nor take a user's prompt. */
  const children = new Set();
  const about = (/** @type {string} */ session) => ({ session_id: session, cwd: directory });

  /** @type {Record<string, (input: Json, output: Json) => Promise<void>>} */
  const handlers = {
    event: async ({ event: { type, properties } }) => {
      if (type === "session.created" && properties.info.parentID) children.add(properties.info.id);
      if (type === "session.compacted") {
        const session = about(properties.sessionID);
        await fire("PostCompact", { ...session, trigger: "auto" });
        contexts.set(properties.sessionID, await fire("SessionStart", { ...session, source: "compact" }));
      }
    },
    "tool.execute.before": async ({ tool, sessionID, callID }, { args }) => {
      const texts = await fire("PreToolUse", { ...about(sessionID), tool_name: tool, tool_input: args });
      if (texts.length > 0) remarks.set(callID, texts);
    },
    "tool.execute.after": async ({ tool, sessionID, callID, args }, result) => {
      const call = { ...about(sessionID), tool_name: tool, tool_input: args, tool_response: result };
      const texts = [remarks.get(callID) ?? [], await fire("PostToolUse", call)].flat();
      remarks.delete(callID);
      if (texts.length === 0) return;
      // A server's tool answers with a list of parts.
      if (Array.isArray(result.content)) result.content.push({ type: "text", text: texts.join("\n\n") });
      else result.output = [result.output, ...texts].join("\n\n");
    },
    "chat.message": async ({ sessionID }, { parts }) => {
      if (children.has(sessionID)) return;
      const session = about(sessionID);
      const earlier = contexts.get(sessionID) ?? (await fire("SessionStart", { ...session, source: "startup" }));
      contexts.set(sessionID, earlier);
      const prompt = parts.map((/** @type {Json} */ part) => part.text ?? "").join("\n");
      const added = await fire("UserPromptSubmit", { ...session, prompt });
      contexts.set(sessionID, [...new Set([...earlier, ...added])]);
    },
    "experimental.chat.system.transform": async ({ sessionID }, { system }) => {
      system.push(...(contexts.get(sessionID) ?? []));
    },
    "experimental.session.compacting": async ({ sessionID }, { context }) => {
      context.push(...(await fire("PreCompact", { ...about(sessionID), trigger: "auto" })));
    },
  };
  return handlers;
};
