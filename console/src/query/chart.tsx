// Draws a result's numbers against one of its columns.

import {
  BarController,
  BarElement,
  CategoryScale,
  Chart,
  Legend,
  LinearScale,
  LineController,
  LineElement,
  PointElement,
  ScatterController,
  Tooltip,
} from "chart.js";
import { useEffect, useRef, useState } from "preact/hooks";
import type { Column, Row } from "../api.ts";
import { count, shorten } from "../format.ts";
import { isDark } from "../theme.ts";

Chart.register(BarController, LineController, ScatterController, BarElement, LineElement, PointElement);
Chart.register(CategoryScale, LinearScale, Legend, Tooltip);

const ROWS_MAX = { bar: 200, line: 10_000, scatter: 10_000 };
type Kind = keyof typeof ROWS_MAX;
const COLORS = ["#14a398", "#e08a1e", "#6b7fe3", "#d9598c", "#7aa82c", "#9a6bd1"];

export function ResultChart({ columns, rows }: { columns: Column[]; rows: Row[] }) {
  const canvas = useRef<HTMLCanvasElement>(null);
  const [x, setX] = useState(
    Math.max(
      0,
      columns.findIndex(({ kind }) => kind === "text" || kind === "moment"),
    ),
  );
  const [kind, setKind] = useState<Kind>(columns[x]?.kind === "text" ? "bar" : "line");
  const numbers = [...columns.entries()].filter(([at, column]) => column.kind === "number" && at !== x);
  const series = numbers.slice(0, COLORS.length);

  useEffect(() => {
    if (!canvas.current) return;
    // A canvas knows no style sheet, so the canvas element's own colours are read.
    const { color, borderColor, fontFamily } = getComputedStyle(canvas.current);
    Object.assign(Chart.defaults, { color, borderColor });
    Chart.defaults.font.family = fontFamily;
    const drawn = rows.slice(0, ROWS_MAX[kind]);
    const isLinear = kind !== "bar" && columns[x]?.kind === "number";
    const number = (text: string | null | undefined) => Number(text ?? Number.NaN);
    const datasets = series.map(([at, { name }], index) => ({
      label: name,
      data: drawn.map((row, place) => ({ x: isLinear ? number(row[x]) : place, y: number(row[at]) })),
      backgroundColor: COLORS[index],
      borderColor: COLORS[index],
      borderWidth: kind === "line" ? 2 : 0,
      borderRadius: 3,
      maxBarThickness: 56,
      pointRadius: kind === "line" && drawn.length > 100 ? 0 : 3,
    }));
    const chart = new Chart(canvas.current, {
      type: kind,
      data: { datasets, labels: isLinear ? undefined : drawn.map((row) => shorten(row[x] ?? "NULL", 32)) },
      options: {
        animation: false,
        maintainAspectRatio: false,
        interaction: { mode: "nearest", intersect: false },
        plugins: { legend: { labels: { boxWidth: 12 } } },
        scales: {
          x: {
            type: isLinear ? "linear" : "category",
            grid: { display: false },
            ticks: { maxRotation: 40, autoSkipPadding: 12 },
          },
          y: { grid: { color: borderColor } },
        },
      },
    });
    return () => chart.destroy();
  }, [kind, x, rows.length, isDark.value]);

  return (
    <div class="chart">
      <div class="tools">
        <select
          aria-label="Kind of chart"
          value={kind}
          onChange={(event) => setKind(event.currentTarget.value as Kind)}
        >
          <option value="bar">Bars</option>
          <option value="line">Lines</option>
          <option value="scatter">Points</option>
        </select>
        <label>
          by{" "}
          <select value={x} onChange={(event) => setX(Number(event.currentTarget.value))}>
            {columns.map(({ name }, at) => (
              <option key={at} value={at}>
                {name}
              </option>
            ))}
          </select>
        </label>
        {rows.length > ROWS_MAX[kind] && <span class="muted">The first {count(ROWS_MAX[kind])} rows</span>}
        {numbers.length > series.length && <span class="muted">The first {series.length} columns of numbers</span>}
      </div>
      {series.length === 0 ? (
        <p class="empty">A chart needs a column of numbers, and another to draw it by.</p>
      ) : (
        <div class="canvas">
          <canvas ref={canvas} role="img" aria-label={`Chart by ${columns[x]?.name}`} />
        </div>
      )}
    </div>
  );
}
