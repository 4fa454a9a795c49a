// The built page in Chromium, served from a sub-path, with a record of all that it should never do.

import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";
import { chromium, type BrowserContextOptions, type Page } from "playwright-core";
import { serveSite } from "./site";

export interface Visit {
  page: Page;
  /** Console errors, uncaught exceptions, failed requests, and requests and sockets to other origins. */
  faults: string[];
}

export interface Playground {
  url: string;
  /** Opens the page in a fresh profile. `site` is the address of another server that has it. */
  visit(fragment?: string, options?: BrowserContextOptions, site?: string): Promise<Visit>;
  close(): Promise<void>;
}

const fetched = new WeakMap<Page, Set<string>>();

/** The files that a page and its workers have asked for, once they have stopped asking. */
export async function fetchedBy(page: Page): Promise<string[]> {
  await page.waitForTimeout(2000);
  return [...(fetched.get(page) ?? [])];
}

const expectedSockets = new WeakMap<Page, string>();

/** Lets a page open WebSockets to one address, which may be down. */
export function expectSockets(page: Page, url: string): void {
  expectedSockets.set(page, url);
}

export function onPath(program: string): string | undefined {
  return process.env.PATH?.split(delimiter).map((folder) => join(folder, program)).find(existsSync);
}

export async function launch(): Promise<Playground> {
  const executablePath = process.env.CHROMIUM ?? onPath("chromium");
  if (!executablePath) throw new Error("found no `chromium`: set CHROMIUM to the browser's path");
  const { url: own, server } = await serveSite(0, "/some/folder/");
  const browser = await chromium.launch({ executablePath, args: ["--disable-gpu", "--disable-quic"] });
  return {
    url: own,
    async visit(fragment = "", options = {}, url = own) {
      const permissions = ["clipboard-read", "clipboard-write"];
      const context = await browser.newContext({ viewport: { width: 1360, height: 900 }, permissions, ...options });
      context.setDefaultTimeout(60_000);
      const page = await context.newPage();
      const faults: string[] = [];
      fetched.set(page, new Set());
      const expected = (text: string) => expectedSockets.has(page) && text.includes(`${expectedSockets.get(page)}/`);
      page.on("websocket", (socket) => expected(socket.url()) || faults.push(`socket to ${socket.url()}`));
      context.on("console", (message) => message.type() === "error" && !expected(message.text()) && faults.push(message.text()));
      context.on("weberror", (error) => faults.push(String(error.error())));
      context.on("response", (response) => response.ok() || response.status() === 304 || faults.push(`${response.status()} ${response.url()}`));
      context.on("request", (request) => {
        const local = request.url().startsWith(url) || /^(blob|data):/.test(request.url());
        if (request.url().startsWith(url)) fetched.get(page)?.add(request.url().slice(url.length).split("#")[0] || "index.html");
        if (!local) faults.push(`request to ${request.url()}`);
      });
      await page.goto(url + fragment);
      return { page, faults };
    },
    async close() {
      await browser.close();
      server.close();
    },
  };
}
