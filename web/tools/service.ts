// A real `eddyline run --console` on loopback, which takes its events by HTTP.

import assert from "node:assert/strict";
import { spawn, type ChildProcess } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { freePort } from "./broker";
import { eventually } from "./eventually";
import { EDDYLINE } from "./program";
import { ROOT } from "./site";

export interface Setup {
  rules: string;
  flags?: string[];
  env?: Record<string, string>;
  program?: string;
}

/** A time of the day on which the tests' events lie. */
export const at = (time: string): string => `2026-03-02T${time}Z`;

/** Time passes only with the events, so that no test waits for a clock. */
export class Service {
  readonly folder = mkdtempSync(join(tmpdir(), "eddyline-"));
  log = "";
  private printed = "";
  private child?: ChildProcess;

  private constructor(
    private readonly setup: Setup,
    private readonly port: number,
    private readonly sourcePort: number,
  ) {}

  static async with(setup: Setup, body: (service: Service) => Promise<void>): Promise<void> {
    const service = new Service(setup, await freePort(), await freePort());
    writeFileSync(join(service.folder, "rules.ccl"), setup.rules);
    try {
      await service.start();
      await body(service);
    } finally {
      await service.kill();
      rmSync(service.folder, { recursive: true });
    }
  }

  get url(): string {
    return `http://127.0.0.1:${this.port}/`;
  }

  /** The rows that it has printed. */
  get rows(): Record<string, unknown>[] {
    return this.printed.split("\n").slice(0, -1).map((line) => JSON.parse(line) as Record<string, unknown>);
  }

  async start(): Promise<void> {
    const { flags = [], env, program = EDDYLINE } = this.setup;
    const words = ["run", "rules.ccl", `r=http://127.0.0.1:${this.sourcePort}/`, "--console", String(this.port)];
    const options = { cwd: this.folder, env: { ...process.env, EDDYLINE_SITE: resolve(ROOT, "dist"), ...env } };
    this.log = "";
    this.child = spawn(program, [...words, "--state", "state", "--clock", "events", ...flags], options);
    this.child.stdout?.on("data", (text: Buffer) => (this.printed += text.toString()));
    this.child.stderr?.on("data", (text: Buffer) => (this.log += text.toString()));
    await eventually(() => assert.match(this.log, /: listening/));
  }

  async kill(): Promise<void> {
    if (this.child?.kill("SIGKILL")) await once(this.child, "exit");
  }

  /** Sends one message, and returns once it is committed. Text goes as it is. */
  async send(message: object | string, topic = ""): Promise<void> {
    const body = typeof message === "string" ? message : JSON.stringify(message);
    const response = await fetch(`http://127.0.0.1:${this.sourcePort}/${topic}`, { method: "POST", body, headers: { connection: "close" } });
    assert.equal(response.status, 204, await response.text());
  }

  /** Each is a time, a unit and its temperature. */
  async read(...readings: [string, string, number][]): Promise<void> {
    for (const [time, unit, temp] of readings) await this.send({ time: at(time), unit, temp });
  }
}
