// The open tabs, what they have reported, and the cookies and local storage that outlast them.

import { existsSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { resolve } from "node:path";
import { messageOf } from "./setup.mjs";

/** @import { Browser, BrowserContext, Page } from "playwright-core" */

export const ACTION_MS = (Number(process.env.DEV_BROWSER_TIMEOUT) || 10) * 1000;
const STORAGE = "storage.json";
const MAX_NOTES = 20;
const MAX_NOTE_LENGTH = 500;

export class Session {
  acceptsDialogs = false;
  viewport = { width: 1280, height: 800 };
  /** @type {Page | undefined} */
  current;
  /** @type {string[]} */
  #notes = [];

  /** @param {Browser} browser */
  static async restore(browser) {
    try {
      return new Session(await browser.newContext(existsSync(STORAGE) ? { storageState: STORAGE } : {}));
    } catch (error) {
      throw new Error(`cannot restore ${resolve(STORAGE)}; delete it to start afresh. ${messageOf(error)}`);
    }
  }

  /** @param {BrowserContext} context */
  constructor(context) {
    this.context = context;
    context.setDefaultTimeout(ACTION_MS);
    context.setDefaultNavigationTimeout(ACTION_MS * 3);
    context.on("page", (page) => {
      this.current = page;
    });
    context.on("dialog", (dialog) => {
      const accepts = this.acceptsDialogs || ["alert", "beforeunload"].includes(dialog.type());
      this.#note(`${dialog.type()} ${accepts ? "accepted" : "declined"}: ${dialog.message()}`);
      // It fails only if the tab has closed, which dismisses the dialog too.
      (accepts ? dialog.accept() : dialog.dismiss()).catch(() => {});
    });
    context.on("weberror", (error) => this.#note(`uncaught: ${error.error().message}`));
    context.on("console", (message) => {
      const { url } = message.location();
      if (message.type() !== "error" || url.endsWith("/favicon.ico")) return;
      this.#note(`console: ${message.text()} ${url}`);
    });
  }

  /** @param {string} note */
  #note(note) {
    if (this.#notes.length < MAX_NOTES) this.#notes.push(`[${note.trim().slice(0, MAX_NOTE_LENGTH)}]`);
    else this.#notes[MAX_NOTES] = "[and more]";
  }

  takeNotes() {
    return this.#notes.splice(0);
  }

  /** @param {{ mayCreate: boolean }} options */
  async page({ mayCreate }) {
    if (this.current?.isClosed()) this.current = this.context.pages().at(-1);
    if (!this.current && !mayCreate) throw new Error("no page is open. Start with `open URL`");
    const page = this.current ?? (await this.context.newPage());
    await page.setViewportSize(this.viewport);
    return page;
  }

  /** A browser's own profile would not do: it is written late, and the browser is killed when pihost exits. */
  async save() {
    writeFileSync(`${STORAGE}.new`, JSON.stringify(await this.context.storageState()), { mode: 0o600 });
    renameSync(`${STORAGE}.new`, STORAGE);
  }

  forget() {
    rmSync(STORAGE, { force: true });
    rmSync("screenshots", { recursive: true, force: true });
  }
}
