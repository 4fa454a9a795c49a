// What the page's tests share: one browser for a file of tests, the command line, and the things a user does.

import assert from "node:assert/strict";
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { after, before, test } from "node:test";
import { deflateRawSync, inflateRawSync } from "node:zlib";
import axe from "axe-core";
import type { BrowserContextOptions, Locator, Page } from "playwright-core";
import { launch, type Playground, type Visit } from "./browser";
import { eventually } from "./eventually";
import { Service, type Setup } from "./service";

export { eventually };
export { digestOf, EDDYLINE, eddyline } from "./program";

let playground: Playground;
const folder = mkdtempSync(join(tmpdir(), "eddyline-"));
before(async () => void (playground = await launch()));
after(async () => {
  await playground.close();
  rmSync(folder, { recursive: true });
});

/** Opens the page at a fragment, in a fresh profile. */
export type Open = (fragment?: string, options?: BrowserContextOptions) => Promise<Page>;

/** Fails on any console error or request to another origin, unless it is `expected`. */
async function watched(body: (visit: (...where: Parameters<Playground["visit"]>) => Promise<Page>) => Promise<void>, expected?: RegExp): Promise<void> {
  const visits: Visit[] = [];
  try {
    await body(async (...where) => {
      const visit = await playground.visit(...where);
      visits.push(visit);
      return visit.page;
    });
  } finally {
    await Promise.all(visits.map(({ page }) => page.context().close()));
    assert.deepEqual(visits.flatMap(({ faults }) => faults).filter((fault) => !expected?.test(fault)), []);
  }
}

/** A test of the playground. */
export function scenario(name: string, body: (open: Open) => Promise<void>): void {
  test(name, () =>
    watched((visit) =>
      body(async (fragment, options) => {
        const page = await visit(fragment, options);
        await page.locator(".starting[hidden]").waitFor({ state: "attached" });
        return page;
      }),
    ),
  );
}

/** A test of the console of a service. `expected` matches the failed requests that the test itself causes. */
export function consoleScenario(name: string, setup: Setup & { expected?: RegExp }, body: (open: Open, service: Service) => Promise<void>): void {
  test(name, () =>
    Service.with(setup, (service) => watched((visit) => body((fragment, options) => visit(fragment, options, service.url), service), setup.expected)),
  );
}

/** With reduced motion an experiment opens paused at its end, so what is on show is always the same. */
export const STILL: BrowserContextOptions = { reducedMotion: "reduce" };

export async function shows(where: Locator, wanted: RegExp | string): Promise<void> {
  await eventually(async () => {
    const text = (await where.allInnerTexts()).join("\n");
    if (typeof wanted === "string") assert.equal(text, wanted);
    else assert.match(text, wanted);
  });
}

export const button = (page: Page, name: string): Locator => page.getByRole("button", { name, exact: true });
export const lane = (page: Page, stream: string): Locator => page.locator(`.lane[data-stream="${stream}"]`);

export const marks = (page: Page, stream: string): Locator => lane(page, stream).locator(".marble");

export async function typeRules(page: Page, rules: string): Promise<void> {
  await page.locator(".editor").hover();
  await page.getByRole("textbox", { name: "Rules", exact: true }).click();
  await page.keyboard.press("ControlOrMeta+a");
  await page.keyboard.insertText(rules);
}

export async function setParameter(page: Page, name: string, value: string): Promise<void> {
  await page.getByLabel(`${name}, as text`).fill(value);
  await page.keyboard.press("Enter");
}

export async function chooseFile(page: Page, label: string, name: string, content: Buffer | string): Promise<void> {
  await page.getByLabel(label).setInputFiles(write(name, content));
}

export async function subscribe(page: Page, address: string, fields: Record<string, string>): Promise<void> {
  await button(page, "Data").click();
  await page.locator(".broker").evaluate((form: HTMLDetailsElement) => (form.open = true));
  for (const [label, text] of Object.entries({ Address: address, ...fields })) await page.getByLabel(label, { exact: true }).fill(text);
  await button(page, "Subscribe").click();
}

/** Drops files on the page, each given as its name and its text. */
export async function drop(page: Page, files: Record<string, string>): Promise<void> {
  const dataTransfer = await page.evaluateHandle((entries) => {
    const transfer = new DataTransfer();
    entries.forEach(([name, text]) => transfer.items.add(new File([text], name)));
    return transfer;
  }, Object.entries(files));
  await page.dispatchEvent("body", "drop", { dataTransfer });
}

export async function paste(page: Page, text: string): Promise<void> {
  await page.evaluate((pasted) => navigator.clipboard.writeText(pasted), text);
  await page.getByLabel("Paste data").press("ControlOrMeta+v");
}

/** The text of the file that a button saves. `under` is a button that has to be pressed to reach it. */
export async function download(page: Page, name: string, under?: string): Promise<string> {
  if (under) await button(page, under).click();
  const [file] = await Promise.all([page.waitForEvent("download"), button(page, name).click()]);
  return readFileSync(await file.path(), "utf8");
}

/** What one of the share dialog's buttons copies. */
export async function copied(page: Page, name: "Copy link" | "Copy command"): Promise<string> {
  await button(page, "Share").click();
  await button(page, name).click();
  await shows(page.locator("dialog [role=status]"), "Copied.");
  await page.keyboard.press("Escape");
  return page.evaluate(() => navigator.clipboard.readText());
}

/** What the page has in the browser's storage: each experiment as JSON, and each file as its size. */
export function stored(page: Page): Promise<string[]> {
  return page.evaluate(async () => {
    if ((await indexedDB.databases()).length === 0) return [];
    const result = <T>(request: IDBRequest<T>) => new Promise<T>((done) => (request.onsuccess = () => done(request.result)));
    const database = await result(indexedDB.open("eddyline"));
    const values: unknown[] = await result(database.transaction("work").objectStore("work").getAll());
    database.close();
    return values.map((value) => (value instanceof Blob ? `${value.size} bytes` : JSON.stringify(value)));
  });
}

/** What axe finds of the two worst kinds. */
export async function seriousFindings(page: Page): Promise<string[]> {
  await page.evaluate(axe.source);
  const { violations } = await page.evaluate(() => (window as unknown as { axe: typeof axe }).axe.run({ resultTypes: ["violations"] }));
  const serious = violations.filter(({ impact }) => impact === "serious" || impact === "critical");
  return serious.flatMap(({ id, nodes }) => nodes.map(({ html }) => `${id}: ${html}`));
}

/** Presses Tab until the control with this name has the focus. */
export async function tabTo(page: Page, name: RegExp): Promise<void> {
  const focused = () => page.evaluate(() => document.activeElement?.ariaLabel ?? document.activeElement?.textContent ?? "");
  for (let presses = 0; !name.test(await focused()); presses++) {
    assert.ok(presses < 80, `Tab never reaches ${name}`);
    await page.keyboard.press("Tab");
  }
}

export const fragmentOf = (url: string): string => url.slice(url.indexOf("#"));
export const linkTo = (experiment: object): string => `#v1.${deflateRawSync(JSON.stringify(experiment)).toString("base64url")}`;
export const inAddress = (page: Page): string => inflateRawSync(Buffer.from(fragmentOf(page.url()).slice(4), "base64url")).toString();

export function write(name: string, content: Buffer | string): string {
  writeFileSync(join(folder, name), content);
  return join(folder, name);
}
