// Written by ctrl from the hooks in a settings.json. Change them there.
// Hands the client's events to ctrl-hook.sh, which runs hooks that were made for Claude Code.
import { spawn } from "node:child_process";
import { dirname, join } from "node:path";
import { fileURLToPath } from "node:url";

/** @typedef {{event: string, matcher?: string, args: string[], timeout: number}} Hook */
/** @typedef {Record<string, any>} Json */
/** @typedef {{deny?: string, ask?: string, context?: string, message?: string, input?: Json}} Reply */
/** @typedef {Record<"deny" | "ask" | "context" | "message", string[]>} Replies */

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
 * Runs the hooks of an event together, and gathers what they say. A call that they change is changed in `input`.
 * @param {string} event
 * @param {Json} input
 * @returns {Promise<Replies>}
 */
async function hear(event, input) {
  const isDue = (/** @type {Hook} */ hook) =>
    hook.event === event && (!hook.matcher || new RegExp(`^(?:${hook.matcher})$`).test(input.tool_name));
  const replies = await Promise.all(hooks.filter(isDue).map((hook) => run(hook, input)));
  for (const reply of replies) Object.assign(input.tool_input ?? {}, reply.input);
  const all = (/** @type {keyof Replies} */ key) => replies.flatMap((reply) => reply[key] ?? []);
  return { deny: all("deny"), ask: all("ask"), context: all("context"), message: all("message") };
}

export { hear };
