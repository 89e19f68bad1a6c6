// The queries that run, and the latest that have ended, of every client.

import { useState } from "preact/hooks";
import { cancelQuery, get } from "../api.ts";
import { count, duration, moment, shorten } from "../format.ts";
import { Alert, Badge, Page, Search, Table, useLoaded } from "../parts.tsx";

const SHOWN_STEP = 100;

interface Query {
  queryId: string;
  query: string;
  user: string;
  state: string;
  startTime: number;
  endTime: number | null;
  totalNanos: number;
  rows: number;
}

export function History() {
  const load = () => get<Record<"runningQueries" | "finishedQueries", Query[]>>("profiles.json");
  const { value, problem, act } = useLoaded(load, () => 2000);
  const [sought, setSought] = useState("");
  const [shown, setShown] = useState(SHOWN_STEP);
  const all = value ? [...value.runningQueries, ...value.finishedQueries] : [];
  const found = all.filter(({ query, user, state }) => `${query} ${user} ${state}`.toLowerCase().includes(sought));
  const rowsOrCancel = ({ queryId, endTime, rows }: Query) =>
    endTime === null ? (
      <button type="button" class="danger small" onClick={() => act(cancelQuery(queryId))}>
        Cancel
      </button>
    ) : (
      count(rows)
    );
  const link = ({ queryId, query }: Query) => (
    <a class="code" href={`#/history/${queryId}`}>
      {shorten(query.trim() || "(empty)", 300)}
    </a>
  );
  return (
    <Page title="History" tools={<Search label="Filter queries" onInput={setSought} />}>
      <Alert problem={problem} />
      {value && (
        <Table
          items={found.slice(0, shown)}
          id={(it) => it.queryId}
          empty="No queries."
          columns={[
            { title: "Started", cell: (it) => moment(it.startTime) },
            { title: "State", cell: (it) => <Badge state={it.state} /> },
            { title: "Query", style: "wide", cell: link },
            { title: "User", cell: (it) => it.user },
            { title: "Time", style: "number", cell: (it) => duration(it.totalNanos) },
            { title: "Rows", style: "number", cell: rowsOrCancel },
          ]}
        />
      )}
      {found.length > shown && (
        <button type="button" onClick={() => setShown(shown + SHOWN_STEP)}>
          Show more
        </button>
      )}
    </Page>
  );
}
