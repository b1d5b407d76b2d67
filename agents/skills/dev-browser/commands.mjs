// What each command takes and does. SKILL.md describes them.

import { existsSync } from "node:fs";
import { resolve } from "node:path";
import { pathToFileURL } from "node:url";

/**
 * @import { Page } from "playwright-core"
 * @import { Session } from "./session.mjs"
 * @typedef {{ name: string, operands: string[], hasFlag: boolean, cwd: string }} Request
 * @typedef {(call: Request & { page: Page, session: Session }) => Promise<string | void>} Action
 */

const REF = /^(f\d+)?e\d+$/;

/**
 * @param {Page} page
 * @param {string} target
 */
const locate = (page, target) => page.locator(REF.test(target) ? `aria-ref=${target}` : target);

/**
 * A selector may match later, but a dead ref never will, so it is not waited for.
 * @param {Page} page
 * @param {Request} request
 */
export async function checkRef(page, { name, operands: [target = ""] }) {
  const needsElement = name !== "wait" && COMMANDS[name][0].includes("TARGET") && REF.test(target);
  if (
    needsElement &&
    !(await locate(page, target)
      .count()
      .catch(() => 0))
  ) {
    throw new Error(`${target} is not on the page now. \`outline\` gives fresh refs`);
  }
}

/** @param {Page} page */
export const heading = async (page) => `${page.url()} ${await page.title()}`.trim();

/** @param {Page} page */
const outline = async (page) => `${await heading(page)}\n${await page.ariaSnapshot({ mode: "ai" })}`;

/**
 * @param {string} place
 * @param {string} cwd
 */
function address(place, cwd) {
  if (/^([a-z][a-z\d+.-]*:\/\/|about:|data:)/i.test(place)) return place;
  if (existsSync(resolve(cwd, place))) return pathToFileURL(resolve(cwd, place)).href;
  if (/^[./]|^[^/]*\.html?$/i.test(place)) throw new Error(`there is no file ${resolve(cwd, place)}`);
  return `${/^(localhost|[\d.]+|\[::1\]|[^/]+:\d+)([/?#]|$)/i.test(place) ? "http" : "https"}://${place}`;
}

/**
 * Each has the usage that its arguments are read by. An action that returns nothing prints where the page now is.
 * @type {Record<string, [usage: string, action: Action]>}
 */
export const COMMANDS = {
  open: ["URL|FILE", ({ page, operands: [place], cwd }) => page.goto(address(place, cwd)).then(() => outline(page))],
  back: ["", ({ page }) => page.goBack().then(() => outline(page))],
  reload: ["", ({ page }) => page.reload().then(() => outline(page))],
  outline: [
    "[TARGET]",
    ({ page, operands: [target] }) => (target ? locate(page, target).ariaSnapshot({ mode: "ai" }) : outline(page)),
  ],
  click: [
    "TARGET [--accept]",
    async ({ page, session, operands: [target], hasFlag }) => {
      session.acceptsDialogs = hasFlag;
      await locate(page, target).click();
    },
  ],
  fill: [
    "TARGET VALUE",
    async ({ page, operands: [target, value], cwd }) => {
      const field = locate(page, target);
      const type = await field.evaluate((node) => {
        const control = node instanceof HTMLLabelElement ? (node.control ?? node) : node;
        return "type" in control ? String(control.type) : "";
      });
      if (type.startsWith("select")) await field.selectOption(value);
      else if (type === "file") await field.setInputFiles(resolve(cwd, value));
      else if (type !== "checkbox" && type !== "radio") await field.fill(value);
      else if (/^(true|false)$/i.test(value)) await field.setChecked(/true/i.test(value));
      else throw new Error(`a ${type} takes true or false`);
    },
  ],
  press: ["KEY", ({ page, operands: [key] }) => page.keyboard.press(key)],
  hover: ["TARGET", ({ page, operands: [target] }) => locate(page, target).hover()],
  wait: [
    "TARGET [--gone]",
    ({ page, operands: [target], hasFlag }) => {
      const shown = locate(page, target).filter({ visible: true }).first();
      return shown.waitFor({ state: hasFlag ? "detached" : "attached" });
    },
  ],
  extract: [
    "[TARGET] [--html]",
    async ({ page, operands: [target = "body"], hasFlag }) => {
      const matches = locate(page, target);
      await matches.first().waitFor({ state: "attached" });
      const markup = () => matches.evaluateAll((nodes) => nodes.map((node) => node.outerHTML));
      return (await (hasFlag ? markup() : matches.allInnerTexts())).join("\n");
    },
  ],
  screenshot: [
    "[FILE] [--full]",
    async ({ page, operands: [file], hasFlag, cwd }) => {
      const path = file ? resolve(cwd, file) : resolve("screenshots", `${Date.now()}.png`);
      await page.screenshot({ path, fullPage: hasFlag });
      return path;
    },
  ],
  resize: [
    "WIDTH HEIGHT",
    async ({ page, session, operands }) => {
      const [width, height] = operands.map(Number);
      const fits = [width, height].every((side) => Number.isInteger(side) && side >= 1 && side <= 8000);
      if (!fits) throw new Error("each side is a whole number of pixels, from 1 to 8000");
      session.viewport = { width, height };
      await page.setViewportSize(session.viewport);
    },
  ],
  eval: [
    "EXPRESSION",
    async ({ page, operands: [expression] }) => JSON.stringify(await page.evaluate(expression)) ?? "undefined",
  ],
  tab: [
    "[NUMBER]",
    async ({ page, session, operands: [number] }) => {
      const tabs = session.context.pages();
      const chosen = number ? tabs[Number(number) - 1] : page;
      if (!chosen) throw new Error(`there is no tab ${number}; there are ${tabs.length}`);
      session.current = chosen;
      await chosen.bringToFront();
      return tabs.map((tab, index) => `${tab === chosen ? "*" : " "} ${index + 1} ${tab.url()}`).join("\n");
    },
  ],
};

/**
 * Only a command's own flag is a flag, so a value such as `-5` needs no escaping.
 * @param {string[]} words
 * @returns {Request}
 */
export function parse([name = "", ...words]) {
  const usages = new Map(Object.entries(COMMANDS).map(([name, [usage]]) => [name, usage])).set("close", "[--forget]");
  const usage = usages.get(name);
  if (usage === undefined) {
    throw new Error(`give one of these commands:${[...usages].map((entry) => `\n  ${entry.join(" ")}`).join("")}`);
  }
  const flag = usage.match(/--\w+/)?.[0];
  const wanted = usage.split(" ").filter((word) => word && !word.includes("--"));
  const operands = words.filter((word) => word !== flag);
  if (operands.length > wanted.length || operands.length < wanted.filter((word) => !word.startsWith("[")).length) {
    throw new Error(`usage: ${name} ${usage}`);
  }
  return { name, operands, hasFlag: operands.length < words.length, cwd: process.cwd() };
}
