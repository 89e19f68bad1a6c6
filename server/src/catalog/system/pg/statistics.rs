//! PostgreSQL's counters and estimates. Wimble keeps none, and tools join with these for hints, so they are empty.

use super::SystemTable;

const TABLE_COUNTERS: &str =
    "relid oid, schemaname name, relname name, seq_scan int8, last_seq_scan timestamptz, seq_tup_read int8,
     idx_scan int8, last_idx_scan timestamptz, idx_tup_fetch int8, n_tup_ins int8, n_tup_upd int8,
     n_tup_del int8, n_tup_hot_upd int8, n_tup_newpage_upd int8, n_live_tup int8, n_dead_tup int8,
     n_mod_since_analyze int8, n_ins_since_vacuum int8, last_vacuum timestamptz, last_autovacuum timestamptz,
     last_analyze timestamptz, last_autoanalyze timestamptz, vacuum_count int8, autovacuum_count int8,
     analyze_count int8, autoanalyze_count int8, total_vacuum_time float8, total_autovacuum_time float8,
     total_analyze_time float8, total_autoanalyze_time float8";

pub(super) const TABLES: &[SystemTable] = &[
    SystemTable::empty("pg_stat_all_tables", TABLE_COUNTERS),
    SystemTable::empty("pg_stat_user_tables", TABLE_COUNTERS),
    SystemTable::empty(
        "pg_stat_database",
        "datid oid, datname name, numbackends int4, xact_commit int8, xact_rollback int8, blks_read int8,
         blks_hit int8, tup_returned int8, tup_fetched int8, tup_inserted int8, tup_updated int8, tup_deleted int8,
         conflicts int8, temp_files int8, temp_bytes int8, deadlocks int8, checksum_failures int8,
         checksum_last_failure timestamptz, blk_read_time float8, blk_write_time float8, session_time float8,
         active_time float8, idle_in_transaction_time float8, sessions int8, sessions_abandoned int8,
         sessions_fatal int8, sessions_killed int8, parallel_workers_to_launch int8, parallel_workers_launched int8,
         stats_reset timestamptz",
    ),
    SystemTable::empty(
        "pg_stat_replication",
        "pid int4, usesysid oid, usename name, application_name text, client_addr text, client_hostname text,
         client_port int4, backend_start timestamptz, backend_xmin oid, state text, sent_lsn text, write_lsn text,
         flush_lsn text, replay_lsn text, write_lag interval, flush_lag interval, replay_lag interval,
         sync_priority int4, sync_state text, reply_time timestamptz",
    ),
    SystemTable::empty(
        "pg_stat_user_indexes",
        "relid oid, indexrelid oid, schemaname name, relname name, indexrelname name, idx_scan int8,
         last_idx_scan timestamptz, idx_tup_read int8, idx_tup_fetch int8",
    ),
    SystemTable::empty(
        "pg_statio_user_tables",
        "relid oid, schemaname name, relname name, heap_blks_read int8, heap_blks_hit int8, idx_blks_read int8,
         idx_blks_hit int8, toast_blks_read int8, toast_blks_hit int8, tidx_blks_read int8, tidx_blks_hit int8",
    ),
    SystemTable::empty(
        "pg_stats",
        "schemaname name, tablename name, attname name, inherited bool, null_frac float4, avg_width int4,
         n_distinct float4, most_common_vals _text, most_common_freqs _float4, histogram_bounds _text,
         correlation float4, most_common_elems _text, most_common_elem_freqs _float4, elem_count_histogram _float4,
         range_length_histogram _text, range_empty_frac float4, range_bounds_histogram _text",
    ),
];
