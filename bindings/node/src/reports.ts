// What the launchers report, as cage-exec(1) and cage-run(1) describe it.
import { PassThrough, type Readable } from "node:stream";

export interface Gap {
  id: string;
  subject: string;
  reason: string;
  accept: string | null;
  remedy: string;
}

interface Cage<Shortfall> {
  policy_digest: string;
  preset: string | null;
  preset_version: number | null;
  approval?: string;
  tier: string;
  landlock_abi: number;
  kernel: string;
  approximations: Shortfall[];
  relaxations: Shortfall[];
  waivers: { class: string; scope: "class" | "path"; remedy: string; path?: string }[];
  enforced_as_written: boolean;
}

export interface Caged extends Cage<Gap> {
  pid: number;
}

export interface Receipt extends Partial<Cage<Omit<Gap, "subject"> & { subject?: string }>> {
  version: number;
  violations?: {
    total: number;
    by_op: Record<Violation["op"], number>;
    coverage: Violation["op"][];
    truncated: boolean;
    complete: boolean;
  };
  audit?: {
    status: "clean" | "findings" | "incomplete";
    trust_handoff: number;
    symlinks: number;
    repositories: number;
    findings?: { kind: string; change: string; path: string }[];
  };
  exit: { code?: number; signal?: number };
  started: boolean;
  timed_out: boolean;
  duration_seconds: number;
  cpu_user_seconds: number;
  cpu_system_seconds: number;
  peak_memory_bytes: number;
  error?: { code: string; message?: string };
  command?: string[];
  cwd?: string;
}

export interface Violation {
  op: "read" | "write" | "exec" | "connect" | "signal" | "syscall";
  target: string;
  /** The exact target, for a path that is not UTF-8. */
  targetBytes: Buffer;
  rule: string;
  entry: boolean;
  program: string | null;
  pid: number | null;
}

function describe({ id, subject, reason, remedy, accept }: Gap): string {
  const otherwise = accept ? `\n    or accept ${accept}` : "";
  return `\n  ${id}: ${subject}: ${reason}\n    lifted by ${remedy}${otherwise}`;
}

/** The launch was refused, or the cage failed. Never a command's own status. */
export class CageError extends Error {
  constructor(
    readonly code: string,
    message: string,
    readonly gaps: Gap[] = [],
  ) {
    super(message + gaps.map(describe).join(""));
    this.name = new.target.name;
  }
}

/** This host cannot enforce the policy as written. */
export class GapError extends CageError {}

/** The command does not exist, or may not be executed. */
export class CommandError extends CageError {}

const ERRORS: Record<string, typeof CageError> = {
  gaps: GapError,
  "not-found": CommandError,
  "not-executable": CommandError,
};

/** More than any report, so that a slow consumer never stalls the warden. */
const REPORT_LIMIT = 64 << 20;

/** Starts to buffer at once, and gives the whole lines. */
export function lines(source: Readable): AsyncGenerator<string> {
  const buffered = new PassThrough({ highWaterMark: REPORT_LIMIT, encoding: "utf8" });
  source.on("data", (chunk) => buffered.write(chunk));
  source.on("error", () => buffered.end()).on("close", () => buffered.end());
  return (async function* () {
    let rest = "";
    for await (const chunk of buffered) {
      const parts = (rest + chunk).split("\n");
      rest = parts.pop() ?? "";
      yield* parts;
    }
  })();
}

/** Reads to the end, because an error follows "caged" if execve fails. */
export async function readStatus(source: AsyncIterable<string>): Promise<Caged> {
  let caged: Caged | undefined;
  for await (const line of source) {
    const { event, ...fields } = JSON.parse(line);
    if (event === "error") {
      throw new (ERRORS[fields.code] ?? CageError)(fields.code, fields.message, fields.gaps);
    }
    caged = fields;
  }
  if (!caged) throw new CageError("system", "the launcher ended without a report; see its stderr");
  return caged;
}

export async function readReceipt(source: AsyncIterable<string>): Promise<Receipt | undefined> {
  let text = "";
  for await (const line of source) text += line;
  try {
    return JSON.parse(text);
  } catch {
    return undefined; // cage-run was killed before it had written all of it
  }
}

/** Leaves out the summary, which the receipt has too. */
export async function* readViolations(source: AsyncIterable<string>): AsyncGenerator<Violation> {
  for await (const line of source) {
    const { op, target, rule, entry = false, program, pid } = JSON.parse(line);
    if (op === "summary") continue;
    const bytes = target.replace(/\\([0-7]{3}|\\)/g, (_: string, code: string) =>
      code === "\\" ? code : String.fromCharCode(parseInt(code, 8)),
    );
    const targetBytes = Buffer.from(bytes, "latin1");
    yield { op, target: targetBytes.toString(), targetBytes, rule, entry, program, pid };
  }
}
