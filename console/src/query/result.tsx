// What a query gave: its progress, and then its rows or its error.

import { useState } from "preact/hooks";
import { type Problem, problemOf } from "../api.ts";
import { duration, percent, plural } from "../format.ts";
import { Alert, Icon } from "../parts.tsx";
import { ResultChart } from "./chart.tsx";
import { Grid } from "./grid.tsx";
import { download, type Run } from "./run.ts";

const FORMATS = { csv: "CSV", json: "JSON", parquet: "Parquet" };

function status({ isRunning, state, progress, problem, columns, rows, isCut, tag }: Run): string {
  if (isRunning) return state === "ENQUEUED" ? "Queued" : progress ? `Running, ${percent(progress)}` : "Running";
  if (problem) return problem.sqlState === "57014" ? "Canceled" : "Failed";
  return columns ? `${isCut ? "The first " : ""}${plural(rows.length, "row")}` : (tag ?? "");
}

export function Result({ run }: { run: Run }) {
  const { id, request, columns, rows, isRunning, progress, problem, notices, nanos } = run;
  const [view, setView] = useState("Table");
  const [saving, setSaving] = useState<string>();
  const [savingProblem, setSavingProblem] = useState<Problem>();
  const save = async (format: string) => {
    setSaving(format);
    setSavingProblem(await download(request, format).then(() => undefined, problemOf));
    setSaving(undefined);
  };
  const hasRows = columns && (rows.length > 0 || !(problem || isRunning));
  return (
    <section class="result">
      {isRunning && (progress ? <progress value={progress} /> : <progress key="unknown" />)}
      <div class="tools">
        {hasRows && (
          <div class="switch">
            {["Table", "Chart"].map((name) => (
              <button key={name} type="button" aria-pressed={view === name} onClick={() => setView(name)}>
                {name}
              </button>
            ))}
          </div>
        )}
        <output>{status(run)}</output>
        <span class="muted">{duration(nanos)}</span>
        {id && <a href={`#/history/${id}`}>Profile</a>}
        <span class="spring" />
        {hasRows &&
          !(problem || isRunning) &&
          Object.entries(FORMATS).map(([format, name]) => (
            <button key={format} type="button" class="quiet" disabled={!!saving} onClick={() => save(format)}>
              <Icon name="download" />
              {saving === format ? "Saving…" : name}
            </button>
          ))}
      </div>
      <Alert problem={problem ?? savingProblem} />
      {notices.map((notice) => (
        <p key={notice} class="notice">
          {notice}
        </p>
      ))}
      {hasRows &&
        (view === "Table" ? <Grid columns={columns} rows={rows} /> : <ResultChart columns={columns} rows={rows} />)}
    </section>
  );
}
