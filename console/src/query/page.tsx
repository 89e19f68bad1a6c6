// The page for writing and running queries. It stays alive behind the others, with its text and its result.

import { autocompletion, closeCompletion } from "@codemirror/autocomplete";
import { setDiagnostics } from "@codemirror/lint";
import { EditorView, keymap, placeholder } from "@codemirror/view";
import { useLayoutEffect } from "preact/hooks";
import type { Problem } from "../api.ts";
import { Editor } from "../editor.tsx";
import { Icon, IconButton } from "../parts.tsx";
import { Browser } from "./browser.tsx";
import { refresh } from "./catalog.ts";
import { complete, dialect } from "./completion.ts";
import { Result } from "./result.tsx";
import { cancel, run, settings, start } from "./run.ts";

const PREVIEW_ROWS = 100;
let editor: EditorView;
let runs = 0;

/** Runs the selection, or else all the text. */
async function execute() {
  const { doc, selection } = editor.state;
  const { from, to } = selection.main.empty ? { from: 0, to: doc.length } : selection.main;
  const text = doc.sliceString(from, to);
  if (run.value?.isRunning || !text.trim()) return;
  editor.dispatch(setDiagnostics(editor.state, []));
  closeCompletion(editor);
  runs++;
  const { problem } = await start(text);
  if (problem && editor.state.doc === doc) mark(problem, text, from);
  if (!problem && /\b(create|drop|alter|use)\b/i.test(text)) refresh();
}

function mark({ position, errorMessage, hint }: Problem, text: string, offset: number) {
  if (!position) return;
  // The server counts characters, and the editor UTF-16 units.
  const at = [...text].slice(0, position - 1).join("").length;
  const token = text.slice(at).match(/^("[^"]*"|'[^']*'|`[^`]*`|[\p{L}\d_.]+|\S)/u)?.[0] ?? "";
  const from = offset + (token ? at : text.trimEnd().length - 1);
  const message = hint ? `${errorMessage}. ${hint}` : errorMessage;
  const diagnostic = { from, to: from + (token.length || 1), severity: "error" as const, message };
  editor.dispatch(setDiagnostics(editor.state, [diagnostic]), { effects: EditorView.scrollIntoView(from) });
}

/** It takes the place of the text, which Undo brings back. */
export function edit(text: string) {
  editor.dispatch({ changes: { from: 0, to: editor.state.doc.length, insert: text }, selection: { anchor: 0 } });
  location.hash = "#/query";
}

function insert(sql: string) {
  editor.dispatch(editor.state.replaceSelection(sql));
  editor.focus();
}

function preview(table: string) {
  edit(`SELECT *\nFROM ${table}\nLIMIT ${PREVIEW_ROWS}`);
  execute();
}

const extensions = [
  dialect.language,
  autocompletion({ icons: false, override: [complete] }),
  placeholder("SELECT * FROM …"),
  // The page takes this key, so the editor must not add a line for it.
  keymap.of([{ key: "Mod-Enter", run: () => true }]),
];

function onKeyDown(event: KeyboardEvent) {
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) execute();
  else if (event.key === "Escape" && !event.defaultPrevented && run.value?.isRunning) cancel();
}

addEventListener("pagehide", () => sessionStorage.setItem("query", editor.state.doc.toString()));

function Settings() {
  const { dialect, ...others } = settings.value;
  const forget = (name: string) => {
    settings.value = Object.fromEntries(Object.entries(settings.value).filter(([other]) => other !== name));
  };
  const choose = (dialect: string) => {
    settings.value = { ...others, dialect };
  };
  return (
    <>
      {Object.entries(others).map(([name, value]) => (
        <span key={name} class="setting">
          {name} = {value}
          <IconButton icon="close" label={`Reset ${name}`} onClick={() => forget(name)} />
        </span>
      ))}
      <select aria-label="Dialect" value={dialect} onChange={(event) => choose(event.currentTarget.value)}>
        <option value="postgres">PostgreSQL dialect</option>
        <option value="drill">Drill dialect</option>
      </select>
    </>
  );
}

function Work() {
  const isRunning = run.value?.isRunning;
  return (
    <>
      <div class="tools actions">
        <button type="button" class={isRunning ? "danger" : "primary"} onClick={isRunning ? cancel : execute}>
          <Icon name={isRunning ? "stop" : "play"} />
          {isRunning ? "Cancel" : "Run"}
        </button>
        <kbd>{isRunning ? "Esc" : `${navigator.platform.startsWith("Mac") ? "⌘" : "Ctrl"} + Enter`}</kbd>
        <span class="spring" />
        <Settings />
      </div>
      {run.value ? (
        <Result key={runs} run={run.value} />
      ) : (
        <p class="empty">Write a query, or preview a table from the list.</p>
      )}
    </>
  );
}

export function QueryPage({ isShown }: { isShown: boolean }) {
  // An ordinary effect waits for a frame, and would miss a key that is pressed before.
  useLayoutEffect(() => {
    if (!isShown) return;
    editor.focus();
    addEventListener("keydown", onKeyDown);
    return () => removeEventListener("keydown", onKeyDown);
  }, [isShown]);
  const onReady = (view: EditorView) => {
    editor = view;
  };
  return (
    <main class="query" hidden={!isShown}>
      <Browser onInsert={insert} onPreview={preview} />
      <div class="work">
        <Editor label="SQL" text={sessionStorage.getItem("query") ?? ""} extensions={extensions} onReady={onReady} />
        <Work />
      </div>
    </main>
  );
}
