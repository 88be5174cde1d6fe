// Turns a policy into a launcher's command line. Only the launcher judges it.
import { accessSync, constants, existsSync, statSync } from "node:fs";
import { homedir } from "node:os";
import { delimiter, isAbsolute, join, resolve } from "node:path";
import { fileURLToPath } from "node:url";
import { CageError } from "./reports.js";

/** @import { LauncherOptions, Layer, Policy } from "./types.js" */

const OPTIONS = new Map([
  ["preset", "--preset"],
  ["read", "--read"],
  ["write", "--write"],
  ["exec", "--exec"],
  ["hide", "--hide"],
  ["protect", "--protect"],
  ["allowHost", "--allow-host"],
  ["env", "--env"],
  ["waive", "--waive"],
  ["accept", "--accept"],
  ["grant", "--grant"],
]);

/**
 * @param {unknown} given
 * @param {string} name
 * @returns {string[]}
 */
export function words(given, name) {
  const list = [given].flat();
  if (list.every((word) => typeof word === "string")) return list;
  throw new TypeError(`${name} must be a string or an array of strings`);
}

/**
 * @param {unknown} given
 * @param {string} name
 */
export function isSet(given, name) {
  if (given === undefined || typeof given === "boolean") return given === true;
  throw new TypeError(`${name} must be true or false`);
}

/**
 * Not resolve(), which takes ".." past a link to another place than the kernel does.
 * @param {string | URL} file
 */
function absolute(file) {
  if (file instanceof URL) return fileURLToPath(file);
  return isAbsolute(file) ? file : `${process.cwd()}/${file}`;
}

/**
 * A file goes by name, so that the launcher protects it and each link to it.
 * @param {Policy} policy
 * @returns {{ args: string[], document?: string }}
 */
export function lower(policy) {
  if (typeof policy === "string" || policy instanceof URL) return { args: [absolute(policy)] };
  if (!["preset", "file", "document"].some((key) => key in policy)) {
    return { args: [], document: JSON.stringify(policy) };
  }
  const { file, document, undo, ...layer } =
    /** @type {Layer & { file?: string | URL, document?: object }} */ (policy);
  const args = file === undefined ? [] : [absolute(file)];
  if (isSet(undo, "undo")) args.push("--undo");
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

/** @param {string} path */
function isProgram(path) {
  try {
    accessSync(path, constants.X_OK);
    return statSync(path).isFile();
  } catch {
    return false;
  }
}

/** @param {string} folder */
function inAProject(folder) {
  const here = join(process.cwd(), "/");
  return (
    !isAbsolute(folder) ||
    folder.split("/").includes("node_modules") ||
    existsSync(join(folder, "../pyvenv.cfg")) ||
    (join(folder, "/").startsWith(here) && !join(homedir(), "/").startsWith(here))
  );
}

/**
 * An earlier run could have planted one in a folder that a project adds to PATH.
 * @param {string} name
 * @param {string} [bindir]
 */
export function findLauncher(name, bindir) {
  const usual = ["/usr/local/bin", "/usr/bin", join(homedir(), ".local/bin")];
  const path = (process.env.PATH ?? "").split(delimiter).filter((folder) => !inAProject(folder));
  const folders = bindir === undefined ? [...usual, ...path] : [resolve(bindir)];
  const found = folders.map((folder) => join(folder, name)).find(isProgram);
  if (found) return found;
  const place = bindir ?? "PATH";
  throw new CageError("no-launcher", `${name} is not in ${place}; install it or set bindir`);
}

/**
 * @param {Policy} policy
 * @param {readonly string[]} argv
 * @param {LauncherOptions} [options]
 */
export function stdioServer(policy, argv, { flags = [], bindir } = {}) {
  const { args, document } = lower(policy);
  if (document !== undefined) {
    throw new TypeError("an MCP client passes no descriptor; use a preset or a file");
  }
  return {
    command: findLauncher("cage-exec", bindir),
    args: [...args, ...words(flags, "flags"), "--", ...words(argv, "argv")],
  };
}
