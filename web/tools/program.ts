// The command line, which the page is compared with.

import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { resolve } from "node:path";
import { ROOT } from "./site";

export const EDDYLINE = process.env.EDDYLINE ?? resolve(ROOT, process.env.CARGO_TARGET_DIR ?? "target", "release/eddyline");

/** Runs the command line, which must succeed, and gives its standard output. */
export function eddyline(...words: string[]): string {
  const { status, stdout, stderr, error } = spawnSync(EDDYLINE, words, { encoding: "utf8", maxBuffer: 1 << 28 });
  assert.equal(status, 0, error?.message ?? stderr);
  return stdout;
}

/** The digest of the rows that the command line gives for an experiment. */
export function digestOf(experiment: string): string {
  const { stderr } = spawnSync(EDDYLINE, ["simulate", experiment], { encoding: "utf8", maxBuffer: 1 << 28 });
  const digest = /digest ([0-9a-f]{16})/.exec(stderr)?.[1];
  assert.ok(digest, stderr);
  return digest;
}
