// The cluster's nodes, and how busy the one that serves the console is.

import { get } from "../api.ts";
import { bytes, count } from "../format.ts";
import { Alert, Badge, Page, Table, useLoaded } from "../parts.tsx";

interface Node {
  address: string;
  userPort: string;
  httpPort: string;
  version: string;
  state: string;
  current: boolean;
}

interface Metrics {
  gauges: Record<string, { value: number }>;
  counters: Record<string, { count: number }>;
}

function Tile({ title, value, note, share }: { title: string; value: string; note: string; share?: number }) {
  return (
    <div class="card tile">
      <h3>{title}</h3>
      <strong>{value}</strong>
      <span class="muted">{note}</span>
      {share !== undefined && <progress aria-label={title} value={share} />}
    </div>
  );
}

function Load({ gauges, counters }: Metrics) {
  const gauge = (name: string) => gauges[name]?.value ?? 0;
  const ended = (state: string) => count(counters[`queries_${state}`]?.count ?? 0);
  const [used, limit] = [gauge("memory_used_bytes"), gauge("memory_limit_bytes")];
  const [busy, threads] = [gauge("threads_busy"), gauge("threads")];
  return (
    <div class="tiles">
      <Tile
        title="Memory"
        value={bytes(used)}
        note={`of ${bytes(limit)}; queries hold ${bytes(gauge("query_memory_bytes"))}`}
        share={used / limit}
      />
      <Tile title="Busy threads" value={count(busy)} note={`of ${count(threads)}`} share={busy / threads} />
      <Tile
        title="Running queries"
        value={count(gauge("queries_running"))}
        note={`${count(gauge("queries_queued"))} queued`}
      />
      <Tile
        title="Completed queries"
        value={ended("completed")}
        note={`${ended("failed")} failed, ${ended("canceled")} canceled`}
      />
      <Tile title="Spill files" value={bytes(gauge("spill_bytes"))} note="on disk now" />
    </div>
  );
}

export function Nodes() {
  const load = () => Promise.all([get<{ drillbits: Node[] }>("cluster.json"), get<Metrics>("status/metrics")]);
  const { value, problem } = useLoaded(load, () => 2000);
  const name = ({ address, current }: Node) => (
    <>
      <strong>{address}</strong> {current && <span class="muted">this node</span>}
    </>
  );
  return (
    <Page title="Nodes">
      <Alert problem={problem} />
      {value && (
        <>
          <Table
            items={value[0].drillbits}
            id={(it) => `${it.address}:${it.userPort}`}
            empty="No nodes."
            columns={[
              { title: "Node", style: "wide", cell: name },
              { title: "State", cell: (it) => <Badge state={it.state} /> },
              { title: "SQL port", style: "number", cell: (it) => it.userPort },
              { title: "HTTP port", style: "number", cell: (it) => it.httpPort },
              { title: "Version", cell: (it) => it.version },
            ]}
          />
          <h2>This node</h2>
          <Load {...value[1]} />
        </>
      )}
    </Page>
  );
}
