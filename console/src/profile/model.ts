// A profile, as the server gives it.

export interface Operator {
  operatorId: number;
  operatorTypeName: string;
  label: string;
  parent: number | null;
  records: number | null;
  estimatedRecords: number;
  setupNanos: number;
  processNanos: number;
  peakLocalMemoryAllocated: number;
  spilledBytes: number;
  scan?: Record<"rows" | "files" | "prunedFiles" | "splits" | "prunedSplits" | "cacheHits" | "cacheMisses", number>;
}

export interface Fragment {
  majorFragmentId: number;
  label: string;
  parent: number | null;
  minorFragmentProfile: { operatorProfile: Operator[] }[];
}

export interface Pipeline {
  description: string;
  node?: string;
  records: number;
  nanos: number;
  compileNanos: number;
  compiled: boolean;
}

export interface Profile {
  queryId: string;
  query: string;
  user: string;
  foreman: string;
  state: string;
  error: string | null;
  sqlState: string | null;
  start: number;
  end: number | null;
  planNanos: number;
  queueNanos: number;
  compileNanos: number;
  executeNanos: number;
  totalNanos: number;
  rows: number;
  peakMemoryBytes: number;
  spilledBytes: number;
  progress: number;
  fragmentProfile: Fragment[];
  pipelines: Pipeline[];
}

export const operatorsOf = (fragment: Fragment) => fragment.minorFragmentProfile.flatMap((it) => it.operatorProfile);
export const timeOf = (operator: Operator) => operator.setupNanos + operator.processNanos;
/** Its label without its kind. */
export const detailOf = (operator: Operator) => operator.label.slice(operator.operatorTypeName.length).trim();
