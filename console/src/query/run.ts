// The editor's query, from its start to its outcome.

import { signal } from "@preact/signals";
import type { Column, Problem, Request, Row, Settings } from "../api.ts";
import { cancelQuery, get, problemOf, ServerError, send, stream } from "../api.ts";
import type { Profile } from "../profile/model.ts";

export const ROWS_MAX = 100_000;
/** In characters. A page that held much more would be closed by the browser. */
const TEXT_MAX = 200_000_000;
const PROGRESS_MILLIS = 300;

export interface Run {
  request: Request;
  isRunning: boolean;
  id?: string;
  columns?: Column[];
  /** It grows in place. */
  rows: Row[];
  isCut?: boolean;
  tag?: string;
  problem?: Problem;
  notices: string[];
  nanos: number;
  state?: string;
  progress?: number;
}

export const run = signal<Run>();
/** What holds for each query, as a session's settings would. */
export const settings = signal<Settings>({ dialect: "postgres" });
let connection = new AbortController();

export async function start(query: string): Promise<Run> {
  const started = performance.now();
  const request = { query, options: settings.value };
  let current: Run = { request, isRunning: true, rows: [], notices: [], nanos: 0 };
  const update = (change: Partial<Run>) => {
    if (!current.isRunning) return;
    current = { ...current, ...change, nanos: (performance.now() - started) * 1e6 };
    run.value = current;
  };
  const watch = async () => {
    if (!current.isRunning) return;
    const profile = current.id ? await get<Profile>(`profiles/${current.id}.json`).catch(() => undefined) : undefined;
    update({ state: profile?.state, progress: profile?.progress });
    setTimeout(watch, PROGRESS_MILLIS);
  };
  update({});
  setTimeout(watch, PROGRESS_MILLIS);
  connection = new AbortController();
  try {
    await receive(current, update);
  } catch (error) {
    const isCanceled = connection.signal.aborted;
    update({ problem: isCanceled ? { errorMessage: "canceled", sqlState: "57014" } : problemOf(error) });
  }
  update({ isRunning: false });
  return current;
}

async function receive({ request, rows }: Run, update: (change: Partial<Run>) => void) {
  let characters = 0;
  // One row more than is shown tells whether there are more.
  for await (const lines of stream({ ...request, autoLimit: ROWS_MAX + 1 }, connection.signal)) {
    for (const line of lines) {
      if (Array.isArray(line)) {
        for (const value of line) characters += value?.length ?? 0;
        if (rows.length < ROWS_MAX && characters < TEXT_MAX) rows.push(line);
        else if (!run.value?.isCut) update({ isCut: true });
      } else if ("queryId" in line) update({ id: line.queryId });
      else if ("columns" in line) update({ columns: line.columns });
      else {
        const { tag, error, notices } = line.outcome;
        if (error) throw new ServerError(error);
        settings.value = { dialect: "postgres", ...line.outcome.settings };
        return update({ tag: tag ?? undefined, notices });
      }
    }
    update({});
  }
  throw new Error("the server's reply was cut short");
}

/** Hanging up stops a query too, even one that the server has not yet named. */
export async function cancel() {
  const [id, own] = [run.value?.id, connection];
  if (id) await cancelQuery(id).catch(() => own.abort());
  else own.abort();
}

/** Runs the query again, with no limit on its rows. */
export async function download(request: Request, format: string) {
  const blob = await (await send("POST", `export.${format}`, request)).blob();
  const href = URL.createObjectURL(blob);
  Object.assign(document.createElement("a"), { href, download: `result.${format}` }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
