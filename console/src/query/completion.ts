// Offers tables, columns, nested fields, functions and keywords.

import type { Completion, CompletionContext, CompletionResult } from "@codemirror/autocomplete";
import { keywordCompletionSource, PostgreSQL, SQLDialect } from "@codemirror/lang-sql";
import { syntaxTree } from "@codemirror/language";
import type { Column } from "../api.ts";
import { columnsOf, quote, remembered, tables } from "./catalog.ts";

export const dialect = SQLDialect.define({ ...PostgreSQL.spec, identifierQuotes: '"`' });
const keywords = keywordCompletionSource(dialect, true);

const NAME = '(?:"[^"]+"|`[^`]+`|[\\p{L}_][\\p{L}\\d_]*)';
const TABLE = new RegExp(`\\b(?:from|join)\\s+(${NAME}(?:\\.${NAME})*)(?=(?:\\s+(?:as\\s+)?(${NAME}))?)`, "giu");
/** The names before the cursor, with their dots and subscripts, and the start of the last. */
const PATH = new RegExp(`((?:${NAME}(?:\\[\\d+\\])*\\.)*)([\\p{L}_][\\p{L}\\d_]*)?$`, "u");
const TABLES_MAX = 12;

function names(path: string): string[] {
  const unquote = (name: string) => name.replace(/^["`]|["`]$/g, "").toLowerCase();
  return (path.match(new RegExp(NAME, "gu")) ?? []).map(unquote);
}

/** Each table that the text names, as if it were a column whose fields are its own. */
async function namedTables(text: string): Promise<Column[]> {
  const describe = async ([, table = "", alias = ""]: string[]) => {
    const fields = await columnsOf(table).catch(() => []);
    return [names(table).at(-1), ...names(alias)].map(
      (name = ""): Column => ({ name, type: "", kind: "nested", fields }),
    );
  };
  return (await Promise.all([...text.matchAll(TABLE)].slice(0, TABLES_MAX).map(describe))).flat();
}

async function tableOptions(schema?: string): Promise<Completion[]> {
  const found = await tables(schema).catch(() => []);
  return found.map(({ name }) => ({ label: name, apply: quote(name), detail: "table", boost: 1 }));
}

async function functionOptions(): Promise<Completion[]> {
  const sql = "SELECT name, min(description) FROM sys.functions WHERE name ~ '^[a-z]' GROUP BY name";
  const { rows } = await remembered(sql).catch(() => ({ rows: [] }));
  return rows.map(([name, description]) => ({ label: name ?? "", detail: "function", info: description ?? undefined }));
}

export async function complete(context: CompletionContext): Promise<CompletionResult | null> {
  const { state, pos, explicit } = context;
  const before = state.sliceDoc(Math.max(0, pos - 200), pos);
  const [whole = "", path = "", word = ""] = before.match(PATH) ?? [];
  if (/String|Comment|Quoted/.test(syntaxTree(state).resolveInner(pos, -1).name) || (!whole && !explicit)) return null;

  const result = (options: Completion[]) => ({ from: pos - word.length, options, validFor: /^[\p{L}\d_]*$/u });
  if (/\b(from|join)\s+$/i.test(before.slice(0, before.length - whole.length))) {
    return result(await tableOptions(names(path).join(".")));
  }
  const owners = await namedTables(state.doc.toString());
  let columns = [...(path ? owners : []), ...new Set(owners.flatMap((owner) => owner.fields))];
  for (const name of names(path)) {
    columns = columns.find((column) => column.name.toLowerCase() === name)?.fields ?? [];
  }
  const options = columns.map(({ name, type }) => ({ label: name, apply: quote(name), detail: type, boost: 2 }));
  if (path) return result(options);
  return result([...options, ...(await functionOptions()), ...((await keywords(context))?.options ?? [])]);
}
