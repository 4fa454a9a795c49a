// What a receiver makes of rows and their corrections.

import assert from "node:assert/strict";

export type Row = Record<string, unknown>;

export const parsed = (lines: string): Row[] => lines.split("\n").filter(Boolean).map((line) => JSON.parse(line) as Row);

/** The lines without the part of each id that differs from one start of a run to the next. */
export const numbered = (lines: string): string => lines.replaceAll(/"[0-9a-f]{16}-(\d+)"/g, "$1");

/** The rows that stand once all corrections are applied, as sorted lines without their marks. */
export function corrected(lines: string): string[] {
  const standing = new Map<number, string>();
  parsed(numbered(lines)).forEach((row, index) => {
    if (row._replaces) assert.ok(standing.delete(row._replaces as number), `row ${index + 1} corrects one that does not stand`);
    const fields = Object.entries(row).filter(([name]) => !["_id", "_late", "_replaces"].includes(name));
    if (!row._withdrawn) standing.set(index + 1, JSON.stringify(Object.fromEntries(fields)));
  });
  return [...standing.values()].sort();
}
