// The tree of schemas, tables, files and columns.

import { useEffect, useRef, useState } from "preact/hooks";
import { problemOf } from "../api.ts";
import { count } from "../format.ts";
import { Icon, IconButton } from "../parts.tsx";
import { type Entry, edition, refresh, SERVED, schemas } from "./catalog.ts";

/** A folder may hold a million files. */
const ENTRIES_STEP = 500;

interface Actions {
  onInsert: (sql: string) => void;
  onPreview: (table: string) => void;
}

const items = (tree: Element) => [...tree.querySelectorAll<HTMLElement>("[role=treeitem]")];

export function Browser(actions: Actions) {
  const tree = useRef<HTMLDivElement>(null);
  const onKeyDown = (event: KeyboardEvent) => {
    const all = tree.current ? items(tree.current) : [];
    const at = all.indexOf(event.target as HTMLElement);
    const next = { ArrowDown: at + 1, ArrowUp: at - 1, Home: 0, End: all.length - 1 }[event.key];
    if (next === undefined) return;
    event.preventDefault();
    all[next]?.focus();
  };
  // The tree is one stop for Tab, at the item that last had the focus.
  const onFocusIn = ({ target }: FocusEvent) => {
    for (const item of tree.current ? items(tree.current) : []) item.tabIndex = item === target ? 0 : -1;
  };
  return (
    <aside class="browser">
      <header>
        <h2>Data</h2>
        <IconButton icon="refresh" label="Refresh" onClick={refresh} />
      </header>
      <div role="tree" aria-label="Tables and files" ref={tree} onKeyDown={onKeyDown} onFocusIn={onFocusIn}>
        <Children load={schemas} level={1} {...actions} />
      </div>
    </aside>
  );
}

function Children({ load, level, ...actions }: Actions & { load: () => Promise<Entry[]>; level: number }) {
  const [entries, setEntries] = useState<Entry[] | string>("Loading…");
  const [shown, setShown] = useState(ENTRIES_STEP);
  useEffect(() => {
    load().then(
      (entries) => setEntries(entries.length > 0 ? entries : "Nothing here"),
      (error) => setEntries(problemOf(error).errorMessage),
    );
  }, [edition.value]);

  if (typeof entries === "string") return <p style={{ "--level": level }}>{entries}</p>;
  return (
    <>
      {entries.slice(0, shown).map((entry, index) => (
        <Item key={entry.kind + entry.name} entry={entry} level={level} isFirst={level + index === 1} {...actions} />
      ))}
      {entries.length > shown && (
        <button type="button" class="quiet" role="treeitem" onClick={() => setShown(shown * 2)}>
          {count(entries.length - shown)} more…
        </button>
      )}
    </>
  );
}

function Item({ entry, level, isFirst, ...actions }: Actions & { entry: Entry; level: number; isFirst: boolean }) {
  const { kind, name, note, sql, children } = entry;
  const [isOpen, setOpen] = useState(level === 1 && name === SERVED);
  const table = kind === "schema" || kind === "column" ? undefined : sql;
  const insert = () => sql && actions.onInsert(sql);
  const preview = (event: Event) => {
    event.stopPropagation();
    if (table) actions.onPreview(table);
  };
  const onKeyDown = (event: KeyboardEvent) => {
    const item = event.currentTarget as HTMLElement;
    const parent = item.parentElement?.previousElementSibling as HTMLElement | null;
    if (event.key === "ArrowRight") setOpen(true);
    else if (event.key === "ArrowLeft") isOpen && children ? setOpen(false) : parent?.focus();
    else if (event.key === "Enter") table ? preview(event) : insert();
    else if (event.key === " ") insert();
    else return;
    event.preventDefault();
  };
  return (
    <>
      <div
        role="treeitem"
        aria-label={name}
        aria-level={level}
        aria-expanded={children && isOpen}
        tabIndex={isFirst ? 0 : -1}
        style={{ "--level": level }}
        title={note ? `${name}: ${note}` : name}
        onClick={() => setOpen(!isOpen)}
        onDblClick={insert}
        onKeyDown={onKeyDown}
      >
        <Icon name="chevron" />
        {kind !== "column" && <Icon name={kind} />}
        <span class="name">{name}</span>
        <span class="note">{note}</span>
        {table && (
          <button type="button" class="quiet" tabIndex={-1} aria-label={`Preview ${name}`} onClick={preview}>
            <Icon name="play" />
          </button>
        )}
      </div>
      {isOpen && children && (
        <div role="none">
          <Children load={children} level={level + 1} {...actions} />
        </div>
      )}
    </>
  );
}
