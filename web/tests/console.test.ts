// The console of a real service: its lists, its explanations, its actions, and the way on to the playground.

import assert from "node:assert/strict";
import { freePort } from "../tools/broker";
import { act, entries, explain, FRIDGES, morning, openTab } from "../tools/fridges";
import { button, consoleScenario, eventually, lane, marks, setParameter, shows, typeRules } from "../tools/scenario";
import { at } from "../tools/service";

consoleScenario("what is firing and pending is listed as it changes, with why and why not", { rules: FRIDGES, expected: /404/ }, async (open, service) => {
  const page = await open();
  await shows(page.locator(".total"), "Nothing is firing.\nNothing is pending.");
  await morning(service);
  await shows(entries(page, "Firing"), /^dairy\s+warm\s+for .*\s+since 2026-03-02 09:05:00 UTC\s+unit\s+dairy\s+temp\s+9\s/);
  await shows(entries(page, "Pending"), /^fish\s[^]*since 2026-03-02 09:04:00 UTC\s+fires at\s+2026-03-02 09:09:00 UTC/);
  assert.equal(await page.title(), "1 firing · Eddyline console");

  await button(page, "Why? dairy in warm").click();
  await shows(page.locator(".picked"), /^Why warm has this row at 2026-03-02 09:05:00 UTC[^]*after a hold of 5 min/);
  await shows(marks(page, "r"), "dairy 9");
  await page.reload();
  await shows(page.locator(".picked"), /^Why warm has (this|a) row at 2026-03-02 09:05:00 UTC[^]*after a hold of 5 min/);
  await page.goBack();
  await button(page, "Why not? fish in warm").click();
  await shows(page.locator(".picked"), /^Why warm has no row[^]*will fire it at 09:09:00/);
  await explain(page, "meat");
  await shows(page.locator(".picked"), /temp > \$most is false/);
  await explain(page, "dairy", "2026-03-02 09:02");
  await shows(page.locator(".picked"), /^Why warm has no row at 2026-03-02 09:02:00 UTC[^]*will fire it at 09:05:00/);
  await explain(page, "nobody");
  await shows(page.locator(".problem"), /no event with the key nobody/);

  await service.read(["09:07:00", "dairy", 3], ["09:08:00", "dairy", 3]);
  await openTab(page, "Alerts");
  await shows(page.locator(".total").first(), "Nothing is firing.");
});

consoleScenario("times are shown and read in the zone of the rules", { rules: FRIDGES, flags: ["--zone", "Europe/Berlin"] }, async (open, service) => {
  await morning(service);
  const page = await open();
  await shows(entries(page, "Firing"), /since 2026-03-02 10:05:00 CET/);
  await openTab(page, "Why");
  await explain(page, "dairy", "2026-03-02 10:02");
  await shows(page.locator(".picked h3"), "Why warm has no row at 2026-03-02 10:02:00 CET");
});

const TOTALS = `INSERT INTO total SELECT sum(temp) AS sum FROM r KEEP EVERY 10 MINUTES GROUP BY unit;
INSERT INTO hot SELECT unit, id FROM r WHERE temp > 90;
INSERT INTO everyone SELECT count(*) AS n FROM r KEEP EVERY 1 DAY;`;

consoleScenario("rows come live with their corrections, and Why? finds a key that a row does not print", { rules: TOTALS }, async (open, service) => {
  const page = await open("#rows");
  const rows = page.locator("tbody tr");
  await service.read(["09:01:00", "a", 1], ["09:02:00", "b", 20], ["09:11:00", "a", 1], ["09:12:00", "b", 1]);
  await eventually(async () => assert.equal(await rows.count(), 2));
  await button(page, "Pause").click();
  await service.read(["09:03:00", "a", 4], ["09:13:00", "a", 1]);
  await eventually(() => assert.equal(service.rows.length, 3));
  await page.waitForResponse(async (response) => response.url().includes("api/rows") && (await response.text()).includes("_replaces"));
  assert.equal(await rows.count(), 2);
  await button(page, "Resume").click();
  await shows(rows.first(), /^changed was sum 1\s+total\s.*\s5\s+Why\?/);
  await shows(page.locator("tr.void"), /^changed later\s+total\s.*\s1\s*$/);

  await page.getByLabel("Filter rows").fill("changed");
  await rows.getByRole("button").click();
  await shows(page.locator(".about h2"), "The history of a");
  await shows(page.locator(".picked pre"), '{"sum":5}');
  assert.equal(await lane(page, "everyone").count(), 0, "one key's events would give it wrong rows");

  await service.send(`[${["x", "y"].map((unit) => `{"time":"${at("09:14:00")}","unit":"${unit}","temp":99,"id":9007199254740993}`).join()}]`);
  await openTab(page, "Rows");
  await page.getByRole("combobox", { name: "Stream" }).selectOption("hot");
  await shows(rows, /^hot.*y\s+9007199254740993\s+Why\?\nhot.*x\s+9007199254740993\s+Why\?$/);
  await rows.last().getByRole("button").click();
  await shows(page.locator(".picked pre"), '{"unit":"x","id":9007199254740993}');
});

consoleScenario("an acknowledgement and a silence are shown with their notes, and a silence can be ended", { rules: FRIDGES, expected: /400/ }, async (open, service) => {
  await morning(service);
  const page = await open();
  await button(page, "Acknowledge dairy in warm").click();
  await act(page, "Acknowledge", { Note: "on my way", "Your name": "night shift" });
  await shows(entries(page, "Firing"), /Acknowledged by night shift at .*: on my way/);

  await button(page, "Silence fish in warm").click();
  await act(page, "Silence", { Note: "defrosting", For: "soon" });
  await shows(page.locator("dialog .problem"), /^The service says: for: /);
  await act(page, "Silence", { For: "1h" });
  await page.getByRole("dialog").waitFor({ state: "hidden" });
  await service.read(["09:10:00", "fish", 12]);
  await shows(entries(page, "Firing").last(), /^fish\s[^]*Silenced by night shift until 2026-03-02 10:0.*, and not sent: defrosting/);
  assert.deepEqual(service.rows.map(({ unit }) => unit), ["dairy"]);

  await openTab(page, "Silences");
  await button(page, "New silence").click();
  await act(page, "Silence", { Key: "meat" });
  await shows(entries(page, "Silences").locator("b"), "fish\nmeat");
  await button(page, "End the silence of fish in warm").click();
  await shows(entries(page, "Silences"), /^meat\s+every stream\s+until [^]*End$/);
  await eventually(() => assert.deepEqual(service.rows.map(({ unit }) => unit), ["dairy", "fish"]));
});

consoleScenario("one click opens a key's history in the playground, which shows the rows that an edit gains and loses", { rules: FRIDGES, flags: ["--set", "most=7.5"] }, async (open, service) => {
  await service.read(["08:00:00", "dairy", 7], ["08:10:00", "dairy", 2]);
  await morning(service);
  const page = await open();
  const [playground] = await Promise.all([page.waitForEvent("popup"), page.getByRole("link", { name: "Tune dairy in warm" }).click()]);
  const [summary, changed] = [playground.locator(".changes [role=status]"), playground.locator(".changes tbody tr")];
  await shows(playground.locator(".about h2"), "The history of dairy");
  await shows(summary, /^Edit the rules/);
  assert.equal(await playground.getByLabel("most, as text").inputValue(), "7.5");
  await setParameter(playground, "most", "6");
  await shows(summary, "2 rows gained, 0 lost, 1 the same.");
  await shows(changed, /^\+ gained\s+warm\s+2026-03-02 08:05:00 UTC\s+firing.*\n\+ gained.*08:10:00 UTC\s+resolved/);
  await changed.first().getByRole("button").click();
  await shows(playground.locator(".picked h3"), "Why warm has this row at 2026-03-02 08:05:00 UTC");
  await typeRules(playground, FRIDGES.replace("5 MINUTES", "1 HOUR"));
  await shows(summary, "0 rows gained, 1 lost, 0 the same.");
  await shows(changed, /^− lost\s+warm\s+2026-03-02 09:05:00 UTC\s+firing\s+dairy\s+9\s*$/);
});

consoleScenario("a history too long for a link or a whole replay says so, and still opens in the playground", { rules: FRIDGES }, async (open, service) => {
  const reading = (n: number) => ({ time: new Date(Date.parse(at("00:00:00")) + n * 1000).toISOString(), unit: "dairy", temp: 9 + Math.sin(n) / 2 });
  for (let first = 0; first < 25_000; first += 5000) await service.send(Array.from({ length: 5000 }, (_, n) => reading(first + n)));
  const page = await open("#why?stream=warm&key=dairy");
  await shows(page.locator(".problem"), /replay of the events since 2026-03-02T01:23:20Z[^]*In the run, warm has been firing for dairy since 2026-03-02T00:05:00Z/);
  const [playground] = await Promise.all([page.waitForEvent("popup"), page.getByRole("link", { name: "Tune in the playground" }).click()]);
  await shows(lane(playground, "r").locator(".name"), /20,000 events/);
  await setParameter(playground, "most", "10");
  await shows(playground.locator(".changes [role=status]"), "0 rows gained, 1 lost, 0 the same.");
});

consoleScenario("of 1,000 alerts a page is drawn and fetched, and the filter searches them all", { rules: FRIDGES }, async (open, service) => {
  const all = (time: string) => Array.from({ length: 1000 }, (_, n) => ({ time: at(time), unit: `unit-${String(n).padStart(3, "0")}`, temp: 1000 + n }));
  await service.send([...all("09:00:00"), ...all("09:06:00")]);
  const page = await open();
  const keys = entries(page, "Firing").locator("b");
  await shows(page.locator(".total").first(), "1,000 alerts, oldest first");
  assert.equal(await keys.count(), 25);
  assert.equal(((await (await page.waitForResponse(/api\/alerts/)).json()) as { firing: [] }).firing.length, 50);
  for (let presses = 0; presses < 3; presses++) await button(page, "Next").click();
  await shows(keys, /^unit-075\n[^]*unit-099$/);
  await page.getByLabel("Filter alerts").fill("WARM 1987");
  await shows(keys, "unit-987");
  await shows(page.locator(".total").first(), "1 of 1,000 match");
});

const hook = `http://127.0.0.1:${await freePort()}/hook`;

consoleScenario("sources, a sink that is down and the newest rejects are shown", { rules: FRIDGES, flags: ["--to", hook] }, async (open, service) => {
  await morning(service);
  await service.send('{"temp": 9', "cellar");
  const page = await open("#health");
  await shows(page.locator("header [role=status]"), "Needs attention");
  await shows(page.locator(".problem"), /^The sink http:\/\/127\.0\.0\.1.* is down: /);
  const rows = (name: string) => page.getByRole("group", { name }).locator("tbody tr");
  await shows(rows("Sources"), /^up\s+http:\S+\s+5\s+0$/);
  await shows(rows("Sinks"), /^down\s+http:\S+\s+all\s+0\s+1\s+0$/);
  await shows(rows("Newest rejects"), /\{"temp": 9\s+cellar\s/);
});

consoleScenario("it says when the service cannot be reached, and recovers", { rules: FRIDGES, expected: /net::ERR_/ }, async (open, service) => {
  await morning(service);
  const page = await open();
  await shows(entries(page, "Firing").locator("b"), "dairy");
  await service.kill();
  await shows(page.locator(".outage"), /^The service cannot be reached\. What you see is from 20/);
  assert.equal(await page.title(), "Not connected · Eddyline console");
  await button(page, "Acknowledge dairy in warm").click();
  await act(page, "Acknowledge", {});
  await shows(page.locator("dialog .problem"), "The service cannot be reached.");
  await page.keyboard.press("Escape");
  await service.start();
  await service.read(["09:10:00", "fish", 12]);
  await shows(entries(page, "Firing").locator("b"), "dairy\nfish");
  await shows(page.locator("header [role=status], .outage"), "Running");
});
