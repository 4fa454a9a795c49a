// Events that arrive late or with wrong times, and the corrections that they cause.

import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";
import type { Locator, Page } from "playwright-core";
import { Broker } from "../tools/broker";
import { expectSockets } from "../tools/browser";
import { corrected, numbered, parsed } from "../tools/corrections";
import {
  button, chooseFile, copied, download, eddyline, eventually, fragmentOf, linkTo, marks, type Open, scenario, seriousFindings, shows, STILL,
  subscribe, write,
} from "../tools/scenario";

const deliveries = (page: Page, stream: string): Locator => page.locator(`[data-deliveries="${stream}"] .marble`);
const rows = (page: Page): Promise<string> => download(page, "Download JSON Lines");

/** A page that listens to `sensors/+` with these rules. */
async function listening(open: Open, broker: Broker, rules: string): Promise<Page> {
  const page = await open(linkTo({ source: "inline", rules, inputs: [{ text: "_time,topic,value\n0,a,1\n" }] }), STILL);
  expectSockets(page, broker.url);
  await subscribe(page, broker.url, { "Topic for reading": "sensors/+" });
  await shows(page.locator(".live"), /Live from/);
  await shows(page.locator(".view"), /Waiting for the first message/);
  return page;
}

const iso = (ms: number): string => new Date(ms).toISOString();
const send = (broker: Broker, sensor: string, ms: number, value = 1): void => broker.publish(`sensors/${sensor}`, JSON.stringify({ time: iso(ms), value }));

/** Checks that the page's recording gives the page's rows under `eddyline run`, and gives those. */
async function replayed(page: Page): Promise<string> {
  await button(page, "Unsubscribe").click();
  await shows(page.locator(".reading"), /The recording/);
  const [recording, sent] = [await download(page, "Download recording"), await rows(page)];
  assert.match(recording, /^\{"_recording":2,/);
  assert.equal(numbered(eddyline("run", write("page.jsonl", recording))), numbered(sent));
  return sent;
}

const silence = (seconds: number): string => `INSERT INTO seen SELECT topic, value FROM reading;
  INSERT INTO silent SELECT topic FROM reading KEEP ${seconds} SECONDS GROUP BY topic ALERT WHEN count(*) = 0;`;

scenario("a late message keeps its time and corrects the rows, and the other views follow the sorted events", (open) =>
  Broker.with({}, async (broker) => {
    const page = await listening(open, broker, "INSERT INTO total SELECT sum(value) AS sum FROM reading KEEP ALL;");
    const start = Date.now() - 60_000;
    send(broker, "a", start, 1);
    send(broker, "a", start + 20_000, 100);
    await shows(page.locator(".total"), /^2 rows/);
    send(broker, "a", start + 10_000, 10);
    await shows(page.locator(".listed tbody"), /^changed was sum 101\s.*\s111\s.*late missed at its time.*\s11\s.*changed later.*\s101\s/s);
    await shows(page.locator(".tally"), "3 messages, 1 late");
    assert.deepEqual(await seriousFindings(page), []);

    await page.locator(".listed").getByRole("button", { name: /^Why/ }).first().click();
    await shows(marks(page, "total"), "1\n11 · late\n111 · changed");
    await shows(page.locator(".picked"), /Why total has this row.*"sum":111/s);
    await button(page, "Race").click();
    await shows(page.locator(".verdict b"), "✓ Identical rows");
    await button(page, "Data").click();

    const sent = await replayed(page);
    const times = parsed(sent).map((row) => Date.parse(row._time as string) - start);
    assert.deepEqual(times, [0, 20_000, 10_000, 20_000]);
    assert.deepEqual(corrected(sent), corrected(eddyline("simulate", await copied(page, "Copy link"))));
  }),
);

scenario("a clock that is ahead fires no other sender's alert, and one that is slow fires none at all", (open) =>
  Broker.with({}, async (broker) => {
    const page = await listening(open, broker, silence(40));
    const offsets = { exact: 0, ahead: 45_000, slow: -50_000 };
    for (let round = 1; round <= 3; round++) {
      for (const [sensor, offset] of Object.entries(offsets)) send(broker, sensor, Date.now() + offset);
      await shows(page.locator(".total"), new RegExp(`^${3 * round} rows`));
    }
    await button(page, "Timeline").click();
    await shows(marks(page, "silent"), /^(▲ firing · not sent\n?){2}$/);
    assert.equal(await page.locator(".firing").count(), 0);
    await button(page, "Data").click();
    assert.doesNotMatch(await replayed(page), /silent|_replaces/);
  }),
);

scenario("a broken connection is not silence, and silence after it is", (open) =>
  Broker.with({}, async (broker) => {
    const page = await listening(open, broker, silence(8));
    const before = Date.now();
    send(broker, "cellar", before);
    await shows(page.locator(".total"), /^1 row/);
    await broker.stop();
    await shows(page.locator(".live"), /Reconnecting/);
    await sleep(before + 10_000 - Date.now());
    await shows(page.locator(".total"), /^1 row/);
    await broker.start();
    await shows(page.locator(".live"), /Live from/);
    const after = Date.now();
    send(broker, "cellar", after);
    await shows(page.locator(".listed tbody"), /firing/);
    const alerts = parsed(await replayed(page)).filter((row) => row._stream === "silent");
    assert.deepEqual(alerts.map((row) => Date.parse(row._time as string)), [after + 8000]);
  }),
);

scenario("a time that cannot be true is replaced with a warning, and one that is older than the history is rejected", (open) =>
  Broker.with({}, async (broker) => {
    const page = await listening(open, broker, silence(600));
    const start = Date.now();
    send(broker, "booted", 5000, 1);
    await shows(page.locator(".live"), /1 stamped on arrival.*Warning: .*sensors\/booted.*before 2001.*NTP/s);
    send(broker, "east", start + 3_600_000, 2);
    send(broker, "stale", start - 3 * 86_400_000, 3);
    await shows(page.locator(".live"), /3 messages, 2 stamped on arrival, 1 rejected.*Last rejected: sensors\/stale: .*older than the history/s);
    assert.doesNotMatch(await page.locator(".live").innerText(), /--/);
    const sent = parsed(await replayed(page));
    assert.deepEqual(sent.map((row) => row.value), [1, 2]);
    assert.ok(sent.map((row) => Date.parse(row._time as string)).every((ms) => ms >= start && ms <= Date.now()));
    await shows(page.locator(".summary"), /^2 events/);
  }),
);

scenario("a dropped recording shows its late, changed and withdrawn rows", async (open) => {
  const rules = `INSERT INTO mean SELECT avg(temp) AS mean FROM reading KEEP EVERY 10 SECONDS;
    INSERT INTO warm SELECT temp FROM reading WHERE temp > 8;
    INSERT INTO silent SELECT topic FROM reading KEEP 7 SECONDS GROUP BY topic ALERT WHEN count(*) = 0;`;
  const at = (second: number) => iso(Date.UTC(2026, 2, 2, 9, 0, second));
  const reading = (second: number, temp: number) => ({ _stream: "reading", _time: at(second), topic: "cellar", temp });
  const tick = (second: number, since: number) => ({ _tick: at(second), elapsed_us: (second - since) * 1e6 });
  const first = [{ _recording: 2, rules }, { _history_us: 86_400e6, bytes: 1e8 }];
  const lines = [...first, reading(1, 4), tick(1, 1), tick(11, 1), reading(6, 10), reading(12, 4), tick(12, 11), { _settle: true }];
  const recording = lines.map((line) => `${JSON.stringify(line)}\n`).join("");
  const page = await open("", STILL);
  await button(page, "Data").click();
  await chooseFile(page, "Choose a file", "late.jsonl", recording);
  await shows(page.locator(".listed tbody"), /withdrawn was firing, topic cellar/);
  assert.equal(numbered(await rows(page)), numbered(eddyline("run", write("late.jsonl", recording))));
  await page.getByLabel("Filter rows").fill("withdrawn");
  await shows(page.locator(".total"), /^1 row/);
  await button(page, "Timeline").click();
  await shows(deliveries(page, "warm"), "late");
  await shows(deliveries(page, "silent"), "withdrawn");
  await shows(page.locator(".listed tbody"), /changed was mean 4/);
});

scenario("an arrival is moved by pointer and by keyboard, and the corrected rows stay those of the sorted events", async (open) => {
  const page = await open("#sensors/late-reading", STILL);
  const sorted = corrected(eddyline("simulate", await copied(page, "Copy link")));
  const check = async (shown: Page, counts: string): Promise<void> => {
    await shows(shown.locator(".corrections .name .muted"), counts);
    assert.deepEqual(corrected(await rows(shown)), sorted);
    assert.deepEqual(corrected(eddyline("simulate", await copied(shown, "Copy link"))), sorted);
  };
  const arrival = (shown: Page, temp: number) => shown.getByRole("slider", { name: `Arrival of ${temp} at` });
  const isDelayed = (slider: Locator, words: string) => eventually(async () => assert.equal(await slider.getAttribute("aria-valuetext"), words));
  await check(page, "1 sent\n1 sent\n2 sent");
  await shows(marks(page, "average"), /^6 · changed\n5\n/);
  await shows(deliveries(page, "silent"), "withdrawn\nwithdrawn");
  await page.getByRole("group", { name: "The corrections of average" }).press("Home");
  await shows(page.locator(".caption"), /The row of .*09:00:30.* was changed at .*09:00:45.*: was .*mean 4.5; is .*mean 6\./);
  assert.deepEqual(await seriousFindings(page), []);

  await arrival(page, 9).press("Home");
  await isDelayed(arrival(page, 9), "on time");
  await check(page, "0 sent\n0 sent\n0 sent");
  for (let step = 0; step < 2; step++) await arrival(page, 9).press("ArrowRight");
  await isDelayed(arrival(page, 9), "20 s late");
  await check(page, "1 sent\n1 sent\n2 sent");
  await arrival(page, 9).press("Home");
  await check(page, "0 sent\n0 sent\n0 sent");

  await arrival(page, 6).hover();
  const [from, to] = [(await arrival(page, 6).boundingBox())!, (await arrival(page, 3).boundingBox())!];
  await page.mouse.down();
  await page.mouse.move(to.x + to.width / 2, from.y + from.height / 2, { steps: 4 });
  await page.mouse.up();
  await isDelayed(arrival(page, 6), "30 s late");
  await shows(deliveries(page, "silent"), "withdrawn\nwithdrawn");
  await arrival(page, 6).press("End");
  await arrival(page, 6).press("ArrowRight");
  await isDelayed(arrival(page, 6), "70 s late");
  await check(page, "0 sent\n1 sent\n2 sent");

  const opened = await open(fragmentOf(await copied(page, "Copy link")), STILL);
  await isDelayed(arrival(opened, 6), "70 s late");
  assert.equal(await rows(opened), await rows(page));
});
