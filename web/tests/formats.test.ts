// What users keep: the first release's links and results, and what a later release may write.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { button, chooseFile, digestOf, linkTo, scenario, shows, STILL } from "../tools/scenario";
import { ROOT } from "../tools/site";

const fixture = (crate: string, name: string): string => readFileSync(join(ROOT, crate, "tests/fixtures/v1", name), "utf8").trim();
const newer = (what: string, newest = 1) => new RegExp(`this ${what} has version ${newest + 1}, and this Eddyline reads up to version ${newest}; open it with a newer one`);

scenario("a link of the first release opens at its view and moment", async (open) => {
  const page = await open(fixture("core", "network.link"), STILL);
  await shows(page.locator(".about h2"), "A spike and a silence");
  await shows(page.locator("[aria-current]"), "Timeline");
  await shows(page.locator(".clock"), "9.5 s");
});

for (const source of ["network", "generator", "inline"]) {
  scenario(`the first release's ${source} link gives the command line's digest`, async (open) => {
    const link = fixture("core", `${source}.link`);
    const digest = digestOf(link);
    const page = await open(link, STILL);
    await button(page, "Race").click();
    await page.getByLabel("Moment", { exact: true }).fill("1000");
    await shows(page.locator(".digest"), `${digest}\n${digest}`);
  });
}

scenario("the lab opens a result of the first release, and refuses a newer one", async (open) => {
  const page = await open("#mean", STILL);
  await button(page, "Lab").click();
  await chooseFile(page, "Open a bench result", "result.json", fixture("wasi-runner", "result.json"));
  await shows(page.locator(".results tbody"), /n=100\s+wasmtime/);
  assert.ok(await button(page, "Download JSON").isDisabled(), "nothing was measured, so the file would be empty");
  await chooseFile(page, "Open a bench result", "newer.json", '{"version": 2}');
  await shows(page.locator("form [role=alert]"), newer("result file"));
});

scenario("a newer link or experiment is refused, and what was on show stays", async (open) => {
  const page = await open(fixture("core", "network.link").replace("#v1.", "#v2."), STILL);
  const notice = page.locator("[role=alert] .notice");
  await shows(notice, newer("link"));
  await button(page, "Data").click();
  await chooseFile(page, "Choose a file", "newer.toml", "version = 3\nnovel = true\n");
  await shows(notice, newer("experiment", 2));
  await button(page, "Dismiss").click();
  await page.evaluate((fragment) => (location.hash = fragment), linkTo({ version: 3, novel: true }));
  await shows(notice, newer("experiment", 2));
  await shows(page.locator(".about h2"), /Base/);
});

scenario("a stored theme that this release does not know counts as no choice", async (open) => {
  const page = await open("", { ...STILL, colorScheme: "dark" });
  await page.evaluate(() => localStorage.setItem("eddyline-theme", "sepia"));
  await page.reload();
  await button(page, "Use the light theme").waitFor();
});
