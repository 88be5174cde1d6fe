// Runs commands under a policy, through the installed cage-exec and cage-run.
export { stdioServer } from "./policy.js";
export type { LauncherOptions, Layer, Policy, PolicyDocument } from "./policy.js";
export { CageError, CommandError, GapError } from "./reports.js";
export type { Caged, Gap, Receipt, Violation } from "./reports.js";
export { run, TimeoutError } from "./run.js";
export type { Result, RunOptions } from "./run.js";
export { spawn } from "./spawn.js";
export type { CagedProcess, SpawnOptions } from "./spawn.js";
