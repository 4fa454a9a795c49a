// Who can use the console and how: phones, the keyboard, the token, other sites, and where its page is installed.

import assert from "node:assert/strict";
import { once } from "node:events";
import { copyFileSync, mkdirSync, symlinkSync } from "node:fs";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { dirname, join, resolve } from "node:path";
import { act, entries, FRIDGES, morning, openTab } from "../tools/fridges";
import { button, consoleScenario, EDDYLINE, seriousFindings, shows, tabTo, write } from "../tools/scenario";
import { ROOT } from "../tools/site";

for (const [colorScheme, width] of [["light", 1360], ["dark", 360]] as const) {
  consoleScenario(`every view fits ${width} px, and axe finds nothing serious in the ${colorScheme} theme`, { rules: FRIDGES }, async (open, service) => {
    await morning(service);
    await service.read(["09:06:00", "a-unit-with-a-very-long-name".repeat(4), 9]);
    await service.send("{");
    const page = await open("", { colorScheme, viewport: { width, height: 800 } });
    const check = async (view: string, ready: string) => {
      await page.locator(ready).first().waitFor();
      assert.deepEqual(await seriousFindings(page), [], view);
      assert.ok(await page.evaluate(() => document.documentElement.scrollWidth <= innerWidth), `${view} overflows`);
    };
    await button(page, "Silence dairy in warm").click();
    await check("The dialog", "dialog[open]");
    await act(page, "Silence", { Note: "the door is being mended" });
    await check("Alerts", ".handling");
    assert.equal(await page.evaluate(() => getComputedStyle(document.body).color), colorScheme === "dark" ? "rgb(227, 233, 237)" : "rgb(27, 38, 44)");
    await button(page, "Why? dairy in warm").click();
    await check("Why", ".reason");
    for (const [view, ready] of [["Rows", "td.why"], ["Silences", ".entry"], ["Health", "[aria-label='Newest rejects']"]] as const) {
      await openTab(page, view);
      await check(view, ready);
    }
  });
}

consoleScenario("the keyboard alone acknowledges and asks why, and new data does not take the focus", { rules: FRIDGES }, async (open, service) => {
  await morning(service);
  const page = await open();
  await entries(page, "Firing").waitFor();
  await tabTo(page, /^Acknowledge dairy/);
  await service.read(["09:10:00", "fish", 12]);
  await shows(entries(page, "Firing").locator("b"), "dairy\nfish");
  await page.keyboard.press("Enter");
  await page.keyboard.type("seen\n");
  await shows(page.locator(".handling"), /^Acknowledged at .*: seen$/);
  assert.equal(await page.evaluate(() => document.activeElement?.ariaLabel), "Acknowledge dairy in warm");
  await tabTo(page, /^Why\? fish/);
  await page.keyboard.press("Enter");
  await shows(page.locator(".picked h3"), /^Why warm has this row at 2026-03-02 09:09:00/);
  await tabTo(page, /^r\. Arrow/);
  await page.keyboard.press("Home");
  await shows(page.locator(".picked h3"), /^Event 1 of r/);
});

const MARKUP = `<img src=x onerror="document.title='run'">&key=#%`;

consoleScenario("keys, values, notes and rejects stay text", { rules: FRIDGES }, async (open, service) => {
  await service.read(["09:00:00", MARKUP, 9], ["09:06:00", MARKUP, 9]);
  await service.send(`{${MARKUP}`);
  const page = await open();
  const isText = async (where: string) => {
    await page.locator(where).filter({ hasText: MARKUP }).first().waitFor();
    assert.equal(await page.locator("img").count(), 0);
  };
  await button(page, `Silence ${MARKUP} in warm`).click();
  await act(page, "Silence", { Note: MARKUP, "Your name": MARKUP });
  await isText(".handling");
  await button(page, `Why? ${MARKUP} in warm`).click();
  await isText(".reason");
  for (const [view, where] of [["Rows", "td"], ["Silences", ".entry"], ["Health", "td"]] as const) {
    await openTab(page, view);
    await isText(where);
  }
});

const TOKEN = "a-token-for-this-test";

consoleScenario("the token is asked for once in a tab, and is in no address or link", { rules: FRIDGES, env: { EDDYLINE_CONSOLE_TOKEN: TOKEN }, expected: /401/ }, async (open, service) => {
  await morning(service);
  const page = await open();
  const addresses: string[] = [];
  page.context().on("request", (request) => addresses.push(request.url()));
  const signIn = async (token: string) => {
    await page.getByLabel("Token").fill(token);
    await page.keyboard.press("Enter");
  };
  await signIn("not the töken");
  await shows(page.locator(".problem"), "That is not the token.");
  assert.doesNotMatch(await page.content(), /dairy/);
  await signIn(TOKEN);
  await entries(page, "Firing").waitFor();
  await page.reload();
  await button(page, "Acknowledge dairy in warm").click();
  await act(page, "Acknowledge", {});
  await shows(page.locator(".handling"), /^Acknowledged/);
  const [playground] = await Promise.all([page.waitForEvent("popup"), page.getByRole("link", { name: "Tune dairy in warm" }).click()]);
  await shows(playground.locator(".about h2"), "The history of dairy");
  const kept = await page.evaluate(() => JSON.stringify([localStorage, document.cookie]));
  for (const text of [...addresses, page.url(), playground.url(), await page.content(), kept]) assert.ok(!text.includes(TOKEN), text);
  await (await open()).getByLabel("Token").waitFor();
  for (const path of ["api/alerts", "api/rejects", "api/replay?key=dairy"]) {
    assert.equal((await fetch(service.url + path, { headers: { accept: "text/html" } })).status, 401, path);
  }
});

consoleScenario("another site can link to the console, but neither read it, frame it nor act on it", { rules: FRIDGES, expected: /^request to http:\/\/localhost|^request to chrome-error|403|CORS|net::ERR_|frame-ancestors/ }, async (open, service) => {
  await morning(service);
  const html = `<link rel="icon" href="data:,"><a href="${service.url}">Console</a><iframe src="${service.url}"></iframe><iframe src="${service.url}index.html"></iframe>`;
  const other = createServer((_, response) => response.setHeader("content-type", "text/html").end(html)).listen(0, "127.0.0.1");
  await once(other, "listening");
  try {
    const page = await open();
    await page.goto(`http://localhost:${(other.address() as AddressInfo).port}/`);
    assert.deepEqual(page.mainFrame().childFrames().map((frame) => frame.url().startsWith(service.url)), [false, false]);
    const outcomes = await page.evaluate(async (url) => {
      const body = JSON.stringify({ kind: "silence", key: "dairy", for: "1h" });
      const tries = [
        fetch(`${url}api/alerts`),
        fetch(`${url}api/actions`, { method: "POST", body, headers: { "content-type": "application/json" } }),
        fetch(`${url}api/actions`, { method: "POST", body, mode: "no-cors" }),
      ];
      return (await Promise.allSettled(tries)).map(({ status }) => status);
    }, service.url);
    assert.deepEqual(outcomes, ["rejected", "rejected", "rejected"]);
    await page.getByRole("link").click();
    await shows(entries(page, "Firing").locator("b"), "dairy");
    await openTab(page, "Silences");
    await shows(page.getByRole("region", { name: "Silences" }), /Nothing is silenced/);
  } finally {
    other.close().closeAllConnections();
  }
});

/** A copy of the command in a folder of its own, with the site beside it as in the archive, or alone as after `cargo install`. */
function installed(name: string, hasSite: boolean): { program: string; env: Record<string, string> } {
  const folder = join(dirname(write("place", "")), name, "bin");
  mkdirSync(folder, { recursive: true });
  copyFileSync(EDDYLINE, join(folder, "eddyline"));
  if (hasSite) symlinkSync(resolve(ROOT, "dist"), join(folder, "site"));
  return { program: join(folder, "eddyline"), env: { EDDYLINE_SITE: "" } };
}

consoleScenario("a site beside the command is served with no flag", { rules: FRIDGES, ...installed("archive", true) }, async (open, service) => {
  await shows((await open()).locator("header [role=status]"), "Running");
  assert.doesNotMatch(service.log, /not installed/);
  const { headers } = await fetch(`${service.url}console.js`);
  assert.equal((await fetch(`${service.url}console.js`, { headers: { "if-none-match": headers.get("etag") ?? "" } })).status, 304);
  assert.equal((await fetch(`${service.url}..%2fCargo.toml`)).status, 404);
  assert.match(await (await fetch(service.url)).text(), /GET +\/api\/alerts/);
});

consoleScenario("without a site, one line says how to get the page, and the API works", { rules: FRIDGES, ...installed("cargo", false), expected: /404|favicon|Content Security Policy/ }, async (open, service) => {
  const line = /the console's page is not installed: set EDDYLINE_SITE to .*`scripts\/site` in a clone/;
  await shows((await open()).locator("body"), line);
  assert.match(service.log, line);
  assert.equal((await fetch(`${service.url}api/alerts`)).status, 200);
});
