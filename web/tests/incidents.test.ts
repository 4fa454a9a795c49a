// Marking incidents, getting a rule for them, and saving a test.

import assert from "node:assert/strict";
import type { Page } from "playwright-core";
import {
  button, chooseFile, copied, download, drop, eddyline, eventually, fragmentOf, inAddress, linkTo, scenario, seriousFindings, setParameter, shows, STILL, tabTo, write,
} from "../tools/scenario";

const at = (minute: number): string => new Date(Date.UTC(2026, 2, 2) + minute * 60_000).toISOString().replace(".000", "");
const STARTS = [100, 300, 500, 700, 900, 1100];

/** A reading a minute, near 20. It is near 30 for 30 minutes from each start, and has a harmless spike between them. */
function log(minutes = 1200, sensors = ["a"]): string {
  const temp = (minute: number, sensor: string) => {
    const level = sensor !== "a" ? 20 : minute % 200 >= 100 && minute % 200 < 130 ? 30 : minute % 200 === 20 ? 26 : 20;
    return level + ((minute * 7) % 10) / 10;
  };
  const rows = Array.from({ length: minutes }, (_, minute) => sensors.map((sensor) => `${at(minute)},${sensor},${temp(minute, sensor)}\n`));
  return `time,sensor,temp\n${rows.flat().join("")}`;
}

const labels = (starts: number[]): string => `start,end\n${starts.map((start) => `${at(start)},${at(start + 30)}\n`).join("")}`;
const RULES = "CREATE PARAMETER high = 25 RANGE 20 TO 40;\nSELECT sensor, temp FROM r GROUP BY sensor ALERT WHEN temp > $high;\n";
const experiment = (keys: object = {}): string => linkTo({ rules: RULES, inputs: [{ text: log() }], view: { view: "data" }, ...keys });
const MARKED = experiment({ version: 2, labels: labels(STARTS) });

const tally = (page: Page) => page.locator(".score");
const listed = (page: Page) => page.locator(".incidents li");
const editor = (page: Page) => page.locator(".editor");

/** Where a minute of the 1,200 is on the chart, which has a margin of 1% at each end. */
async function point(page: Page, minute: number): Promise<{ x: number; y: number }> {
  const plot = page.locator(".tall .u-over");
  await plot.scrollIntoViewIfNeeded();
  const box = await plot.boundingBox();
  assert.ok(box);
  return { x: box.x + (box.width * (minute / 1199 + 0.01)) / 1.02, y: box.y + box.height / 2 };
}

async function drag(page: Page, from: number, to: number): Promise<void> {
  const [start, end] = [await point(page, from), await point(page, to)];
  await page.mouse.move(start.x, start.y);
  await page.mouse.down();
  await page.mouse.move(end.x, end.y, { steps: 4 });
  await page.mouse.up();
}

async function typeIncident(page: Page, from: string, to: string): Promise<void> {
  await page.locator(".incidents details").evaluate((details: HTMLDetailsElement) => (details.open = true));
  await page.getByLabel("Incident from").fill(from);
  await page.getByLabel("Incident to").fill(to);
  await page.keyboard.press("Enter");
}

scenario("a drag marks an incident, the counts follow the slider, and the link and the file keep the marks", async (open) => {
  const page = await open(experiment(), STILL);
  await shows(tally(page), /^Mark when things went wrong/);
  assert.ok(await button(page, "Suggest a rule").isDisabled());
  await button(page, "Drag to mark").click();
  await drag(page, 95, 135);
  await shows(tally(page), "1 caught, 0 missed, 11 false alarms");
  await drag(page, 440, 400);
  await shows(tally(page), "2 caught, 0 missed, 10 false alarms");
  await drag(page, 430, 470);
  await shows(listed(page).last(), /06:[34]\d to 07:[45]\d UTC/);
  assert.equal(await listed(page).count(), 2);
  assert.ok(await button(page, "Whole run").isDisabled());

  await setParameter(page, "high", "28");
  await shows(tally(page), "1 caught, 1 missed, 5 false alarms");
  await shows(listed(page), /caught after \d+ (s|min).*missed/s);
  await shows(page.locator(".chart figcaption"), /caught.*missed.*false alarm/s);
  assert.deepEqual(await seriousFindings(page), []);

  const other = await open(fragmentOf(await copied(page, "Copy link")), STILL);
  await shows(tally(other), "1 caught, 1 missed, 5 false alarms");
  assert.match(await download(other, "Save as a file", "Share"), /^version = 2\n.*\nlabels = """\nstart,end\n2026-03-02T01:3/s);

  await listed(page).last().getByRole("button", { name: /^Remove/ }).click();
  await shows(tally(page), "1 caught, 0 missed, 5 false alarms");
  await listed(page).getByRole("button", { name: /^Remove/ }).click();
  await eventually(() => assert.doesNotMatch(inAddress(page), /labels/));
  await button(page, "Drag to zoom").click();
  await drag(page, 95, 135);
  await eventually(async () => assert.ok(await button(page, "Whole run").isEnabled()));
  assert.equal(await listed(page).count(), 0);
});

scenario("a finger marks an incident on a phone", async (open) => {
  const page = await open(experiment(), { ...STILL, viewport: { width: 390, height: 800 }, hasTouch: true });
  await button(page, "Drag to mark").tap();
  const [start, end] = [await point(page, 60), await point(page, 180)];
  const browser = await page.context().newCDPSession(page);
  await browser.send("Input.dispatchTouchEvent", { type: "touchStart", touchPoints: [start] });
  await browser.send("Input.dispatchTouchEvent", { type: "touchMove", touchPoints: [end] });
  await browser.send("Input.dispatchTouchEvent", { type: "touchEnd", touchPoints: [] });
  await shows(tally(page), "1 caught, 0 missed, 11 false alarms");
  assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), 390);
});

scenario("an incident is typed, in the zone of the rules and for one key, and a wrong one is refused", async (open) => {
  const page = await open(experiment({ zone: "+01:00", inputs: [{ text: log(400, ["a", "b"]) }] }), STILL);
  await page.getByLabel("Mark for sensor").selectOption("b");
  await tabTo(page, /^Type an incident/);
  await page.keyboard.press("Enter");
  await page.keyboard.press("Tab");
  await page.keyboard.type("2026-03-02 02:40");
  await page.keyboard.press("Tab");
  await page.keyboard.type("2026-03-02 03:10\n");
  await shows(tally(page), "0 caught, 1 missed, 4 false alarms");
  assert.equal(await download(page, "Download labels"), 'start,end,sensor\n2026-03-02T01:40:00Z,2026-03-02T02:10:00Z,"b"\n');
  for (const [from, to, why] of [
    ["2026-03-05", "2026-03-06", /outside the data, which runs from 2026-03-02/],
    ["2026-03-02 04:00", "2026-03-02 03:00", /ends before it starts/],
    ["<b>soon</b>", "", /<b>soon<\/b>.* is not a time/],
  ] as const) {
    await typeIncident(page, from, to);
    await shows(page.locator(".notice.bad"), why);
  }
  assert.equal(await listed(page).count(), 1);
});

scenario("a suggested rule catches the incidents, as the command scores it, and the old rules can come back", async (open) => {
  const page = await open(MARKED, STILL);
  await shows(tally(page), "6 caught, 0 missed, 6 false alarms");
  await button(page, "Suggest a rule").click();
  await shows(tally(page), "6 caught, 0 missed, 0 false alarms");
  await shows(editor(page), /INSERT INTO incident/);
  await shows(page.locator(".suggestion"), /caught/);
  await eventually(() => assert.match(inAddress(page), /INTO incident/));
  const { rules } = JSON.parse(inAddress(page)) as { rules: string };
  const body = (text: string) => text.slice(text.indexOf("CREATE PARAMETER")).replace(/FROM \w+/, "");
  assert.equal(body(rules), body(eddyline("learn", write("log.csv", log()), "--labels", write("labels.csv", labels(STARTS)))));

  await button(page, "Put my rules back").click();
  await shows(tally(page), "6 caught, 0 missed, 6 false alarms");
  await button(page, "Tune the sliders").click();
  await shows(tally(page), "6 caught, 0 missed, 0 false alarms");
  await shows(editor(page), /high = 2[6-9].*temp > \$high/s);
  await shows(page.locator(".suggestion"), /best of \d+ settings.*later stretch/s);
});

scenario("a rule that does not hold up is only offered", async (open) => {
  const page = await open(experiment({ version: 2, labels: labels([33, 250, 371, 640, 777, 1015, 1160]) }), STILL);
  await button(page, "Suggest a rule").click();
  await shows(page.locator(".suggestion"), /No rule/i);
  await shows(editor(page), /temp > \$high/);
});

scenario("a long search shows its progress and can be cancelled", async (open) => {
  const page = await open("", STILL);
  await drop(page, { "log.csv": log(60_000), "labels.csv": labels(Array.from({ length: 300 }, (_, n) => 100 + 200 * n)) });
  await shows(page.locator(".incidents .problem"), /only the first 100 of 300/);
  // The press is made from within the page, so that a quick search cannot end before it.
  await page.locator(".incidents").evaluate((panel) => {
    const [start, bar] = [panel.querySelector<HTMLElement>(".primary"), panel.querySelector("progress")];
    const watcher = new MutationObserver(() => {
      if (!bar || bar.hidden || bar.value === 0) return;
      watcher.disconnect();
      panel.setAttribute("data-cancelled", `${start?.textContent} at ${bar.value}`);
      start?.click();
    });
    watcher.observe(panel, { subtree: true, attributes: true });
    start?.click();
  });
  assert.match((await page.locator(".incidents[data-cancelled]").getAttribute("data-cancelled")) ?? "", /^Cancel at 0\.\d/);
  await button(page, "Suggest a rule").waitFor();
  await setParameter(page, "high", "28");
  await shows(tally(page), /^300 caught, 0 missed/);
  await shows(editor(page), /A first guess/);
  await shows(page.locator(".suggestion"), "");
});

scenario("a file of labels is opened, with a note for each that does not fit", async (open) => {
  const page = await open(experiment(), STILL);
  await page.getByText("Type an incident, or use a file of labels").click();
  await chooseFile(page, "Open labels", "outages.csv", labels([100, 110, 5000]));
  await shows(tally(page), "1 caught, 0 missed, 11 false alarms");
  await shows(page.locator(".incidents .problems"), /outside the data.*overlap/s);
  await chooseFile(page, "Open labels", "outages.csv", "a,b\n1,2\n");
  await shows(page.locator(".notice.bad"), /labels need a header with/);
  await button(page, "Remove all").click();
  await shows(tally(page), /^Mark when things went wrong/);
});

scenario("what is on show is saved as a test that passes", async (open) => {
  const page = await open(MARKED, STILL);
  await setParameter(page, "high", "28");
  await shows(tally(page), "6 caught, 0 missed, 0 false alarms");
  const test = await download(page, "Save as a test", "Share");
  assert.equal(test.match(/firing/g)?.length, 6);
  eddyline("test", write("saved.test.toml", test));
  assert.throws(() => eddyline("test", write("changed.test.toml", test.replace("high = 28", "high = 25"))));
});

scenario("the editor completes and explains the functions that learn", async (open) => {
  const page = await open("#sensors/unusual-reading", STILL);
  await page.locator(".editor").hover();
  await page.getByRole("textbox", { name: "Rules", exact: true }).click();
  await page.keyboard.press("ControlOrMeta+End");
  await page.keyboard.type("SELECT forec");
  await shows(page.locator(".cm-tooltip-autocomplete"), /forecast.*x, ahead/s);
});
