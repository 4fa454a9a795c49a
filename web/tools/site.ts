// Serves the built site on loopback, as a static host would.

import { readFileSync } from "node:fs";
import { createServer, type Server } from "node:http";
import type { AddressInfo } from "node:net";
import { resolve } from "node:path";
import { gzipSync } from "node:zlib";
import sirv from "sirv";

/** The repository. npm runs its scripts in `web/`. */
export const ROOT = resolve("..");

/** Serves `dist/` under `folder`, which starts and ends with a slash. Port 0 takes any free port. */
export async function serveSite(port: number, folder: string): Promise<{ url: string; server: Server }> {
  const files = sirv(resolve(ROOT, "dist"), { dev: true });
  const server = createServer((request, response) => {
    if (!request.url?.startsWith(folder)) return void response.writeHead(404).end();
    request.url = request.url.slice(folder.length - 1);
    files(request, response);
  });
  await new Promise<void>((listening, failed) => server.once("error", failed).listen(port, "127.0.0.1", listening));
  return { url: `http://127.0.0.1:${(server.address() as AddressInfo).port}${folder}`, server };
}

/** Files of the built site, each with its size gzipped. */
export function gzippedSizes(names: string[]): [name: string, bytes: number][] {
  return names.map((name) => [name, gzipSync(readFileSync(resolve(ROOT, "dist", name)), { level: 9 }).length]);
}
