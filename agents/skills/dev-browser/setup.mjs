// Where the profile, Playwright and the browser are. The skill's own folder is read-only, so nothing is kept there.

import { spawnSync } from "node:child_process";
import { createHash } from "node:crypto";
import fs from "node:fs";
import { createRequire } from "node:module";
import { homedir } from "node:os";
import { basename, delimiter, dirname, join } from "node:path";

const BROWSERS = ["chromium", "chromium-browser", "google-chrome", "google-chrome-stable", "microsoft-edge"];
const MAC_BROWSERS = ["Google Chrome", "Chromium", "Microsoft Edge"];

const manifest = fs.readFileSync(new URL("package.json", import.meta.url), "utf8");
const installation = join(base("XDG_CACHE_HOME", ".cache"), JSON.parse(manifest).dependencies["playwright-core"]);

/**
 * @param {string} variable
 * @param {string} fallback
 */
function base(variable, fallback) {
  const chosen = process.env[variable];
  return join(chosen?.startsWith("/") ? chosen : join(homedir(), fallback), "dev-browser");
}

/** @param {unknown} error */
export const messageOf = (error) => (error instanceof Error ? error.message : String(error));

/**
 * @param {string} folder
 * @returns {string}
 */
function profileFor(folder) {
  if (!fs.existsSync(join(folder, ".git"))) return folder === dirname(folder) ? "default" : profileFor(dirname(folder));
  return `${basename(folder)}-${createHash("sha256").update(folder).digest("hex").slice(0, 8)}`;
}

/** Changes to the profile's folder. Only the user may enter it, since it holds the cookies and the socket. */
export function enterProfile() {
  const named = process.env.DEV_BROWSER_PROFILE;
  if (named && !/^[\w-]+$/.test(named)) throw new Error("DEV_BROWSER_PROFILE may hold only letters, digits, _ and -");
  const folder = join(base("XDG_STATE_HOME", ".local/state"), named || profileFor(process.cwd()));
  try {
    fs.mkdirSync(folder, { recursive: true, mode: 0o700 });
    fs.chmodSync(folder, 0o700);
  } catch (error) {
    throw new Error(`cannot keep a profile in ${folder}: ${messageOf(error)}. XDG_STATE_HOME chooses another place`);
  }
  process.chdir(folder);
}

/** Installs beside the final place and then renames, so that half an installation is never used. */
export function installPlaywright() {
  if (fs.existsSync(installation)) return;
  console.error(`Installing playwright-core in ${installation}`);
  fs.mkdirSync(dirname(installation), { recursive: true });
  const staging = fs.mkdtempSync(`${installation}-`);
  try {
    fs.writeFileSync(join(staging, "package.json"), manifest);
    const flags = ["--prefix", staging, "--ignore-scripts", "--no-audit", "--no-fund", "--loglevel=error"];
    const npm = spawnSync("npm", ["install", ...flags], { encoding: "utf8" });
    if (npm.status !== 0) throw new Error(`npm could not install playwright-core: ${npm.error?.message ?? npm.stderr}`);
    fs.renameSync(staging, installation);
  } catch (error) {
    // Another command may have finished first.
    if (!fs.existsSync(installation)) throw error;
  } finally {
    fs.rmSync(staging, { recursive: true, force: true });
  }
}

export async function launchBrowser() {
  // Playwright's scratch files go in the profile, where the next start clears what a killed server left.
  const env = { ...process.env };
  fs.rmSync("scratch", { recursive: true, force: true });
  fs.mkdirSync("scratch");
  process.env.TMPDIR = fs.realpathSync("scratch");

  /** @type {typeof import("playwright-core")} */
  const { chromium } = createRequire(join(installation, "package.json"))("playwright-core");
  const candidates = [
    ...BROWSERS.flatMap((name) => (env.PATH ?? "").split(delimiter).map((folder) => join(folder, name))),
    ...MAC_BROWSERS.map((name) => `/Applications/${name}.app/Contents/MacOS/${name}`),
    chromium.executablePath(),
  ];
  const executablePath = env.DEV_BROWSER_PATH || candidates.find((path) => fs.existsSync(path));
  if (!executablePath) throw new Error("found no Chromium, Chrome or Edge. Install one, or set DEV_BROWSER_PATH");
  // Chromium refuses to sandbox itself as root.
  const chromiumSandbox = process.getuid?.() !== 0 && env.DEV_BROWSER_NO_SANDBOX !== "1";
  return chromium.launch({ executablePath, env, chromiumSandbox, headless: env.DEV_BROWSER_HEADED !== "1" });
}
