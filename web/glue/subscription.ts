// A subscription to an MQTT broker over WebSocket. It holds messages until the worker takes them, and keeps the
// recording that the worker makes of them, outside the page's WebAssembly memory.

import type { IClientOptions, MqttClient } from "mqtt";
import { keepFile } from "./storage";

/** Part of the type in `messages/src/live.rs`. */
interface Broker {
  url: string;
  topics: [stream: string, filter: string][];
}

/** `Down` is tried again; `Failed` is final. */
type State = "Up" | "Down" | "Failed";
type Head = [stream: string, topic: string, arrived_us: number, retained: boolean, bytes: number];
/** The messages up to a moment, and whether every stream is subscribed from then on. The steady clock starts at 0. */
type Period = [heads: Head[], wall_us: number, steady_us: number, up: boolean];

const RETRY_MS = 2000;
/** A connection that dies without a word is noticed in one and a half times this. Until then it counts as silence. */
const KEEPALIVE_SECONDS = 10;
/** Of messages that the worker has not taken yet. */
const MOST_WAITING_BYTES = 64e6;
/** The recording is saved whole, so the pause between saves grows with it. */
const SAVED_BYTES_PER_MS = 5000;
/** What a message costs beside its payload. */
const HEAD_BYTES = 100;

/**
 * The versions to try. Under 3.1.1 a broker chooses how many messages await acknowledgement, and Mosquitto's 20 overflow its
 * queue in a burst. Under 5 the client does, and this stays well short of the 65,535 packet ids.
 */
const VERSIONS: IClientOptions[] = [{ protocolVersion: 5, properties: { receiveMaximum: 30_000 } }, { protocolVersion: 4 }];

/** Only a broker's refusal has a number. Any other error is followed by `close`. */
const isRefusal = (error: Error | null): boolean => !!error && "code" in error && typeof error.code === "number";

function parse(address: string): URL {
  let url;
  try {
    url = new URL(address.includes("://") ? address.trim() : `ws://${address.trim()}`);
  } catch {
    throw new Error("That is not an address. One looks like ws://localhost:9001.");
  }
  if (url.protocol !== "ws:" && url.protocol !== "wss:") {
    throw new Error("A browser reaches a broker only over WebSocket. Give its ws:// or wss:// address.");
  }
  if (url.protocol === "ws:" && location.protocol === "https:" && !["localhost", "127.0.0.1", "[::1]"].includes(url.hostname)) {
    throw new Error("This page came over HTTPS, so the browser allows only a wss:// address.");
  }
  return url;
}

function checkFilter(filter: string): void {
  const levels = filter.split("/");
  const misplaced = (level: string, index: number) => /[#+]/.test(level) && level !== "+" && (level !== "#" || index < levels.length - 1);
  if (levels.some(misplaced)) throw new Error(`In “${filter}”, + must be a whole level, and # the whole of the last.`);
}

/** The broker as a link may hold it: no user, password or query. Throws what is wrong with it, in words for the user. */
export function publicBroker(broker: Broker): Broker {
  const { protocol, host, pathname } = parse(broker.url);
  const given = broker.topics.filter(([, filter]) => filter !== "");
  if (given.length === 0) throw new Error("Give a topic, such as sensors/+.");
  given.forEach(([, filter]) => checkFilter(filter));
  return { ...broker, url: `${protocol}//${host}${pathname === "/" ? "" : pathname}`, topics: given };
}

export class Subscription {
  private clients: MqttClient[] = [];
  private closed = false;
  private readonly started = performance.now();
  private up = false;
  private periods: Period[] = [];
  private heads: Head[] = [];
  private payloads: BlobPart[] = [];
  private waitingBytes = 0;
  private readonly lines: string[] = [];
  private recordedBytes = 0;
  private saving?: ReturnType<typeof setTimeout>;

  constructor(
    broker: Broker,
    username: string,
    password: string,
    private readonly fingerprint: string,
    private readonly changed: (state: State, why: string) => void,
  ) {
    this.connect(broker, username, password).catch((error: Error) => this.fail(`Could not subscribe: ${error.message}`));
  }

  /** The messages since the last call: a line of JSON with their periods, and then their payloads. */
  take(): File {
    this.endPeriod();
    const file = new File([`${JSON.stringify(this.periods)}\n`, ...this.payloads], "messages");
    [this.periods, this.payloads, this.waitingBytes] = [[], [], 0];
    return file;
  }

  keep(lines: string): void {
    this.lines.push(lines);
    this.recordedBytes += lines.length;
    this.saving ??= setTimeout(() => {
      this.saving = undefined;
      // A storage that fails is reported when the experiment is saved, and is no reason to stop listening.
      keepFile(this.fingerprint, this.recording("recording")).catch(() => undefined);
    }, this.recordedBytes / SAVED_BYTES_PER_MS);
  }

  recording(name: string): File {
    return new File(this.lines, name);
  }

  close(): void {
    this.closed = true;
    this.clients.forEach((client) => client.end(true));
  }

  private endPeriod(): void {
    this.periods.push([this.heads, Date.now() * 1000, Math.floor(performance.now() - this.started) * 1000, this.up]);
    this.heads = [];
  }

  /** The worker must know just when listening stops and starts, since the time between is not silence. */
  private become(state: "Up" | "Down"): void {
    this.up = state === "Up";
    this.endPeriod();
    this.changed(state, "");
  }

  private fail(why: string): void {
    if (this.closed) return;
    this.close();
    this.changed("Failed", why);
  }

  /** Each stream has a connection of its own, as on the command line, so a message that two filters match goes to both. */
  private async connect(broker: Broker, username: string, password: string): Promise<void> {
    const { mqtt } = (await import(new URL("mqtt.js", document.baseURI).href)) as typeof import("./mqtt");
    const [url, { topics }] = [parse(broker.url), publicBroker(broker)];
    const options = {
      username: username || decodeURIComponent(url.username) || undefined,
      password: password || decodeURIComponent(url.password) || undefined,
      reconnectPeriod: RETRY_MS,
      connectTimeout: 5 * RETRY_MS,
      keepalive: KEEPALIVE_SECONDS,
      resubscribe: false,
    };
    url.username = url.password = "";
    if (this.closed) return;
    const subscribed = new Set<string>();
    const open = (stream: string, filter: string, [version, ...older]: IClientOptions[]): void => {
      const client = mqtt.connect(url.href, { ...options, ...version });
      this.clients.push(client);
      // A broker may refuse a version that it does not know, or just hang up.
      let stage: "trying" | "replaced" | "settled" = older.length > 0 ? "trying" : "settled";
      const orOlder = (report: () => void): void => {
        if (stage === "settled") return report();
        if (stage === "replaced" || this.closed) return;
        stage = "replaced";
        client.end(true);
        open(stream, filter, older);
      };
      client.on("connect", () => {
        stage = "settled";
        client.subscribe(filter, { qos: 1 }, (error) => {
          if (isRefusal(error)) this.fail(`The broker refused the topic “${filter}”.`);
          else if (!error && !this.closed && subscribed.add(stream).size === topics.length) this.become("Up");
        });
      });
      client.on("close", () =>
        orOlder(() => {
          subscribed.delete(stream);
          if (!this.closed) this.become("Down");
        }),
      );
      client.on("error", (error) => orOlder(() => isRefusal(error) && this.fail(`${error.message}.`)));
      client.on("message", (topic, payload, { retain }) => this.hold([stream, topic, Date.now() * 1000, retain, payload.length], payload));
    };
    topics.forEach(([stream, filter]) => open(stream, filter, VERSIONS));
  }

  private hold(head: Head, payload: Uint8Array): void {
    this.heads.push(head);
    this.payloads.push(new Uint8Array(payload));
    this.waitingBytes += payload.length + HEAD_BYTES;
    if (this.waitingBytes > MOST_WAITING_BYTES) this.fail("Messages came faster than these rules could take them.");
  }
}
