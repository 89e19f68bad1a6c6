//! Catalogs of the things that files do not have. Clients join with them, so they exist and are empty.

use super::SystemTable;

pub(super) const TABLES: &[SystemTable] = &[
    SystemTable::empty(
        "pg_amop",
        "oid oid, amopfamily oid, amoplefttype oid, amoprighttype oid, amopstrategy int2, amoppurpose char,
         amopopr oid, amopmethod oid, amopsortfamily oid",
    )
    .with_oid(2602),
    SystemTable::empty(
        "pg_amproc",
        "oid oid, amprocfamily oid, amproclefttype oid, amprocrighttype oid, amprocnum int2, amproc regproc",
    )
    .with_oid(2603),
    SystemTable::empty(
        "pg_available_extensions",
        "name name, default_version text, installed_version text, comment text",
    ),
    SystemTable::empty(
        "pg_constraint",
        "oid oid, conname name, connamespace oid, contype char, condeferrable bool, condeferred bool,
         conenforced bool, convalidated bool, conrelid oid, contypid oid, conindid oid, conparentid oid,
         confrelid oid, confupdtype char, confdeltype char, confmatchtype char, conislocal bool, coninhcount int2,
         connoinherit bool, conperiod bool, conkey _int2, confkey _int2, conpfeqop _oid, conppeqop _oid,
         conffeqop _oid, confdelsetcols _int2, conexclop _oid, conbin text",
    )
    .with_oid(2606),
    SystemTable::empty(
        "pg_conversion",
        "oid oid, conname name, connamespace oid, conowner oid, conforencoding int4, contoencoding int4,
         conproc regproc, condefault bool",
    )
    .with_oid(2607),
    SystemTable::empty("pg_db_role_setting", "setdatabase oid, setrole oid, setconfig _text").with_oid(2964),
    SystemTable::empty(
        "pg_default_acl",
        "oid oid, defaclrole oid, defaclnamespace oid, defaclobjtype char, defaclacl _text",
    )
    .with_oid(826),
    SystemTable::empty("pg_enum", "oid oid, enumtypid oid, enumsortorder float4, enumlabel name").with_oid(3501),
    SystemTable::empty(
        "pg_event_trigger",
        "oid oid, evtname name, evtevent name, evtowner oid, evtfoid oid, evtenabled char, evttags _text",
    )
    .with_oid(3466),
    SystemTable::empty(
        "pg_extension",
        "oid oid, extname name, extowner oid, extnamespace oid, extrelocatable bool, extversion text, extconfig _oid,
         extcondition _text",
    )
    .with_oid(3079),
    SystemTable::empty(
        "pg_foreign_data_wrapper",
        "oid oid, fdwname name, fdwowner oid, fdwhandler oid, fdwvalidator oid, fdwacl _text, fdwoptions _text",
    )
    .with_oid(2328),
    SystemTable::empty(
        "pg_foreign_server",
        "oid oid, srvname name, srvowner oid, srvfdw oid, srvtype text, srvversion text, srvacl _text,
         srvoptions _text",
    )
    .with_oid(1417),
    SystemTable::empty("pg_foreign_table", "ftrelid oid, ftserver oid, ftoptions _text").with_oid(3118),
    SystemTable::empty(
        "pg_index",
        "indexrelid oid, indrelid oid, indnatts int2, indnkeyatts int2, indisunique bool, indnullsnotdistinct bool,
         indisprimary bool, indisexclusion bool, indimmediate bool, indisclustered bool, indisvalid bool,
         indcheckxmin bool, indisready bool, indislive bool, indisreplident bool, indkey _int2, indcollation _oid,
         indclass _oid, indoption _int2, indexprs text, indpred text",
    )
    .with_oid(2610),
    SystemTable::empty("pg_indexes", "schemaname name, tablename name, indexname name, tablespace name, indexdef text"),
    SystemTable::empty("pg_inherits", "inhrelid oid, inhparent oid, inhseqno int4, inhdetachpending bool")
        .with_oid(2611),
    SystemTable::empty("pg_init_privs", "objoid oid, classoid oid, objsubid int4, privtype char, initprivs _text")
        .with_oid(3394),
    SystemTable::empty("pg_largeobject_metadata", "oid oid, lomowner oid, lomacl _text").with_oid(2995),
    SystemTable::empty(
        "pg_locks",
        "locktype text, database oid, relation oid, page int4, tuple int2, virtualxid text, transactionid oid,
         classid oid, objid oid, objsubid int2, virtualtransaction text, pid int4, mode text, granted bool,
         fastpath bool, waitstart timestamptz",
    ),
    SystemTable::empty(
        "pg_matviews",
        "schemaname name, matviewname name, matviewowner name, tablespace name, hasindexes bool, ispopulated bool,
         definition text",
    ),
    SystemTable::empty(
        "pg_opclass",
        "oid oid, opcmethod oid, opcname name, opcnamespace oid, opcowner oid, opcfamily oid, opcintype oid,
         opcdefault bool, opckeytype oid",
    )
    .with_oid(2616),
    SystemTable::empty("pg_opfamily", "oid oid, opfmethod oid, opfname name, opfnamespace oid, opfowner oid")
        .with_oid(2753),
    SystemTable::empty("pg_parameter_acl", "oid oid, parname text, paracl _text").with_oid(6243),
    SystemTable::empty(
        "pg_partitioned_table",
        "partrelid oid, partstrat char, partnatts int2, partdefid oid, partattrs _int2, partclass _oid,
         partcollation _oid, partexprs text",
    )
    .with_oid(3350),
    SystemTable::empty(
        "pg_policies",
        "schemaname name, tablename name, policyname name, permissive text, roles _name, cmd text, qual text,
         with_check text",
    ),
    SystemTable::empty(
        "pg_policy",
        "oid oid, polname name, polrelid oid, polcmd char, polpermissive bool, polroles _oid, polqual text,
         polwithcheck text",
    )
    .with_oid(3256),
    SystemTable::empty(
        "pg_prepared_xacts",
        "transaction oid, gid text, prepared timestamptz, owner name, database name",
    ),
    SystemTable::empty(
        "pg_publication",
        "oid oid, pubname name, pubowner oid, puballtables bool, pubinsert bool, pubupdate bool, pubdelete bool,
         pubtruncate bool, pubviaroot bool, pubgencols char",
    )
    .with_oid(6104),
    SystemTable::empty("pg_publication_namespace", "oid oid, pnpubid oid, pnnspid oid").with_oid(6237),
    SystemTable::empty("pg_publication_rel", "oid oid, prpubid oid, prrelid oid, prqual text, prattrs _int2")
        .with_oid(6106),
    SystemTable::empty(
        "pg_publication_tables",
        "pubname name, schemaname name, tablename name, attnames _name, rowfilter text",
    ),
    SystemTable::empty(
        "pg_range",
        "rngtypid oid, rngsubtype oid, rngmultitypid oid, rngcollation oid, rngsubopc oid, rngcanonical regproc,
         rngsubdiff regproc",
    )
    .with_oid(3541),
    SystemTable::empty(
        "pg_replication_slots",
        "slot_name name, plugin name, slot_type text, datoid oid, database name, temporary bool, active bool,
         active_pid int4, xmin oid, catalog_xmin oid, restart_lsn text, confirmed_flush_lsn text, wal_status text,
         safe_wal_size int8, two_phase bool, two_phase_at text, inactive_since timestamptz, conflicting bool,
         invalidation_reason text, failover bool, synced bool",
    ),
    SystemTable::empty("pg_rules", "schemaname name, tablename name, rulename name, definition text"),
    SystemTable::empty("pg_seclabel", "objoid oid, classoid oid, objsubid int4, provider text, label text")
        .with_oid(3596),
    SystemTable::empty(
        "pg_sequence",
        "seqrelid oid, seqtypid oid, seqstart int8, seqincrement int8, seqmax int8, seqmin int8, seqcache int8,
         seqcycle bool",
    )
    .with_oid(2224),
    SystemTable::empty(
        "pg_sequences",
        "schemaname name, sequencename name, sequenceowner name, data_type regtype, start_value int8, min_value int8,
         max_value int8, increment_by int8, cycle bool, cache_size int8, last_value int8",
    ),
    SystemTable::empty(
        "pg_shdepend",
        "dbid oid, classid oid, objid oid, objsubid int4, refclassid oid, refobjid oid, deptype char",
    )
    .with_oid(1214),
    SystemTable::empty("pg_shdescription", "objoid oid, classoid oid, description text").with_oid(2396),
    SystemTable::empty("pg_shseclabel", "objoid oid, classoid oid, provider text, label text").with_oid(3592),
    SystemTable::empty(
        "pg_statistic_ext",
        "oid oid, stxrelid oid, stxname name, stxnamespace oid, stxowner oid, stxkeys _int2, stxstattarget int2,
         stxkind _char, stxexprs text",
    )
    .with_oid(3381),
    SystemTable::empty(
        "pg_subscription",
        "oid oid, subdbid oid, subskiplsn text, subname name, subowner oid, subenabled bool, subbinary bool,
         substream char, subtwophasestate char, subdisableonerr bool, subpasswordrequired bool, subrunasowner bool,
         subfailover bool, subconninfo text, subslotname name, subsynccommit text, subpublications _text,
         suborigin text",
    )
    .with_oid(6100),
    SystemTable::empty("pg_transform", "oid oid, trftype oid, trflang oid, trffromsql regproc, trftosql regproc")
        .with_oid(3576),
    SystemTable::empty(
        "pg_trigger",
        "oid oid, tgrelid oid, tgparentid oid, tgname name, tgfoid oid, tgtype int2, tgenabled char,
         tgisinternal bool, tgconstrrelid oid, tgconstrindid oid, tgconstraint oid, tgdeferrable bool,
         tginitdeferred bool, tgnargs int2, tgattr _int2, tgargs bytea, tgqual text, tgoldtable name, tgnewtable name",
    )
    .with_oid(2620),
    SystemTable::empty("pg_ts_config", "oid oid, cfgname name, cfgnamespace oid, cfgowner oid, cfgparser oid")
        .with_oid(3602),
    SystemTable::empty("pg_ts_config_map", "mapcfg oid, maptokentype int4, mapseqno int4, mapdict oid").with_oid(3603),
    SystemTable::empty(
        "pg_ts_dict",
        "oid oid, dictname name, dictnamespace oid, dictowner oid, dicttemplate oid, dictinitoption text",
    )
    .with_oid(3600),
    SystemTable::empty(
        "pg_ts_parser",
        "oid oid, prsname name, prsnamespace oid, prsstart regproc, prstoken regproc, prsend regproc,
         prsheadline regproc, prslextype regproc",
    )
    .with_oid(3601),
    SystemTable::empty(
        "pg_ts_template",
        "oid oid, tmplname name, tmplnamespace oid, tmplinit regproc, tmpllexize regproc",
    )
    .with_oid(3764),
    SystemTable::empty("pg_user_mapping", "oid oid, umuser oid, umserver oid, umoptions _text").with_oid(1418),
    SystemTable::empty(
        "pg_user_mappings",
        "umid oid, srvid oid, srvname name, umuser oid, usename name, umoptions _text",
    ),
];
