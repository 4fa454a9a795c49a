// The user's work in the browser's storage: recent experiments, and the files that are too large for their links.

import { clear, createStore, delMany, get, getMany, keys, set, setMany, type UseStore } from "idb-keyval";

/** `state/kept.rs` has the same type. Later releases must go on reading it. */
interface Work {
  id: string;
  title: string;
  /** The experiment as JSON, without the data of `fingerprints`. */
  text: string;
  fingerprints: string[];
  saved_ms: number;
}

const MOST_KEPT = 30;
const [WORK, FILE] = ["work:", "file:"];

let opened: UseStore | undefined;
let last: Promise<unknown> = Promise.resolve();

/** Runs one job after another, so that a list never overtakes the save before it. */
function inTurn<T>(job: (store: UseStore) => Promise<T>): Promise<T> {
  const result = last.then(() => job((opened ??= createStore("eddyline", "work"))));
  last = result.catch(() => undefined);
  return result;
}

const keysUnder = async (prefix: string, store: UseStore) => (await keys<string>(store)).filter((key) => key.startsWith(prefix));

async function newestFirst(store: UseStore): Promise<Work[]> {
  const all = await getMany<Work | undefined>(await keysUnder(WORK, store), store);
  return all.filter((work) => work !== undefined).sort((a, b) => b.saved_ms - a.saved_ms);
}

/** A browser may store a file from the disk as a mere reference, which breaks when that file is changed or deleted. */
const copyOf = async (file: File): Promise<File> => new File([await new Response(file.stream()).blob()], file.name);

/** Saves an experiment in place of an earlier version, and then drops the oldest, and every file that none needs. */
export function keepWork(work: Work, replaces: string | undefined, files: (File | undefined)[]): Promise<void> {
  return inTurn(async (store) => {
    const entries: [string, Work | File][] = [[WORK + work.id, work]];
    for (const [index, fingerprint] of work.fingerprints.entries()) {
      // Only a recording changes under its fingerprint, and it only grows.
      const [file, kept] = [files[index], await get<File>(FILE + fingerprint, store)];
      if (file && file.size > (kept?.size ?? -1)) entries.push([FILE + fingerprint, await copyOf(file)]);
    }
    await setMany(entries, store);
    const all = await newestFirst(store);
    const staying = all.filter(({ id }) => id === work.id || id !== replaces).slice(0, MOST_KEPT);
    const needed = new Set(staying.flatMap(({ fingerprints }) => fingerprints.map((fingerprint) => FILE + fingerprint)));
    const unneeded = (await keysUnder(FILE, store)).filter((key) => !needed.has(key));
    await delMany([...all.filter((one) => !staying.includes(one)).map(({ id }) => WORK + id), ...unneeded], store);
  });
}

export const keepFile = (fingerprint: string, file: File): Promise<void> => inTurn((store) => set(FILE + fingerprint, file, store));
export const keptFile = (fingerprint: string): Promise<File | undefined> => inTurn((store) => get<File>(FILE + fingerprint, store));
export const keptText = (id: string): Promise<string | undefined> => inTurn(async (store) => (await get<Work>(WORK + id, store))?.text);
export const clearWork = (): Promise<void> => inTurn(clear);

/** Without their texts, which may be long. */
export const recentWork = (): Promise<Work[]> => inTurn(async (store) => (await newestFirst(store)).map((work) => ({ ...work, text: "" })));
