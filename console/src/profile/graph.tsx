// A plan's operators, boxed by fragment. Rows flow upward, and the more time an operator took the warmer it is.

import { Graph, layout } from "@dagrejs/dagre";
import { useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";
import { duration, percent, roughly } from "../format.ts";
import { IconButton } from "../parts.tsx";
import { detailOf, type Fragment, type Operator, operatorsOf, timeOf } from "./model.ts";

/** In pixels. */
const BOX = { width: 240, height: 66 };
const ZOOM_STEP = 1.25;
/** A plan is not shrunk further to make it fit, since it could not be read. */
const FITTED_ZOOM_MIN = 0.6;

/** The operators that take a fragment's rows. */
function readers(fragment: Fragment, all: Fragment[]): number[] {
  const shared = fragment.label.match(/^With (cte\d+):/)?.[1];
  if (!shared) return fragment.parent === null ? [] : [fragment.parent];
  // A script has several plans, and each numbers its own.
  const planOf = (it: Fragment) => all.slice(0, all.indexOf(it) + 1).findLast(({ label }) => /^Output/.test(label));
  const scans = all.filter((other) => planOf(other) === planOf(fragment)).flatMap(operatorsOf);
  return scans.filter(({ label }) => label.startsWith(`CteScan ${shared} `)).map(({ operatorId }) => operatorId);
}

function arrange(fragments: Fragment[]) {
  const graph = new Graph({ compound: true });
  graph.setGraph({ rankdir: "TB", nodesep: 28, ranksep: 36, marginx: 14, marginy: 14 });
  for (const fragment of fragments) {
    graph.setNode(`fragment ${fragment.majorFragmentId}`, {});
    const operators = operatorsOf(fragment);
    for (const { operatorId, parent } of operators) {
      graph.setNode(`${operatorId}`, { ...BOX });
      graph.setParent(`${operatorId}`, `fragment ${fragment.majorFragmentId}`);
      for (const above of parent === null ? readers(fragment, fragments) : [parent]) {
        graph.setEdge(`${above}`, `${operatorId}`, {});
      }
    }
  }
  layout(graph);
  return graph;
}

interface Props {
  fragments: Fragment[];
  selected: Operator | undefined;
  onSelect: (id: number) => void;
}

export function PlanGraph({ fragments, selected, onSelect }: Props) {
  const operators = fragments.flatMap(operatorsOf);
  const graph = useMemo(() => arrange(fragments), [operators.length]);
  const [zoom, setZoom] = useState(1);
  const total = operators.reduce((sum, operator) => sum + timeOf(operator), 0) || 1;
  const { width, height } = graph.graph();
  const view = useRef<HTMLDivElement>(null);
  useLayoutEffect(() => {
    setZoom(Math.max(FITTED_ZOOM_MIN, Math.min(1, (view.current?.clientWidth ?? 0) / (width ?? 1))));
  }, [width]);
  const place = (id: string) => {
    const { x, y, width, height } = graph.node(id);
    return { left: `${x - width / 2}px`, top: `${y - height / 2}px`, width: `${width}px`, height: `${height}px` };
  };
  const edge = ({ v, w }: { v: string; w: string }) => {
    const [above, below] = [graph.node(v), graph.node(w)];
    const [top, bottom] = [above.y + BOX.height / 2, below.y - BOX.height / 2];
    const rows = operators.find(({ operatorId }) => `${operatorId}` === w)?.records ?? 0;
    const path = `M${above.x} ${top}C${above.x} ${bottom} ${below.x} ${top} ${below.x} ${bottom}`;
    return <path key={w} d={path} stroke-width={1 + Math.log10(rows + 1) * 0.7} />;
  };
  return (
    <div class="card graph">
      <div class="tools">
        <h2>Plan</h2>
        <span class="muted spring">Rows flow upward. The warmer an operator, the more of the time it took.</span>
        <IconButton icon="minus" label="Zoom out" onClick={() => setZoom(zoom / ZOOM_STEP)} />
        <IconButton icon="plus" label="Zoom in" onClick={() => setZoom(zoom * ZOOM_STEP)} />
      </div>
      <div class="view" ref={view}>
        <div class="plan" style={{ width: `${width}px`, height: `${height}px`, zoom: `${zoom}` }}>
          {fragments.map(({ majorFragmentId: id, label }) => (
            <div key={id} class="fragment" style={place(`fragment ${id}`)} title={label}>
              Fragment {id}
            </div>
          ))}
          <svg width={width} height={height} aria-hidden="true">
            {graph.edges().map(edge)}
          </svg>
          {operators.map((operator) => {
            const { operatorId, operatorTypeName, records, estimatedRecords } = operator;
            const share = timeOf(operator) / total;
            return (
              <button
                key={operatorId}
                type="button"
                class="operator"
                aria-pressed={operator === selected}
                style={{ ...place(`${operatorId}`), "--share": share }}
                onClick={() => onSelect(operatorId)}
              >
                <span>
                  <strong>{operatorTypeName}</strong>
                  <b>{percent(share)}</b>
                </span>
                <code>{detailOf(operator)}</code>
                <span class="muted">
                  <span>
                    {records !== null && `${roughly(records)} ${records === 1 ? "row" : "rows"}, `}est.{" "}
                    {roughly(estimatedRecords)}
                  </span>
                  {duration(timeOf(operator))}
                </span>
              </button>
            );
          })}
        </div>
      </div>
    </div>
  );
}
