// Turns a policy into a launcher's command line. Only the launcher judges it.
import { accessSync, constants, existsSync, statSync } from "node:fs";
import { homedir } from "node:os";
import { delimiter, isAbsolute, join, resolve } from "node:path";
import { fileURLToPath } from "node:url";
import { CageError } from "./reports.js";

type Words = string | readonly string[];

/** A policy as in cage-policy(5). */
export interface PolicyDocument {
  version: number;
  [key: string]: unknown;
}

/** The launcher's options of these names. */
export interface Layer {
  read?: Words;
  write?: Words;
  exec?: Words;
  allowHost?: Words;
  env?: Words;
  waive?: Words;
  accept?: Words;
  grant?: Readonly<Record<string, string>>;
}

type Source = { preset: string } | { file: string | URL } | { document: PolicyDocument };
export type Policy = string | URL | PolicyDocument | (Source & Layer);

export interface LauncherOptions {
  /** More options for the launcher, such as `["--tier", "t2"]`. */
  flags?: readonly string[];
  /** The launchers' folder. By default they are looked up in this process's PATH. */
  bindir?: string;
}

const OPTIONS = new Map([
  ["preset", "--preset"],
  ["read", "--read"],
  ["write", "--write"],
  ["exec", "--exec"],
  ["allowHost", "--allow-host"],
  ["env", "--env"],
  ["waive", "--waive"],
  ["accept", "--accept"],
  ["grant", "--grant"],
]);

export function words(given: unknown, name: string): string[] {
  const list = [given].flat();
  if (list.every((word): word is string => typeof word === "string")) return list;
  throw new TypeError(`${name} must be a string or an array of strings`);
}

/** Not resolve(), which takes ".." past a link to another place than the kernel does. */
function absolute(file: string | URL): string {
  if (file instanceof URL) return fileURLToPath(file);
  return isAbsolute(file) ? file : `${process.cwd()}/${file}`;
}

/** A file goes by name, so that the launcher protects it and each link to it. */
export function lower(policy: Policy): { args: string[]; document?: string } {
  if (typeof policy === "string" || policy instanceof URL) return { args: [absolute(policy)] };
  if (!["preset", "file", "document"].some((key) => key in policy)) {
    return { args: [], document: JSON.stringify(policy) };
  }
  const { file, document, ...layer } = policy as Layer & { file?: string | URL; document?: object };
  const args = file === undefined ? [] : [absolute(file)];
  for (const [key, value] of Object.entries(layer)) {
    const option = OPTIONS.get(key);
    if (!option) {
      throw new TypeError(`a layer has no "${key}"; use a policy document with "extends"`);
    }
    if (value === undefined) continue;
    const values =
      key === "grant"
        ? Object.entries(value).flatMap(([slot, path]) =>
            words(path, `grant.${slot}`).map((word) => `${slot}=${word}`),
          )
        : words(value, key);
    args.push(...values.map((word) => `${option}=${word}`));
  }
  return { args, document: document && JSON.stringify(document) };
}

function isProgram(path: string): boolean {
  try {
    accessSync(path, constants.X_OK);
    return statSync(path).isFile();
  } catch {
    return false;
  }
}

function inAProject(folder: string): boolean {
  const here = join(process.cwd(), "/");
  return (
    !isAbsolute(folder) ||
    folder.split("/").includes("node_modules") ||
    existsSync(join(folder, "../pyvenv.cfg")) ||
    (join(folder, "/").startsWith(here) && !join(homedir(), "/").startsWith(here))
  );
}

/** An earlier run could have planted one in a folder that a project adds to PATH. */
export function findLauncher(name: string, bindir?: string): string {
  const usual = ["/usr/local/bin", "/usr/bin", join(homedir(), ".local/bin")];
  const path = (process.env.PATH ?? "").split(delimiter).filter((folder) => !inAProject(folder));
  const folders = bindir === undefined ? [...usual, ...path] : [resolve(bindir)];
  const found = folders.map((folder) => join(folder, name)).find(isProgram);
  if (found) return found;
  const place = bindir ?? "PATH";
  throw new CageError("no-launcher", `${name} is not in ${place}; install it or set bindir`);
}

/** The command and arguments with which an MCP client starts a caged server. */
export function stdioServer(
  policy: Policy,
  argv: readonly string[],
  { flags = [], bindir }: LauncherOptions = {},
): { command: string; args: string[] } {
  const { args, document } = lower(policy);
  if (document !== undefined) {
    throw new TypeError("an MCP client passes no descriptor; use a preset or a file");
  }
  return {
    command: findLauncher("cage-exec", bindir),
    args: [...args, ...words(flags, "flags"), "--", ...words(argv, "argv")],
  };
}
