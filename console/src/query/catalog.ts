// What there is to query: schemas, tables, files and columns, each looked up when it is first wanted.

import { PostgreSQL } from "@codemirror/lang-sql";
import { signal } from "@preact/signals";
import { type Column, lookUp } from "../api.ts";
import { bytes } from "../format.ts";
import { settings } from "./run.ts";

export const SERVED = "dfs.data";
/** Files change with no notice, so nothing is kept for long. */
const FRESH_MILLIS = 30_000;
const KEYWORDS = new Set(PostgreSQL.spec.keywords?.split(" "));
/** Keywords that PostgreSQL lets stand as names are too many to list. These are the ones that data often has. */
const PLAIN_KEYWORDS = /^(id|name|data|type|value|key|year|month|day|text|options?|profiles?|version|state|location)$/;

export interface Entry {
  kind: "schema" | "table" | "folder" | "file" | "column";
  name: string;
  note?: string;
  /** How a query names it. */
  sql?: string;
  children?: () => Promise<Entry[]>;
}

/** It counts the times that all was forgotten. */
export const edition = signal(0);
const answers = new Map<string, { asked: number; answer: ReturnType<typeof lookUp> }>();

export function refresh() {
  answers.clear();
  edition.value++;
}

export function remembered(query: string) {
  const key = JSON.stringify([query, settings.peek()]);
  let known = answers.get(key);
  if (!known || Date.now() - known.asked > FRESH_MILLIS) {
    known = { asked: Date.now(), answer: lookUp(query, settings.peek()) };
    answers.set(key, known);
  }
  return known.answer;
}

export function quote(name: string): string {
  const isPlain = /^[a-z_][a-z0-9_]*$/.test(name) && (!KEYWORDS.has(name) || PLAIN_KEYWORDS.test(name));
  return isPlain ? name : `"${name.replaceAll('"', '""')}"`;
}

/** Only a workspace has a dot in its name that may stand bare. */
function schemaSql(schema: string): string {
  return /^[a-z]+\.[a-z]+$/.test(schema) && !schema.endsWith(".default") ? schema : quote(schema);
}

function qualify(schema: string, name: string): string {
  return schema === SERVED && !settings.peek().search_path ? quote(name) : `${schemaSql(schema)}.${quote(name)}`;
}

export async function schemas(): Promise<Entry[]> {
  const { rows } = await lookUp("SELECT SCHEMA_NAME, TYPE FROM INFORMATION_SCHEMA.SCHEMATA", { dialect: "drill" });
  const rank = (name: string) => (name === SERVED ? 0 : name === "sys" || name === "information_schema" ? 2 : 1);
  const entries = rows.map(([schema, type]): Entry => {
    const name = schema ?? "";
    const folder: Entry = { kind: "folder", name: "Files", children: () => files(name, "") };
    const hasFiles = type === "file" && name.includes(".");
    const children = async () => [...(await tables(name)), ...(hasFiles ? [folder] : [])];
    return { kind: "schema", name, sql: schemaSql(name), children };
  });
  return entries.toSorted((a, b) => rank(a.name) - rank(b.name));
}

export async function tables(schema?: string): Promise<Entry[]> {
  const { rows } = await remembered(schema ? `SHOW TABLES FROM ${schemaSql(schema)}` : "SHOW TABLES");
  return rows.map(([owner, name]) => withColumns("table", name ?? "", qualify(owner ?? "", name ?? "")));
}

async function files(schema: string, folder: string): Promise<Entry[]> {
  const { rows } = await remembered(`SHOW FILES FROM ${schemaSql(schema)}${folder && `.${quote(folder)}`}`);
  return rows.map(([file, isFolder, , length]) => {
    const name = file ?? "";
    if (isFolder !== "true") {
      return { ...withColumns("file", name, qualify(schema, folder + name)), note: bytes(Number(length)) };
    }
    const path = `${folder}${name}/`;
    return { kind: "folder", name, sql: qualify(schema, path), children: () => files(schema, path) };
  });
}

function withColumns(kind: Entry["kind"], name: string, sql: string): Entry {
  return { kind, name, sql, children: async () => (await columnsOf(sql)).map((column) => field(column, "")) };
}

export async function columnsOf(table: string): Promise<Column[]> {
  return (await remembered(`SELECT * FROM ${table} LIMIT 0`)).columns;
}

function field({ name, type, fields }: Column, owner: string): Entry {
  const sql = owner + quote(name);
  const first = settings.peek().dialect === "drill" ? "[0]" : "[1]";
  const inner = `${sql}${first.repeat(type.split("[]").length - 1)}.`;
  const children = fields.length > 0 ? async () => fields.map((child) => field(child, inner)) : undefined;
  return { kind: "column", name, note: type, sql, children };
}
