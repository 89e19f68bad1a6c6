// A result's rows. Only the cells in view exist, so its size does not matter.

// biome-ignore-all lint/a11y/useSemanticElements: a table cannot place its cells freely
// biome-ignore-all lint/a11y/useFocusableInteractive: the grid keeps the focus, and names its active cell
// biome-ignore-all lint/a11y/useKeyWithClickEvents: the grid takes the keys for its cells

import { elementScroll, observeElementOffset, observeElementRect, Virtualizer } from "@tanstack/virtual-core";
import type { RefObject } from "preact";
import { useLayoutEffect, useMemo, useReducer, useRef, useState } from "preact/hooks";
import type { Column, Row } from "../api.ts";
import { count, indentJson, shorten } from "../format.ts";
import { IconButton } from "../parts.tsx";

/** In pixels. The style sheet has the heights too. */
const ROW_HEIGHT = 28;
const HEAD_HEIGHT = 44;
const NUMBERS_WIDTH = 68;
const CHARACTER_WIDTH = 7.6;
const SAMPLED_ROWS = 200;
const CELL_CHARACTERS_MAX = 200;

function useWindow(
  scroller: RefObject<HTMLDivElement | null>,
  size: (index: number) => number,
  items: number,
  horizontal: boolean,
) {
  const [, redraw] = useReducer<number, void>((round) => round + 1, 0);
  const start = horizontal ? NUMBERS_WIDTH : HEAD_HEIGHT;
  const options = {
    count: items,
    horizontal,
    estimateSize: size,
    overscan: horizontal ? 2 : 10,
    paddingStart: start,
    scrollPaddingStart: start,
    getScrollElement: () => scroller.current,
    scrollToFn: elementScroll,
    observeElementRect,
    observeElementOffset,
    onChange: () => redraw(),
  };
  const [view] = useState(() => new Virtualizer<HTMLDivElement, Element>(options));
  view.setOptions(options);
  useLayoutEffect(() => view._didMount(), [view]);
  useLayoutEffect(() => view._willUpdate());
  return view;
}

function width({ name, type }: Column, values: (string | null | undefined)[]): number {
  const longest = Math.max(name.length, type.length * 0.85, ...values.map((value) => value?.length ?? 4));
  return Math.ceil(Math.min(Math.max(longest, 6), 56) * CHARACTER_WIDTH) + 26;
}

export function Grid({ columns, rows }: { columns: Column[]; rows: Row[] }) {
  const scroller = useRef<HTMLDivElement>(null);
  const [[activeRow, activeColumn], setActive] = useState<[number, number]>([0, 0]);
  const [isInspecting, setInspecting] = useState(false);
  const sampled = Math.min(rows.length, SAMPLED_ROWS);
  const widths = useMemo(() => {
    const sample = [...rows.slice(0, sampled), ...rows.slice(-sampled)];
    return columns.map((column, at) =>
      width(
        column,
        sample.map((row) => row[at]),
      ),
    );
  }, [columns, rows.length]);
  const down = useWindow(scroller, () => ROW_HEIGHT, rows.length, false);
  const across = useWindow(scroller, (at) => widths[at] ?? 0, columns.length, true);
  useLayoutEffect(() => across.measure(), [widths.join()]);

  const value = rows[activeRow]?.[activeColumn];
  const onKeyDown = (event: KeyboardEvent) => {
    const page = Math.floor(((scroller.current?.clientHeight ?? 0) - HEAD_HEIGHT) / ROW_HEIGHT);
    const far = event.ctrlKey || event.metaKey ? rows.length : 0;
    const moves: Record<string, [number, number]> = {
      ArrowDown: [1, 0],
      ArrowUp: [-1, 0],
      ArrowRight: [0, 1],
      ArrowLeft: [0, -1],
      PageDown: [page, 0],
      PageUp: [-page, 0],
      Home: [-far, -columns.length],
      End: [far, columns.length],
    };
    const move = moves[event.key];
    if (move) {
      const within = (at: number, length: number) => Math.max(0, Math.min(at, length - 1));
      const [row, column] = [within(activeRow + move[0], rows.length), within(activeColumn + move[1], columns.length)];
      setActive([row, column]);
      down.scrollToIndex(row);
      across.scrollToIndex(column);
    } else if (event.key === "Enter" && !far) setInspecting(!isInspecting);
    else if (event.key === "Escape") setInspecting(false);
    else if (event.key === "c" && far && !getSelection()?.toString()) navigator.clipboard?.writeText(value ?? "");
    else return;
    event.preventDefault();
  };

  const shown = across.getVirtualItems().flatMap(({ index, start, size }) => {
    const column = columns[index];
    return column ? [{ at: index, column, style: { left: `${start}px`, width: `${size}px` } }] : [];
  });
  const inspected = isInspecting && value !== undefined ? columns[activeColumn] : undefined;
  return (
    <div class="rows">
      <div
        class="grid"
        role="grid"
        aria-label="Result"
        aria-rowcount={rows.length + 1}
        aria-colcount={columns.length}
        aria-activedescendant="active-cell"
        tabIndex={0}
        ref={scroller}
        onKeyDown={onKeyDown}
      >
        <div role="rowgroup" style={{ width: `${across.getTotalSize()}px`, height: `${down.getTotalSize()}px` }}>
          <div class="head" role="row" aria-rowindex={1}>
            <div class="place" />
            {shown.map(({ at, column, style }) => (
              <div key={at} role="columnheader" class={column.kind} style={style} title={column.name}>
                {column.name}
                <small>{column.type}</small>
              </div>
            ))}
          </div>
          {down.getVirtualItems().map(({ index, start }) => (
            <div key={index} class="row" role="row" aria-rowindex={index + 2} style={{ top: `${start}px` }}>
              <div class="place">{count(index + 1)}</div>
              {shown.map(({ at, column, style }) => {
                const text = rows[index]?.[at] ?? null;
                return (
                  <div
                    key={at}
                    role="gridcell"
                    aria-colindex={at + 1}
                    id={index === activeRow && at === activeColumn ? "active-cell" : undefined}
                    class={text === null ? `${column.kind} null` : column.kind}
                    style={style}
                    onClick={({ detail: clicks }) => {
                      setActive([index, at]);
                      if (clicks > 1 || column.kind === "nested") setInspecting(true);
                    }}
                  >
                    {text === null ? "NULL" : shorten(text, CELL_CHARACTERS_MAX)}
                  </div>
                );
              })}
            </div>
          ))}
        </div>
      </div>
      {inspected && (
        <aside class="inspector" aria-label="Value">
          <header>
            <h2>{inspected.name}</h2>
            <span class="muted">row {count(activeRow + 1)}</span>
            <IconButton icon="close" label="Close" onClick={() => setInspecting(false)} />
          </header>
          <pre>{value && inspected.kind === "nested" ? indentJson(value) : (value ?? "NULL")}</pre>
        </aside>
      )}
    </div>
  );
}
