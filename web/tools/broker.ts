// A real Mosquitto on loopback, with one port for MQTT and one for MQTT over WebSocket.

import { execFileSync, spawn, type ChildProcess } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { createServer, type AddressInfo } from "node:net";
import { tmpdir, userInfo } from "node:os";
import { delimiter, join } from "node:path";
import { eventually } from "./eventually";

/** Debian keeps the server where only root looks. */
const env = { ...process.env, PATH: [process.env.PATH, "/usr/sbin"].join(delimiter) };

export const [USER, PASSWORD] = ["tester", "open-sesame"];

/** The settings that the manual gives its readers. */
const MANUAL = /```text\n(listener [^`]*)```/.exec(readFileSync("../docs/playground.md", "utf8"))![1]!;

export async function freePort(): Promise<number> {
  const server = createServer().listen(0, "127.0.0.1");
  await once(server, "listening");
  const { port } = server.address() as AddressInfo;
  await once(server.close(), "close");
  return port;
}

export class Broker {
  private readonly folder = mkdtempSync(join(tmpdir(), "eddyline-"));
  private server?: ChildProcess;
  private log = "";

  private constructor(
    readonly port: number,
    private readonly webPort: number,
  ) {}

  /** Runs `body` with a broker, whose WebSocket port wants a password if it is `locked`. */
  static async with({ locked = false }, body: (broker: Broker) => Promise<void>): Promise<void> {
    const broker = new Broker(await freePort(), await freePort());
    const passwords = join(broker.folder, "passwords");
    execFileSync("mosquitto_passwd", ["-b", "-c", passwords, USER, PASSWORD], { env });
    const settings = [
      `user ${userInfo().username}`,
      "log_type information\nlog_type notice\nlog_type error\nlog_type subscribe",
      MANUAL.replace("1883", String(broker.port)).replace("9001", String(broker.webPort)),
    ].join("\n");
    const guarded = `per_listener_settings true\n${settings}`
      .replace("allow_anonymous true", `password_file ${passwords}`)
      .replace(`listener ${broker.webPort} `, "allow_anonymous true\n$&");
    writeFileSync(join(broker.folder, "mosquitto.conf"), locked ? guarded : settings);
    try {
      await broker.start();
      await body(broker);
    } finally {
      await broker.stop();
      rmSync(broker.folder, { recursive: true });
    }
  }

  get url(): string {
    return `ws://127.0.0.1:${this.webPort}`;
  }

  async start(): Promise<void> {
    this.log = "";
    this.server = spawn("mosquitto", ["-c", join(this.folder, "mosquitto.conf")], { env, stdio: ["ignore", "ignore", "pipe"] });
    this.server.stderr?.on("data", (text: Buffer) => (this.log += text.toString()));
    await once(this.server, "spawn");
    await this.logged(/ running/, 1);
  }

  async stop(): Promise<void> {
    if (this.server?.kill()) await once(this.server, "exit");
  }

  /** Waits until the broker has logged something so many times since it started. A subscription is logged as its filter. */
  logged(pattern: RegExp, times: number): Promise<void> {
    return eventually(() => {
      if (this.log.split(pattern).length <= times) throw new Error(`Mosquitto has not logged ${pattern}:\n${this.log}`);
    });
  }

  publish(topic: string, payload: string, ...flags: string[]): void {
    const where = ["-h", "127.0.0.1", "-p", String(this.port), "-q", "1", "-t", topic];
    execFileSync("mosquitto_pub", [...where, ...(flags.includes("-l") ? [] : ["-s"]), ...flags], { env, input: payload });
  }
}
