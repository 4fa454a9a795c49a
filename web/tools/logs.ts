// Data for the tests.

import { createHash } from "node:crypto";

/** A log of 30,000 events, which is too large for a link. Each `variant` has other values. */
export function largeLog(variant = ""): string {
  const noise = (n: number) => createHash("md5").update(`${variant}${n}`).digest().readUInt32LE() / 1e6;
  return `time,value\n${Array.from({ length: 30_000 }, (_, n) => `${1_780_000_000 + n * 7},${noise(n)}\n`).join("")}`;
}
