// What matters is in view, beside what it is about.

import assert from "node:assert/strict";
import type { Locator } from "playwright-core";
import { button, eventually, lane, marks, scenario, setParameter, shows, STILL } from "../tools/scenario";

const LAPTOP = { width: 1024, height: 768 };
const PHONE = { width: 390, height: 844 };

/** From the top of the highest to the bottom of the lowest, in pixels from the top of the window. */
async function extent(where: Locator): Promise<[top: number, bottom: number]> {
  const boxes = await where.evaluateAll((all) => all.map((one) => one.getBoundingClientRect()).map(({ top, bottom }) => ({ top, bottom })));
  assert.ok(boxes.length > 0);
  return [Math.min(...boxes.map(({ top }) => top)), Math.max(...boxes.map(({ bottom }) => bottom))];
}

scenario("the slider, both lanes and the verdict are in view together", async (open) => {
  for (const viewport of [LAPTOP, PHONE]) {
    const page = await open("#mean", { ...STILL, viewport });
    await shows(page.locator(".verdict"), /Iterative has touched/);
    const [[top, bottom], [, bar]] = [await extent(page.locator("#slider-window, .runner, .verdict")), await extent(page.locator(".bar"))];
    const [barTop] = await extent(page.locator(".bar"));
    assert.ok(viewport === LAPTOP ? bottom <= viewport.height : bottom - top <= viewport.height - (bar - barTop), `${top} to ${bottom}`);
  }
});

scenario("a window that is filling says so, and its slider takes the race to where it is full", async (open) => {
  const page = await open("#mean", STILL);
  await page.getByLabel("Moment", { exact: true }).fill("1");
  await shows(page.locator(".iterative figcaption"), /^Filling: \d+ of 100 rows$/);
  await setParameter(page, "window", "500");
  await shows(page.locator(".iterative .headline b"), /^50[0-2]$/);
});

scenario("an answer opens under the lane that was clicked, and in view", async (open) => {
  for (const viewport of [LAPTOP, PHONE]) {
    const page = await open("#patterns/policies", { viewport });
    for (const stream of ["chronological", "unrestricted"]) {
      await marks(page, stream).last().click();
      await shows(page.locator(".reason").first(), new RegExp(`^${stream}`));
      await eventually(async () => {
        const [[, laneEnd], [top, bottom]] = [await extent(lane(page, stream)), await extent(page.locator(".picked"))];
        assert.ok(Math.abs(top - laneEnd) < 20 && bottom <= viewport.height, `${laneEnd}, then ${top} to ${bottom}`);
      });
    }
  }
});

scenario("the network's charts mark spikes and silences", async (open) => {
  const page = await open("#burst", STILL);
  await shows(page.locator(".key").first(), /threshold/);
  await button(page, "Spike sensor 0").click();
  await button(page, "Silence sensor 1").click();
  await eventually(async () => assert.equal(await page.locator(".key", { hasText: /spike.*silence/ }).count(), 4));
});

scenario("a gallery entry opens on the view that it describes, with its tables", async (open) => {
  const page = await open("", STILL);
  for (const [title, view] of [["Burst:", "Network"], ["MCU:", "Network"], ["Variance: noisy", "Network"], ["Mean of", "Race"], ["Database lookup", "Timeline"]] as const) {
    await button(page, "Gallery").click();
    await page.locator(".gallery").getByRole("button", { name: title }).click();
    await shows(page.locator("[aria-current]"), view);
  }
  await shows(page.locator(".lookup"), /Table unit\s+2 rows.*ice cream\s+-18/s);
});

scenario("the lab's verdict is in view, and its logarithmic axes have round ticks", async (open) => {
  const page = await open("#mean", { ...STILL, viewport: LAPTOP });
  await page.getByText("The source of events").click();
  await setParameter(page, "events", "2000");
  await button(page, "Lab").click();
  const labels: string[] = [];
  await page.exposeFunction("drawn", (text: string) => labels.push(text));
  await page.evaluate(() => {
    CanvasRenderingContext2D.prototype.fillText = (text) => (window as unknown as { drawn: (text: string) => void }).drawn(text);
  });
  await page.getByLabel("Values", { exact: true }).fill("3,37,411");
  await button(page, "Run sweep").click();
  await shows(page.locator(".outcome"), /at window = 3, .*at window = 411, /);
  assert.ok((await extent(page.locator(".outcome")))[1] <= LAPTOP.height);
  await eventually(() => assert.ok(["10", "100"].every((tick) => labels.includes(tick)), labels.join()));
  assert.deepEqual(labels.filter((label) => !/^(window|(0\.0*)?([12357]|1\.5|15)0*K?|)$/.test(label)), []);
});
