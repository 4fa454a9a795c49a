import assert from "node:assert/strict";
import { test } from "node:test";
import { launch } from "../tools/browser";

test("the page loads from a sub-path without a fault", async () => {
  const playground = await launch();
  const { page, faults } = await playground.visit();
  assert.equal(await page.title(), "Eddyline playground");
  await playground.close();
  assert.deepEqual(faults, []);
});
