// What several pages are made of.

import type { ComponentChildren } from "preact";
import { useEffect, useState } from "preact/hooks";
import { type Problem, problemOf } from "./api.ts";

const ICONS = {
  chevron: "M6 4l4 4-4 4",
  schema: "M3 4c0-2.4 10-2.4 10 0v8c0 2.4-10 2.4-10 0zM3 4c0 2.4 10 2.4 10 0M3 8c0 2.4 10 2.4 10 0",
  table: "M2.5 3h11v10h-11zM2.5 6.5h11M6.5 6.5V13",
  folder: "M2 3.5h4.5L8 5.5h6V13H2z",
  file: "M4 2h5l3.5 3.5V14H4zM9 2v3.5h3.5",
  column: "M7 8a1 1 0 1 0 2 0a1 1 0 1 0-2 0",
  play: "M5 3l8 5-8 5z",
  stop: "M4 4h8v8H4z",
  refresh: "M13 8a5 5 0 1 1-1.5-3.6M12 2v3H9",
  download: "M8 2v8M4.5 7L8 10.5L11.5 7M3 13.5h10",
  theme: "M13.5 9.5A5.8 5.8 0 1 1 6.5 2.5a4.8 4.8 0 0 0 7 7",
  close: "M4 4l8 8M12 4l-8 8",
  plus: "M8 3v10M3 8h10",
  minus: "M3 8h10",
};
export type IconName = keyof typeof ICONS;

export function Icon({ name }: { name: IconName }) {
  return (
    <svg class={`icon icon-${name}`} viewBox="0 0 16 16" aria-hidden="true">
      <path d={ICONS[name]} />
    </svg>
  );
}

export function IconButton({ icon, label, onClick }: { icon: IconName; label: string; onClick: () => void }) {
  return (
    <button type="button" class="quiet" aria-label={label} title={label} onClick={onClick}>
      <Icon name={icon} />
    </button>
  );
}

export function Alert({ problem }: { problem: Problem | undefined }) {
  if (!problem) return null;
  const { errorMessage, sqlState, detail, hint, context } = problem;
  return (
    <div class="alert" role="alert">
      <p>
        <strong>{errorMessage}</strong> {sqlState && <code>{sqlState}</code>}
      </p>
      {[detail, hint, context].map((line) => line && <p key={line}>{line}</p>)}
    </div>
  );
}

/** The state of a query, a node or a plugin. */
export function Badge({ state }: { state: string }) {
  return <span class={`badge ${state.toLowerCase()}`}>{state.toLowerCase().replace("_", " ")}</span>;
}

export function Page(props: { title: ComponentChildren; tools?: ComponentChildren; children: ComponentChildren }) {
  return (
    <main class="page">
      <header>
        <h1>{props.title}</h1>
        {props.tools}
      </header>
      {props.children}
    </main>
  );
}

export function Search({ label, onInput }: { label: string; onInput: (text: string) => void }) {
  return (
    <input
      type="search"
      aria-label={label}
      placeholder={label}
      onInput={(event) => onInput(event.currentTarget.value.toLowerCase())}
    />
  );
}

export interface TableColumn<T> {
  title: string;
  cell: (item: T) => ComponentChildren;
  style?: "number" | "wide";
}

export function Table<T>(props: { items: T[]; columns: TableColumn<T>[]; id: (item: T) => unknown; empty: string }) {
  const { items, columns, id, empty } = props;
  if (items.length === 0) return <p class="card empty">{empty}</p>;
  return (
    <div class="card table">
      <table>
        <thead>
          <tr>
            {columns.map(({ title, style }) => (
              <th key={title} class={style}>
                {title}
              </th>
            ))}
          </tr>
        </thead>
        <tbody>
          {items.map((item) => (
            <tr key={id(item)}>
              {columns.map(({ title, style, cell }) => (
                <td key={title} class={style}>
                  {cell(item)}
                </td>
              ))}
            </tr>
          ))}
        </tbody>
      </table>
    </div>
  );
}

/** Loads something, and again for as long as `again` gives a pause in milliseconds. `act` changes it and reloads. */
export function useLoaded<T>(load: () => Promise<T>, again?: (value: T | undefined) => number | undefined) {
  const [loaded, setLoaded] = useState<{ value?: T; problem?: Problem }>({});
  const [refusal, setRefusal] = useState<Problem>();
  const [round, setRound] = useState(0);
  useEffect(() => {
    let [isWanted, timer] = [true, 0];
    const run = async () => {
      const next: typeof loaded = await load().then(
        (value) => ({ value }),
        (error) => ({ problem: problemOf(error) }),
      );
      if (!isWanted) return;
      setLoaded(({ value }) => ({ value, ...next }));
      const pause = again?.(next.value);
      if (pause) timer = window.setTimeout(() => requestAnimationFrame(run), pause);
    };
    run();
    return () => {
      isWanted = false;
      clearTimeout(timer);
    };
  }, [round]);

  const act = async (change: Promise<unknown>) => {
    const problem = await change.then(() => undefined, problemOf);
    setRefusal(problem);
    setRound((round) => round + 1);
    return problem === undefined;
  };
  return { value: loaded.value, problem: refusal ?? loaded.problem, act };
}
