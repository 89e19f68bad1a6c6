// One query's profile. It is read again and again while the query runs.

import { useState } from "preact/hooks";
import { cancelQuery, get } from "../api.ts";
import { bytes, count, duration, moment, percent } from "../format.ts";
import { Alert, Badge, Page, Table, useLoaded } from "../parts.tsx";
import { edit } from "../query/page.tsx";
import { PlanGraph } from "./graph.tsx";
import { detailOf, type Operator, operatorsOf, type Pipeline, type Profile, timeOf } from "./model.ts";

function Facts({ facts, style }: { facts: Record<string, string>; style: string }) {
  return (
    <dl class={style}>
      {Object.entries(facts).map(([name, value]) => (
        <div key={name}>
          <dt>{name}</dt>
          <dd>{value}</dd>
        </div>
      ))}
    </dl>
  );
}

function Details({ operator }: { operator: Operator }) {
  const { records, scan } = operator;
  const part = (some: number, others: number) => `${count(some)} of ${count(some + others)}`;
  const facts = {
    Rows: records === null ? "not counted" : count(records),
    Estimated: count(operator.estimatedRecords),
    "Time in pipelines": duration(operator.processNanos),
    "Time to set up": duration(operator.setupNanos),
    Memory: bytes(operator.peakLocalMemoryAllocated),
    Spilled: bytes(operator.spilledBytes),
    ...(scan && {
      "Rows to read": count(scan.rows),
      "Files pruned": part(scan.prunedFiles, scan.files),
      "Splits pruned": part(scan.prunedSplits, scan.splits),
      "Cache hits": part(scan.cacheHits, scan.cacheMisses),
    }),
  };
  return (
    <aside class="card details" aria-label="Operator">
      <h2>{operator.operatorTypeName}</h2>
      <pre>{detailOf(operator)}</pre>
      <Facts facts={facts} style="list" />
    </aside>
  );
}

function Plans({ profile: { fragmentProfile, pipelines } }: { profile: Profile }) {
  const [chosen, setChosen] = useState<number>();
  const operators = fragmentProfile.flatMap(operatorsOf).sort((a, b) => timeOf(b) - timeOf(a));
  const selected = operators.find(({ operatorId }) => operatorId === chosen) ?? operators[0];
  if (!selected) return <p class="card empty">This query has run no plan.</p>;
  const node = { title: "Node", cell: (it: Pipeline) => it.node };
  return (
    <>
      <div class="beside">
        <PlanGraph
          fragments={fragmentProfile.filter((it) => operatorsOf(it).length > 0)}
          selected={selected}
          onSelect={setChosen}
        />
        <Details operator={selected} />
      </div>
      <Table
        items={pipelines}
        id={(it) => pipelines.indexOf(it)}
        empty="No pipeline has started."
        columns={[
          { title: "Pipeline", style: "wide", cell: (it) => it.description },
          ...(pipelines.some((it) => it.node) ? [node] : []),
          { title: "Ran", cell: (it) => (it.compiled ? "compiled" : "interpreted") },
          { title: "Rows", style: "number", cell: (it) => count(it.records) },
          { title: "Compiling", style: "number", cell: (it) => duration(it.compileNanos) },
          { title: "Time", style: "number", cell: (it) => duration(it.nanos) },
        ]}
      />
    </>
  );
}

export function ProfilePage({ id }: { id: string }) {
  const load = () => get<Profile>(`profiles/${encodeURIComponent(id)}.json`);
  const { value: profile, problem, act } = useLoaded(load, (profile) => (profile?.end === null ? 500 : undefined));
  const tools = profile && (
    <>
      <Badge state={profile.state} />
      <span class="muted">
        {profile.user} on {profile.foreman}, {moment(profile.start)}
      </span>
      <span class="spring" />
      {profile.end === null && (
        <button type="button" class="danger" onClick={() => act(cancelQuery(id))}>
          Cancel
        </button>
      )}
      <button type="button" onClick={() => edit(profile.query)}>
        Open in the editor
      </button>
      <a href={`profiles/${profile.queryId}.json`}>JSON</a>
    </>
  );
  return (
    <Page title="Profile" tools={tools}>
      <Alert problem={problem} />
      {profile && (
        <>
          <pre class="card sql">{profile.query}</pre>
          {profile.error && <Alert problem={{ errorMessage: profile.error, sqlState: profile.sqlState ?? "" }} />}
          <Facts
            style="card figures"
            facts={{
              Total: duration(profile.totalNanos),
              Planning: duration(profile.planNanos),
              Queued: duration(profile.queueNanos),
              Running: duration(profile.executeNanos),
              Compiling: duration(profile.compileNanos),
              ...(profile.end === null ? { Read: percent(profile.progress) } : { Rows: count(profile.rows) }),
              Memory: bytes(profile.peakMemoryBytes),
              Spilled: bytes(profile.spilledBytes),
            }}
          />
          <Plans profile={profile} />
        </>
      )}
    </Page>
  );
}
