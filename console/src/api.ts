// Every request that the console makes.

export interface Problem {
  errorMessage: string;
  sqlState?: string;
  detail?: string;
  hint?: string;
  context?: string;
  /** The character of the query that it points at, counted from 1. */
  position?: number;
}

export class ServerError extends Error {
  readonly problem: Problem;

  constructor(problem: Problem) {
    super(problem.errorMessage);
    this.problem = problem;
  }
}

export function problemOf(error: unknown): Problem {
  if (error instanceof ServerError) return error.problem;
  return { errorMessage: error instanceof Error ? error.message : String(error) };
}

export async function send(method: string, path: string, body?: unknown, signal?: AbortSignal): Promise<Response> {
  const headers = { "Content-Type": "application/json" };
  const response = await fetch(path, { method, headers, body: JSON.stringify(body), signal }).catch((error) => {
    throw signal?.aborted ? error : new Error("could not reach the server");
  });
  if (response.ok) return response;
  if (response.status === 401) location.assign("login");
  throw new ServerError(await response.json().catch(() => ({ errorMessage: `HTTP status ${response.status}` })));
}

export async function get<T>(path: string): Promise<T> {
  return (await send("GET", path)).json();
}

export interface Column {
  name: string;
  type: string;
  kind: "number" | "moment" | "nested" | "text";
  fields: Column[];
}

/** Each value is its text, and a nested one the text of its JSON. */
export type Row = (string | null)[];
export type Settings = Record<string, string>;

export interface Outcome {
  tag: string | null;
  error: Problem | null;
  notices: string[];
  /** The options, as the script has changed them. */
  settings: Settings;
}

export interface Request {
  query: string;
  options: Settings;
  autoLimit?: number;
}

export type Line = Row | { queryId: string } | { columns: Column[] } | { outcome: Outcome };

/** Gives a query's reply a few lines at a time, as they come. */
export async function* stream(request: Request, signal?: AbortSignal): AsyncGenerator<Line[]> {
  const { body } = await send("POST", "console/query", request, signal);
  const reader = body?.pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  for (let chunk = await reader?.read(); chunk?.value !== undefined; chunk = await reader?.read()) {
    const lines = chunk.value.split("\n");
    lines[0] = rest + lines[0];
    rest = lines.pop() ?? "";
    yield lines.map((line) => JSON.parse(line));
  }
}

/** Runs one of the console's own queries, which stay out of the history. */
export async function lookUp(query: string, settings: Settings = {}): Promise<{ columns: Column[]; rows: Row[] }> {
  const options = { ...settings, "exec.query_profile.save": "false", "exec.query.max_rows": "0" };
  const result = { columns: [] as Column[], rows: [] as Row[] };
  for (const line of (await Array.fromAsync(stream({ query, options }))).flat()) {
    if (Array.isArray(line)) result.rows.push(line);
    else if ("columns" in line) result.columns = line.columns;
    else if ("outcome" in line && line.outcome.error) throw new ServerError(line.outcome.error);
  }
  return result;
}

export async function cancelQuery(id: string): Promise<void> {
  await send("POST", `profiles/cancel/${encodeURIComponent(id)}`);
}
