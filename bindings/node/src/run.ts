// Runs a command to its end and collects what it printed.
import type { Readable } from "node:stream";
import type { Policy } from "./policy.js";
import { CageError, type Caged, type Receipt, type Violation } from "./reports.js";
import { spawn, type SpawnOptions } from "./spawn.js";

export interface RunOptions extends Omit<SpawnOptions, "stdio"> {
  input?: string | Uint8Array;
  /** The default is "utf8". */
  encoding?: BufferEncoding | "buffer";
  /** The most bytes on each of stdout and stderr. The default is 64 MiB. */
  maxBuffer?: number;
}

export interface Result<Output = string> {
  status: number | null;
  signal: NodeJS.Signals | null;
  stdout: Output;
  stderr: Output;
  caged: Caged;
  receipt?: Receipt;
  violations: Violation[];
}

export class TimeoutError extends Error {
  override name = "TimeoutError";
  constructor(readonly result: Result<string | Buffer>) {
    super("the run was ended by its timeout");
  }
}

export function run(
  policy: Policy,
  argv: readonly string[],
  options: RunOptions & { encoding: "buffer" },
): Promise<Result<Buffer>>;
export function run(
  policy: Policy,
  argv: readonly string[],
  options?: RunOptions & { encoding?: BufferEncoding },
): Promise<Result>;
export async function run(
  policy: Policy,
  argv: readonly string[],
  { input, encoding = "utf8", maxBuffer = 64 << 20, ...options }: RunOptions = {},
): Promise<Result<string | Buffer>> {
  const inputBytes = Buffer.from(input ?? ""); // a wrong type throws before a run exists
  const child = spawn(policy, argv, { ...options, stdio: "pipe" });
  let overflowed = false;
  const collect = (stream: Readable | null) => {
    const chunks: Buffer[] = [];
    let size = 0;
    stream?.on("data", (chunk: Buffer) => {
      size += chunk.length;
      if (size <= maxBuffer) return chunks.push(chunk);
      overflowed = true;
      return child.kill("SIGKILL");
    });
    return () => {
      const bytes = Buffer.concat(chunks);
      return encoding === "buffer" ? bytes : bytes.toString(encoding);
    };
  };
  const stdout = collect(child.stdout);
  const stderr = collect(child.stderr);
  child.stdin?.on("error", () => undefined).end(inputBytes); // the command need not read it
  await new Promise((resolve) => child.once("close", resolve));

  options.signal?.throwIfAborted();
  const caged = await child.started;
  if (overflowed) throw new RangeError(`the output passed ${maxBuffer} bytes; raise maxBuffer`);
  const receipt = await child.receipt;
  if (receipt?.error) {
    const message = "the cage failed and the run was ended";
    throw new CageError(receipt.error.code, receipt.error.message ?? message);
  }
  const violations = [];
  for await (const violation of child.violations ?? []) violations.push(violation);
  const result = {
    status: child.exitCode,
    signal: child.signalCode,
    stdout: stdout(),
    stderr: stderr(),
    caged,
    receipt,
    violations,
  };
  if (receipt?.timed_out) throw new TimeoutError(result);
  return result;
}
