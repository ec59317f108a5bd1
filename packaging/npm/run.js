import { spawn } from "node:child_process";
import { createRequire } from "node:module";
import { constants } from "node:os";

/**
 * Runs a program of this platform's package with this process's arguments, and ends as it ends.
 * @param {string} name
 * @returns {void}
 */
export function run(name) {
  const platform = `ctrlshft-${process.platform}-${process.arch}`;
  /** @param {string} reason @returns {never} */
  const fail = (reason) => {
    console.error(`${name}: ${reason}`);
    process.exit(2);
  };
  let program = `${platform}/bin/${name}${process.platform === "win32" ? ".exe" : ""}`;
  try {
    program = createRequire(import.meta.url).resolve(program);
  } catch {
    fail(`the package ${platform} is missing. Install again without --omit=optional, or use cargo if there is none.`);
  }
  const child = spawn(program, process.argv.slice(2), { stdio: "inherit" });
  // A terminal interrupts the child too, which takes a second interrupt as an order to stop at once.
  process.on("SIGINT", () => {});
  process.on("SIGTERM", () => child.kill("SIGTERM"));
  process.on("SIGHUP", () => child.kill("SIGHUP"));
  child.on("error", (error) => fail(error.message));
  child.on("exit", (status, signal) => process.exit(status ?? 128 + (signal ? constants.signals[signal] : 0)));
}
