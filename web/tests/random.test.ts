// Whatever the user does, the page shows the rows that its own link gives on the command line.
// EDDYLINE_SEED and EDDYLINE_CASES choose other steps, and more of them.

import assert from "node:assert/strict";
import { createHash } from "node:crypto";
import type { Page } from "playwright-core";
import { button, copied, digestOf, drop, eventually, fragmentOf, linkTo, scenario, setParameter, STILL, typeRules } from "../tools/scenario";

const SEED = process.env.EDDYLINE_SEED ?? "1";
const STEPS = Number(process.env.EDDYLINE_CASES ?? 30);

let draws = 0;
const below = (bound: number): number => createHash("sha256").update(`${SEED} ${draws++}`).digest().readUInt32LE() % bound;

const rules = () =>
  `CREATE PARAMETER most = ${below(9)} RANGE 0 TO 20;\nINSERT INTO high SELECT hour(_time) AS hour, sum(level) AS total\n` +
  `FROM log KEEP ${1 + below(4)} ROWS HAVING sum(level) > $most;`;
const log = () => `time,level\n${Array.from({ length: 8 }, (_, n) => `2026-03-02 1${n}:00,${below(10)}\n`).join("")}`;

async function onTimeline(page: Page, press: string): Promise<void> {
  await button(page, "Timeline").click();
  await page.locator(".lane:not(.output) .marble, .lane .name:has-text('0 events')").first().waitFor();
  const events = page.locator(".marble.movable");
  const count = await events.count();
  if (count < 3) return;
  await events.nth(below(count)).dispatchEvent("click");
  await button(page, press).click();
}

const ACTIONS: Record<string, (page: Page) => Promise<unknown>> = {
  type: (page) => typeRules(page, rules()),
  slide: (page) => setParameter(page, "most", String(below(20))),
  move: (page) => onTimeline(page, below(2) ? "Later" : "Earlier"),
  delete: (page) => onTimeline(page, "Delete"),
  load: (page) => drop(page, below(2) ? { "log.csv": log() } : { "other.toml": experiment() }),
  async zoom(page) {
    await button(page, "Timeline").click();
    await button(page, "Zoom in").click();
  },
  async stop(page) {
    await setParameter(page, "most", String(below(20)));
    await button(page, "Stop").click();
  },
  reload: (page) => page.reload(),
  async back(page) {
    // Going back from the first entry would leave the page.
    const earlier = await page.evaluate<number>("navigation.currentEntry.index");
    for (let presses = Math.min(earlier, 1 + below(3)); presses > 0; presses--) await page.goBack();
  },
};

function experiment(): string {
  return `rules = '''\n${rules()}'''\n[[inputs]]\ntext = '''\n${log()}'''\n`;
}

/** Looks at the end of the race. A run that was stopped part of the way is run again. */
async function checkDigest(page: Page): Promise<void> {
  await page.locator(".starting[hidden]").waitFor({ state: "attached" });
  await eventually(async () => {
    if (await page.getByText("Stopped before the end").isVisible()) await button(page, "Play").click();
    await button(page, "Race").click();
    await page.getByLabel("Moment", { exact: true }).fill("1000");
    const link = await copied(page, "Copy link");
    assert.equal(fragmentOf(page.url()), fragmentOf(link));
    const digest = digestOf(link);
    assert.deepEqual(await page.locator(".digest").allInnerTexts(), [digest, digest]);
  });
}

scenario(`after each of ${STEPS} random steps of seed ${SEED}, the digest is that of the page's link`, async (open) => {
  const page = await open(linkTo({ source: "inline", rules: rules(), inputs: [{ text: log() }] }), STILL);
  const [actions, done] = [Object.entries(ACTIONS), [] as string[]];
  for (let step = 0; step < STEPS; step++) {
    // Every kind of step comes at least once.
    const [name, act] = actions[step < actions.length ? step : below(actions.length)] ?? assert.fail();
    done.push(name);
    try {
      await act(page);
      await checkDigest(page);
    } catch (cause) {
      throw new Error(`after ${done.join(", ")}`, { cause });
    }
  }
});
