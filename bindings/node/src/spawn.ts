// Starts a launcher as a ChildProcess, with a pipe for the policy and for each report.
import * as childProcess from "node:child_process";
import { once } from "node:events";
import type { Duplex } from "node:stream";
import { findLauncher, lower, words, type LauncherOptions, type Policy } from "./policy.js";
import { lines, readReceipt, readStatus, readViolations } from "./reports.js";
import type { Caged, Receipt, Violation } from "./reports.js";

export interface SpawnOptions
  extends LauncherOptions, Omit<childProcess.SpawnOptions, "shell" | "killSignal"> {
  receipt?: boolean;
  violations?: boolean;
}

export interface CagedProcess extends childProcess.ChildProcess {
  /** Resolves once the command runs in its cage. Rejects if the launch is refused. */
  started: Promise<Caged>;
  /** Resolves at the end; to undefined if cage-run was not used or was killed. */
  receipt: Promise<Receipt | undefined>;
  /** With the option `violations`: each distinct denial as it happens. */
  violations?: AsyncIterable<Violation>;
}

export function spawn(
  policy: Policy,
  argv: readonly string[],
  options: SpawnOptions = {},
): CagedProcess {
  const { receipt, violations, timeout, signal, flags = [], bindir, ...rest } = options;
  if ("shell" in rest && rest.shell) {
    throw new TypeError("shell would run outside the cage; put it in argv");
  }
  signal?.throwIfAborted();
  const { args, document } = lower(policy);
  const stays = receipt || violations || timeout;
  if (timeout) args.push(`--timeout=${(timeout / 1000).toFixed(6)}`);

  const given = rest.stdio ?? "pipe";
  const stdio = typeof given === "string" ? [given, given, given] : [...given];
  while (stdio.length < 3) stdio.push("pipe");
  stdio.forEach((stream, fd) => {
    if (fd > 2 && (stream ?? "ignore") !== "ignore") args.push(`--keep-fd=${fd}`);
    if (stream === "ipc") args.push("--env=NODE_CHANNEL_*");
  });
  const pipe = (option: string): number => {
    args.push(`${option}${stdio.length}`);
    return stdio.push("pipe") - 1;
  };
  const statusFd = pipe("--status-fd=");
  const policyFd = document !== undefined && pipe("--policy-fd=");
  const receiptFd = stays && pipe("--receipt=/dev/fd/");
  const violationsFd = violations && pipe("--violations=/dev/fd/");

  const child = childProcess.spawn(
    findLauncher(stays ? "cage-run" : "cage-exec", bindir),
    [...args, ...words(flags, "flags"), "--", ...words(argv, "argv")],
    { ...rest, stdio },
  );
  const stream = (fd: number) => child.stdio[fd] as Duplex;
  const spawned = child.pid !== undefined;
  const started = spawned
    ? readStatus(lines(stream(statusFd)))
    : once(child, "error").then(([error]) => Promise.reject(error));
  // Awaiting is optional, and a long refusal must not wait for a reader.
  started.catch(() => child.stderr?.resume());

  if (spawned && policyFd) {
    // A launcher that stops reading says why in its status line.
    stream(policyFd)
      .on("error", () => undefined)
      .end(document);
  }
  if (spawned && signal) {
    // A hostile command would ignore any other signal.
    const kill = () => child.kill("SIGKILL");
    signal.addEventListener("abort", kill);
    child.once("exit", () => signal.removeEventListener("abort", kill));
  }
  return Object.assign(child, {
    started,
    receipt:
      spawned && receiptFd ? readReceipt(lines(stream(receiptFd))) : Promise.resolve(undefined),
    violations: spawned && violationsFd ? readViolations(lines(stream(violationsFd))) : undefined,
  });
}
