// Reactive's speed in the page's worker, beside the command line's on both of its runtimes.

import assert from "node:assert/strict";
import { readdirSync, readFileSync } from "node:fs";
import { basename, join } from "node:path";
import type { Page } from "playwright-core";
import { eddyline } from "./program";
import { ROOT } from "./site";

interface Cell {
  runtime: string;
  error: string | null;
  events_per_second: number;
  digest: string;
}

const cellsOf = (report: string): Cell[] => (JSON.parse(report) as { results: Cell[] }).results;

/** Runs in the page: has a new worker measure the first cell of a sweep, which is reactive's, as the lab does. */
async function measure([text, events]: readonly [string, number]): Promise<string> {
  const worker = new Worker("eddyline-worker_loader.js");
  const reply = () =>
    new Promise<[{ json: string }, string?] | null>((answered, failed) => {
      worker.onmessage = ({ data }) => answered(data as null);
      worker.onerror = ({ message }) => failed(new Error(message));
    });
  const ask = async (Sweep: unknown) => {
    worker.postMessage([{ Sweep }]);
    const [findings, refusal] = (await reply()) ?? [];
    if (!findings) throw new Error(refusal);
    return findings.json;
  };
  await reply();
  const open = { text, edits: [], files: [], idle: false, keep_run: false, live: false };
  await ask({ Plan: { open, parameter: "events", values: String(events) } });
  return ask("Measure").finally(() => worker.terminate());
}

/** A page that is still playing would take a core. */
async function stop(page: Page): Promise<void> {
  await page.locator(".runner").first().waitFor();
  await page.getByRole("button", { name: "Stop", exact: true }).click();
}

/** Prints reactive's cell for each experiment, as a line of JSON. The files are JSON too, and set their `events`. */
export async function cells(page: Page, files: string[]): Promise<void> {
  await stop(page);
  for (const text of files.map((file) => readFileSync(file, "utf8"))) {
    const { events } = (JSON.parse(text) as { parameters: { events: number } }).parameters;
    const [cell] = cellsOf(await page.evaluate(measure, [text, events] as const));
    assert.ok(cell && !cell.error, `${text}: ${cell?.error}`);
    console.log(JSON.stringify(cell));
  }
}

/** Prints a table of `examples/bench`, once the three runtimes have given the same rows. */
export async function speed(page: Page, events: number): Promise<void> {
  await stop(page);
  console.log("| Workload | Native, ns an event | wasmtime ÷ native | Chromium ÷ native |\n|---|---|---|---|");
  const folder = join(ROOT, "examples/bench");
  for (const file of readdirSync(folder).sort().map((name) => join(folder, name))) {
    const flags = ["--set", `events=${events}`, "--runtime", "native,wasi", "--strategy", "reactive", "--runs", "3", "--json", "-"];
    const reports = [eddyline("bench", file, ...flags), await page.evaluate(measure, [readFileSync(file, "utf8"), events] as const)];
    const cells = reports.flatMap(cellsOf);
    const [native = NaN, ...others] = ["native", "wasi", "browser"].map((runtime) => {
      const cell = cells.find((cell) => cell.runtime === runtime);
      assert.ok(cell && !cell.error, `${file} on ${runtime}: ${cell?.error}`);
      assert.equal(cell.digest, cells[0]?.digest, `${file} gives other rows on ${runtime}`);
      return 1e9 / cell.events_per_second;
    });
    console.log(`| ${basename(file, ".toml")} | ${native.toFixed(1)} | ${others.map((ns) => `${(ns / native).toFixed(2)}×`).join(" | ")} |`);
  }
}
