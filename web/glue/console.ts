// Starts the console's page, and makes its requests. `console/src/api.rs` declares the same names.

import { keepWork } from "./storage";

/** In the tab's own storage, so that it is in no address and goes when the tab is closed. */
const TOKEN_KEY = "eddyline-token";

/** Longer than the service waits for a busy run, so that its own reason is heard. */
const TIMEOUT_MS = 15_000;

type Fields = Record<string, unknown>;

const setToken = (token: string): void => sessionStorage.setItem(TOKEN_KEY, token);

/** A number that JavaScript would round, such as a 64-bit id, keeps its digits as text. */
function exact(_key: string, value: unknown, context?: { source?: string }): unknown {
  return Number.isInteger(value) && !Number.isSafeInteger(value) ? (context?.source ?? value) : value;
}

/** The user's own fields, which may hold anything, as names and texts. */
const cells = (fields: Fields) =>
  Object.entries(fields).map(([name, value]) => [name, value === null || typeof value === "string" ? value : JSON.stringify(value)]);

function withCells(path: string, answer: Fields): Fields {
  if (path === "rows") return { rows: (answer.rows as Fields[]).map(cells) };
  if (path !== "alerts") return answer;
  return { ...answer, firing: (answer.firing as Fields[]).map((alert) => ({ ...alert, values: cells(alert.values as Fields) })) };
}

/** Gives the status, and the answer or the reason for a refusal. It fails if the service cannot be reached. */
async function request(path: string, parameters: [string, string][], isPost: boolean): Promise<[number, unknown]> {
  const token = sessionStorage.getItem(TOKEN_KEY);
  const response = await fetch(isPost ? `api/${path}` : `api/${path}?${new URLSearchParams(parameters).toString()}`, {
    method: isPost ? "POST" : "GET",
    headers: { ...(token && { authorization: `Bearer ${token}` }), ...(isPost && { "content-type": "application/json" }) },
    body: isPost ? JSON.stringify(Object.fromEntries(parameters)) : null,
    signal: AbortSignal.timeout(TIMEOUT_MS),
  });
  const answer = JSON.parse(await response.text(), exact) as Fields;
  return [response.status, response.ok ? withCells(path, answer) : answer.error];
}

Object.assign(globalThis, { glue: { keepWork, request, setToken } });

const program = "./eddyline-console.js";
const { default: start } = (await import(program)) as { default: () => Promise<unknown> };
await start();
