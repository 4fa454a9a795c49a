// An edit changes what the user meant, and nothing else.

import assert from "node:assert/strict";
import type { Page } from "playwright-core";
import {
  button, copied, download, drop, eddyline, eventually, lane, linkTo, marks, paste, scenario, setParameter, shows, STILL, typeRules, write,
} from "../tools/scenario";

const LEVELS = "time,level\n2026-03-01,1\n2026-03-02,5\n2026-03-03,9\n";
const editor = (page: Page) => page.locator(".cm-content");
const focused = (page: Page) => page.evaluate(() => document.activeElement?.ariaLabel ?? "");
const titles = (page: Page) => page.locator(".lane:not(.output) .marble").evaluateAll((all) => all.map((mark) => mark.ariaLabel?.split(":")[0]));

scenario("Later moves only the picked event, past others and out of the zoom", async (open) => {
  const page = await open("#patterns/policies");
  await marks(page, "a").last().click();
  await button(page, "Zoom in").click();
  await shows(lane(page, "c").locator(".name"), /0 events/);
  for (let presses = 0; presses < 12; presses++) await button(page, "Later").click();
  await shows(page.locator(".picked h3"), "Event 5 of a, at 6 s");
  await button(page, "Whole run").click();
  await eventually(async () => assert.deepEqual(await titles(page), ["A1 at 1 s", "A2 at 2 s", "A3 at 6 s", "B4 at 4 s", "B5 at 5 s", "C6 at 6 s"]));
});

scenario("Delete closes its panel, and the focus survives Delete, Add and Close", async (open) => {
  const page = await open("#patterns/policies");
  await marks(page, "a").first().click();
  await button(page, "Delete").click();
  await shows(marks(page, "a"), "A2\nA3");
  await shows(page.locator(".picked"), "");
  assert.match(await focused(page), /^a\. Arrow/);

  await page.keyboard.press("Enter");
  await button(page, "Add an event here").click();
  await shows(page.locator(".picked h3"), /^Event \d of a, at 6 s/);
  assert.match(await focused(page), /^a\. Arrow/);
  await page.locator(".picked").getByText("Close").click();
  assert.match(await focused(page), /^a\. Arrow/);
  await shows(marks(page, "a"), "A2\nA3\nA3");
});

scenario("Enter never replaces a name that is being made up, and an arrow key still picks a completion", async (open) => {
  const page = await open("#mean", STILL);
  await typeRules(page, "SELECT avg(value) AS ");
  await page.keyboard.type("mean", { delay: 50 });
  await page.keyboard.press("Enter");
  await page.keyboard.insertText("FROM reading HAVING 0 < ");
  await page.keyboard.type("mean");
  await page.keyboard.press("Enter");
  await page.keyboard.insertText("AND 0 < ");
  await page.keyboard.type("medi");
  await shows(page.locator(".cm-tooltip-autocomplete"), /median/);
  await page.keyboard.press("Enter");
  await shows(editor(page), /AS mean\nFROM reading HAVING 0 < mean\nAND 0 < medi\n/);
  await page.keyboard.type("medi");
  await eventually(async () => {
    await page.keyboard.press("ArrowDown");
    assert.equal(await page.locator(".cm-tooltip-autocomplete [aria-selected]").count(), 1);
  });
  await page.keyboard.press("Enter");
  await shows(editor(page), /median$/);
});

scenario("a dropped file keeps the zone, and the rules if they fit; otherwise they can be put back", async (open) => {
  const page = await open("", STILL);
  await drop(page, { "one.csv": LEVELS });
  await page.getByText("Columns, time and how the file is read").click();
  await page.getByLabel("Time zone").fill("Asia/Tokyo");
  await page.keyboard.press("Enter");
  await typeRules(page, "SELECT level AS mine FROM log;");
  await drop(page, { "two.csv": `${LEVELS}2026-03-04,2\n` });
  await shows(page.locator(".summary"), /^4 events, from 2026-03-01 00:00:00 JST/);
  await shows(editor(page), /AS mine/);

  await drop(page, { "other.csv": LEVELS.replace("level", "width") });
  await shows(editor(page), /SELECT width/);
  await drop(page, { "three.csv": LEVELS.replace("level", "depth") });
  await shows(editor(page), /SELECT depth/);
  await shows(page.locator(".summary"), /JST/);
  await shows(page.locator("[role=alert] .notice"), /Your rules did not fit/);
  await button(page, "Put my rules back").click();
  await shows(editor(page), /AS mine/);
  // The rules are broken, and the form can still write new ones.
  await shows(page.locator("aside .problem.bad"), /level/);
  await page.getByText("Write a rule from a form").click();
  await shows(page.locator(".form pre"), /SELECT depth\s+FROM log/);
});

scenario("a second paste with other columns gets rules and a form of its own", async (open) => {
  const page = await open("", STILL);
  await button(page, "Data").click();
  await paste(page, LEVELS);
  await shows(editor(page), /SELECT level/);
  await setParameter(page, "high", "4");
  await shows(editor(page), /high = 4.0 /);
  await paste(page, '{"time": "2026-01-01", "speed": 3}\n{"time": "2026-01-02", "speed": 7}\n');
  await shows(editor(page), /SELECT speed/);
  await shows(page.locator(".problem.bad"), "");
  await page.getByText("Write a rule from a form").click();
  await shows(page.locator(".form pre"), /SELECT speed/);
});

scenario("a slider and the default in the rules are one value", async (open) => {
  const rules = (limit: number) =>
    `CREATE PARAMETER most = ${limit} RANGE 0 TO 20;\nCREATE PARAMETER span = 2 DAYS;\nCREATE PARAMETER tag = 'a';\n` +
    "SELECT $tag AS tag, sum(level) AS total FROM log KEEP $span HAVING sum(level) > $most;";
  const page = await open(linkTo({ source: "inline", rules: rules(8), parameters: { most: 3 }, inputs: [{ text: LEVELS }] }), STILL);
  await shows(editor(page), /most = 3 RANGE/);
  await page.getByRole("slider", { name: "most" }).fill("11");
  await shows(editor(page), /most = 11 RANGE/);
  await typeRules(page, rules(8));
  await eventually(async () => assert.equal(await page.getByLabel("most, as text").inputValue(), "8"));

  await setParameter(page, "most", "0.5");
  await setParameter(page, "span", "36h");
  await setParameter(page, "tag", "it's");
  await shows(editor(page), /most = 0.5 RANGE.*span = 36 HOURS;.*tag = 'it''s';/s);
  const rows = eddyline("run", write("copied.ccl", await editor(page).innerText()), write("levels.csv", LEVELS));
  assert.equal(rows.trim().split("\n").length, 3);
  assert.equal(await download(page, "Download JSON Lines"), rows);
  assert.equal(eddyline("simulate", await copied(page, "Copy link")), rows);
});

const PLANT = {
  "plant.ccl": `CREATE TABLE unit (sensor STRING, limit_c FLOAT);
INSERT INTO warm SELECT R.sensor, R.temp FROM reading R JOIN unit U ON U.sensor = R.sensor WHERE R.temp > U.limit_c;
INSERT INTO opened SELECT sensor FROM door;
INSERT INTO cold SELECT temp FROM reading WHERE temp < 5;
INSERT INTO hourly SELECT hour(_time) AS hour FROM reading;
INSERT INTO fifth SELECT temp FROM reading;`,
  "reading.csv": "time,sensor,temp\n2026-03-02 09:00,s1,4\n2026-03-02 09:05,s1,9\n",
  "door.csv": "time,sensor\n2026-03-02 09:02,s1\n",
  "unit.csv": "sensor,limit_c\ns1,7\n",
};
const plantArguments = () => Object.entries(PLANT).map(([name, text]) => (name.endsWith(".csv") ? `${name.slice(0, -4)}=` : "") + write(name, text));

scenario("rules, two logs and a table are dropped at once, and the chart marks all five outputs", async (open) => {
  const page = await open("", STILL);
  await drop(page, PLANT);
  await shows(page.locator(".lookup"), /Table unit\s+1 row.*s1\s+7/s);
  await page.getByLabel("Column", { exact: false }).last().selectOption("reading.temp");
  for (const output of ["warm", "opened", "cold", "hourly", "fifth"]) await shows(page.locator(".chart .key"), new RegExp(output));
  const rows = eddyline("run", ...plantArguments());
  assert.equal(await download(page, "Download JSON Lines"), rows);

  await button(page, "Remove unit.csv").click();
  await shows(page.locator("aside .problem"), /no data is given for unit/);
  await page.getByLabel("Add files").setInputFiles(write("limits.csv", PLANT["unit.csv"]));
  await page.getByLabel("What limits.csv feeds").selectOption("unit");
  await shows(page.locator(".lookup"), /s1\s+7/);
  assert.equal(eddyline("simulate", await copied(page, "Copy link")), rows);
});

scenario("`eddyline link` makes a link of rules, logs and a table, which gives the rows of `run`", async (open) => {
  const words = [...plantArguments(), "--zone", "Europe/Berlin"];
  const link = eddyline("link", ...words).trim();
  const page = await open(link.slice(link.indexOf("#")), STILL);
  await shows(page.locator(".about h2"), "plant");
  assert.equal(await download(page, "Download JSON Lines"), eddyline("run", ...words));
});
