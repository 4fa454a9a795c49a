// Measures the built page: `npm run --prefix web bench -- size | file [ROWS] | play [MINUTES] | speed [EVENTS] | cells FILE...`.

import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import type { Page } from "playwright-core";
import { fetchedBy, launch } from "./browser";
import { gzippedSizes } from "./site";
import { cells, speed } from "./speed";

/** An event of Chromium's trace, with its wall time and its thread's CPU time in microseconds. */
interface Traced {
  name: string;
  pid: number;
  tid: number;
  dur?: number;
  tdur?: number;
  args?: { name?: string };
}

/** The longest task of the page's main thread during some work, in milliseconds: by the clock, and in CPU time. */
async function longestTask(page: Page, work: () => Promise<void>): Promise<[wall: number, cpu: number]> {
  const browser = page.context().browser();
  await browser?.startTracing(page, { categories: ["disabled-by-default-devtools.timeline"] });
  await work();
  const { traceEvents } = JSON.parse(String(await browser?.stopTracing())) as { traceEvents: Traced[] };
  const mains = traceEvents.filter(({ name, args }) => name === "thread_name" && args?.name === "CrRendererMain");
  const tasks = traceEvents.filter((task) => task.name === "RunTask" && mains.some(({ pid, tid }) => pid === task.pid && tid === task.tid));
  if (tasks.length === 0) throw new Error("the trace has no task of the main thread");
  const longest = (time: "dur" | "tdur") => Math.round(tasks.reduce((most, task) => Math.max(most, task[time] ?? 0), 0) / 1000);
  return [longest("dur"), longest("tdur")];
}

/** Reports what is fetched before the user acts. */
async function size(page: Page): Promise<void> {
  await page.locator(".throughput", { hasText: "/s" }).first().waitFor();
  const files = gzippedSizes(await fetchedBy(page));
  for (const [name, bytes] of files) console.log(String(bytes).padStart(9), name);
  console.log(String(files.reduce((sum, [, bytes]) => sum + bytes, 0)).padStart(9), "bytes gzipped in all");
}

/** Loads, runs and scrubs a large log, and reports the main thread's longest task in each phase. */
async function file(page: Page, rows: number): Promise<void> {
  const folder = mkdtempSync(join(tmpdir(), "eddyline-"));
  const line = (n: number) => {
    const value = 20 + 5 * Math.sin(n / 9000) + ((n * 7919) % 1000) / 500;
    return `${new Date(1_780_000_000_000 + n * 1000).toISOString()},s${n % 4},${value.toFixed(2)}\n`;
  };
  writeFileSync(join(folder, "log.csv"), `time,sensor,temp\n${Array.from({ length: rows }, (_, n) => line(n)).join("")}`);
  const click = (name: string) => page.getByRole("button", { name, exact: true }).click();
  const scrub = async () => {
    for (let position = 0; position <= 1000; position += 25) await page.getByLabel("Moment", { exact: true }).fill(String(position));
  };
  await click("Pause");
  await click("Data");
  await page.locator(".uplot").waitFor();
  const phase = async (name: string, work: () => Promise<void>) => {
    let seconds = 0;
    const [wall, cpu] = await longestTask(page, async () => {
      const began = performance.now();
      await work();
      seconds = (performance.now() - began) / 1000;
      await page.waitForTimeout(300);
    });
    console.log(`${name}: ${seconds.toFixed(1)} s, longest task ${wall} ms, or ${cpu} ms in CPU time`);
  };
  await phase(`load and run ${rows} rows`, async () => {
    await page.getByLabel("Choose a file").setInputFiles(join(folder, "log.csv"));
    await page.getByText(`${rows} events`).waitFor();
    await page.locator(".working:not(.on)").waitFor({ state: "attached" });
    await page.locator(".key", { hasText: "unusual" }).waitFor();
  });
  await phase("scrub the plot", scrub);
  await phase("scrub and zoom the timeline", async () => {
    await click("Timeline");
    await scrub();
    for (let step = 0; step < 9; step++) await click("Zoom in");
    await page.locator(".marble").first().waitFor();
  });
  rmSync(folder, { recursive: true });
}

/** Plays the race and the network in turn, and reports the memory of the page and its workers after collection. */
async function play(page: Page, minutes: number): Promise<void> {
  const tools = await page.context().newCDPSession(page);
  for (let half = 0; half <= 2 * minutes; half++) {
    await page.getByRole("button", { name: half % 2 === 0 ? "Race" : "Network", exact: true }).click();
    await page.waitForTimeout(half === 0 ? 5_000 : 30_000);
    if (half % 2 === 1) continue;
    await tools.send("HeapProfiler.collectGarbage");
    const { usedSize } = await tools.send("Runtime.getHeapUsage");
    const { nodes, jsEventListeners } = await tools.send("Memory.getDOMCounters");
    const wasm = await page.evaluate("wasmBindings.default().then((exports) => exports.memory.buffer.byteLength)");
    const engine = await page.workers()[0]?.evaluate("wasm_bindgen().then((exports) => exports.memory.buffer.byteLength)");
    const [heap, own, worker] = [usedSize, wasm, engine].map((bytes) => (Number(bytes) / 1e6).toFixed(1));
    console.log(`minute ${half / 2}: heap ${heap} MB, page's wasm ${own} MB, worker's ${worker} MB, ${nodes} nodes, ${jsEventListeners} listeners`);
  }
}

const [what = "", amount] = process.argv.slice(2);
const measures: Record<string, (page: Page) => Promise<void>> = {
  size,
  file: (page) => file(page, Number(amount ?? 1e6)),
  play: (page) => play(page, Number(amount ?? 10)),
  cells: (page) => cells(page, process.argv.slice(3)),
  speed: (page) => speed(page, Number(amount ?? 1e6)),
};
const measure = measures[what];
if (measure) {
  const playground = await launch();
  const { page, faults } = await playground.visit();
  await measure(page).finally(() => playground.close());
  if (faults.length > 0) throw new Error(faults.join("\n"));
} else {
  console.error("usage: npm run --prefix web bench -- size | file [ROWS] | play [MINUTES] | speed [EVENTS] | cells FILE...");
  process.exitCode = 2;
}
