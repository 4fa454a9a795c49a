// First sight, sharing and a dropped file in Firefox, driven over WebDriver BiDi.

import assert from "node:assert/strict";
import { test } from "node:test";
import puppeteer, { type Page } from "puppeteer-core";
import { onPath } from "../tools/browser";
import { eventually } from "../tools/eventually";
import { largeLog } from "../tools/logs";
import { digestOf } from "../tools/program";
import { serveSite } from "../tools/site";

async function shows(page: Page, selector: string, wanted: RegExp): Promise<void> {
  const texts = () => page.$$eval(selector, (all) => all.map((one) => one.textContent).join("\n"));
  await eventually(async () => assert.match(await texts(), wanted));
}

const press = (page: Page, name: string) => page.locator(`::-p-xpath(//button[normalize-space()="${name}"])`).setTimeout(60_000).click();

function drop(page: Page, name: string, text: string): Promise<void> {
  const dispatch = (fileName: string, content: string) => {
    const dataTransfer = new DataTransfer();
    dataTransfer.items.add(new File([content], fileName));
    document.body.dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true, cancelable: true }));
  };
  return page.evaluate(dispatch, name, text);
}

test("in Firefox the first race plays, a dropped file is shared by its link, and a large one survives a reload", async (context) => {
  const executablePath = process.env.FIREFOX ?? onPath("firefox-esr") ?? onPath("firefox");
  assert.ok(executablePath, "found no `firefox-esr`: set FIREFOX to the browser's path");
  const { url, server } = await serveSite(0, "/some/folder/");
  context.after(() => server.close());
  const browser = await puppeteer.launch({ browser: "firefox", executablePath, timeout: 120_000, defaultViewport: { width: 1360, height: 900 } });
  context.after(() => browser.close());
  const [page, faults] = [await browser.newPage(), [] as string[]];
  page.on("pageerror", (error) => faults.push(String(error)));
  page.on("console", (message) => message.type() === "error" && faults.push(message.text()));

  await page.goto(url);
  await shows(page, ".verdict", /Identical rows\s*Iterative has touched/);
  await shows(page, ".throughput", /\/s\n.*\/s/);

  await drop(page, "levels.csv", "time,level\n2026-03-01,1\n2026-03-02,5\n2026-03-03,90\n");
  await shows(page, ".summary", /^3 events, from 2026-03-01/);
  await press(page, "Race");
  await press(page, "Share");
  await press(page, "Copy link");
  await shows(page, "dialog [role=status]", /^Copied/);
  const link = await page.$eval("dialog input", (input) => input.value);
  const other = await browser.newPage();
  await other.goto(link);
  await shows(other, ".about h2", /^levels\.csv$/);
  await shows(other, ".digest", new RegExp(`^(${digestOf(link)})\n\\1$`));

  await drop(other, "large.csv", largeLog());
  await shows(other, ".summary", /^30000 events/);
  await press(other, "Gallery");
  await shows(other, ".recent", /large\.csv/);
  await press(other, "Data");
  await press(other, "Share");
  await shows(other, "dialog .notice", /too large/);
  await other.reload();
  await shows(other, ".summary", /^30000 events/);
  assert.deepEqual(faults, []);
});
