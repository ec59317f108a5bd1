// Written by ctrl from the hooks in a settings.json. Change them there.
// Runs hooks that were made for Claude Code, with its input, exit codes and replies.
import { spawn } from "node:child_process";
import { dirname, isAbsolute, join } from "node:path";
import process from "node:process";
import { fileURLToPath } from "node:url";

/** @typedef {{event: string, matcher?: string, command: string, timeout?: number}} Hook */
/** @typedef {Record<string, any>} Json */

/** @type {Hook[]} */
const hooks = [
  // ctrl:rows
];

/** @type {Record<string, string>} */
const claudeTools = {
  // ctrl:settings
};

const DEFAULT_SECONDS = 600;
const thisFile = fileURLToPath(import.meta.url);

/**
 * @param {Hook} hook
 * @param {Json} input
 * @param {string} project
 * @returns {Promise<{status: number | null, stdout: string, stderr: string}>}
 */
function run(hook, input, project) {
  return new Promise((resolve) => {
    const script = 'command -v bash >/dev/null && exec bash -c "$0"; eval "$0"';
    const env = { ...process.env, CLAUDE_PROJECT_DIR: project, CTRL_HOOKS: dirname(thisFile) };
    const child = spawn("sh", ["-c", script, hook.command], { cwd: input.cwd, env });
    const output = { stdout: "", stderr: "" };
    /** @param {number | null} status */
    const finish = (status) => {
      clearTimeout(timer);
      resolve({ status, ...output });
    };
    const timer = setTimeout(() => {
      child.kill("SIGKILL");
      finish(null);
    }, (hook.timeout ?? DEFAULT_SECONDS) * 1000);
    child.stdout.setEncoding("utf8").on("data", (text) => (output.stdout += text));
    child.stderr.setEncoding("utf8").on("data", (text) => (output.stderr += text));
    child.on("error", () => finish(null)).on("close", finish);
    // A hook need not read its input.
    child.stdin.on("error", () => {}).end(JSON.stringify(input));
  });
}

/**
 * What a hook that succeeded has to say: why it refuses, or text for the model.
 * @param {string} event
 * @param {string} stdout
 * @returns {{refusal?: string, context?: string}}
 */
function readReply(event, stdout) {
  /** @type {Json} */
  let reply;
  try {
    reply = stdout.trimStart().startsWith("{") ? JSON.parse(stdout) : {};
  } catch {
    reply = {};
  }
  if (Object.keys(reply).length === 0) return event.endsWith("ToolUse") ? {} : { context: stdout.trim() };
  const specific = reply.hookSpecificOutput ?? {};
  // A plugin cannot ask, so `ask` refuses too.
  if (["deny", "ask"].includes(specific.permissionDecision) || reply.decision === "block" || reply.continue === false) {
    return { refusal: specific.permissionDecisionReason ?? reply.reason ?? reply.stopReason ?? "" };
  }
  return { context: specific.additionalContext };
}

/**
 * Claude's input for a tool call: one for each file of a patch.
 * @param {string} tool
 * @param {Json} args
 * @param {string} directory
 * @returns {Json[]}
 */
function toolInputs(tool, args, directory) {
  const snake = Object.entries(args ?? {}).map(([key, value]) => [key.replace(/[A-Z]/g, "_$&").toLowerCase(), value]);
  const input = Object.fromEntries(snake);
  const patched = [...String(input.patch_text).matchAll(/^\*\*\* (?:\w+ File|Move to): (.+)$/gm)];
  const files = patched.map(([, file]) => ({ ...input, file_path: isAbsolute(file) ? file : join(directory, file) }));
  return (files.length > 0 ? files : [input]).map((tool_input) => ({ tool_name: claudeTools[tool] ?? tool, tool_input }));
}

/** @param {{directory: string, worktree: string}} place */
export const CtrlHooks = async ({ directory, worktree }) => {
  const [above, below] = thisFile.split(/[\\/]\.opencode[\\/]/);
  const project = below ? above : worktree === "/" ? directory : worktree;
  /** @type {Map<string, string[]>} What hooks have added to each session's context. */
  const contexts = new Map();

  /**
   * Runs the matching hooks, and returns their text for the model. A refusal is thrown if it can stop anything.
   * @param {string} event
   * @param {string} subject
   * @param {string} session
   * @param {Json} details
   */
  async function fire(event, subject, session, details) {
    const texts = [];
    for (const hook of hooks) {
      if (hook.event !== event || (hook.matcher && !new RegExp(`^(?:${hook.matcher})$`).test(subject))) continue;
      const input = { hook_event_name: event, session_id: session, cwd: directory, ...details };
      const { status, stdout, stderr } = await run(hook, input, project);
      const { refusal, context } = status === 2 ? { refusal: stderr, context: "" } : readReply(event, status === 0 ? stdout : "");
      if (refusal !== undefined && ["PreToolUse", "UserPromptSubmit"].includes(event)) {
        throw new Error(refusal.trim() || "Blocked by a hook.");
      }
      texts.push(refusal ?? context ?? "");
    }
    return texts.filter(Boolean);
  }

  /** @type {Record<string, (input: Json, output: Json) => Promise<void>>} */
  const handlers = {
    "tool.execute.before": async ({ tool, sessionID }, { args }) => {
      for (const input of toolInputs(tool, args, directory)) await fire("PreToolUse", tool, sessionID, input);
    },
    "tool.execute.after": async ({ tool, sessionID, args }, result) => {
      for (const input of toolInputs(tool, args, directory)) {
        const texts = await fire("PostToolUse", tool, sessionID, { ...input, tool_response: result.output });
        if (texts.length > 0) result.output = [result.output, ...texts].join("\n\n");
      }
    },
    "chat.message": async ({ sessionID }, { parts }) => {
      const earlier = contexts.get(sessionID) ?? (await fire("SessionStart", "startup", sessionID, { source: "startup" }));
      contexts.set(sessionID, earlier);
      const prompt = parts.map((/** @type {Json} */ part) => part.text ?? "").join("\n");
      const added = await fire("UserPromptSubmit", "", sessionID, { prompt });
      contexts.set(sessionID, [...new Set([...earlier, ...added])]);
    },
    "experimental.chat.system.transform": async ({ sessionID }, { system }) => {
      system.push(...(contexts.get(sessionID) ?? []));
    },
    "experimental.session.compacting": async ({ sessionID }, { context }) => {
      context.push(...(await fire("PreCompact", "auto", sessionID, { trigger: "auto" })));
    },
  };
  return handlers;
};
