//! The options of `env`, the databases, FakeSource and `schema`, one to a line.

use super::Takes::{self, Any, Block, Blocks, Bool, Choice, Int, List, Map, Text};
use super::{Declared, Section};

const INT_MAX: i64 = i32::MAX as i64;
const ANY_INT: Takes = Int(i32::MIN as i64, INT_MAX);
pub(super) const COUNT: Takes = Int(0, INT_MAX);
const POSITIVE: Takes = Int(1, INT_MAX);
const POSITIVE_LONG: Takes = Int(1, i64::MAX);

pub(super) const fn compiled(name: &'static str, takes: Takes, about: &'static str) -> Declared {
    Declared {
        name,
        later: None,
        older: None,
        takes,
        default: None,
        is_required: false,
        is_setting: false,
        about,
    }
}

pub(super) const fn setting(name: &'static str, takes: Takes, about: &'static str) -> Declared {
    Declared {
        is_setting: true,
        ..compiled(name, takes, about)
    }
}

impl Declared {
    pub(super) const fn or(self, default: &'static str) -> Self {
        Self {
            default: Some(default),
            ..self
        }
    }

    pub(super) const fn required(self) -> Self {
        Self {
            is_required: true,
            ..self
        }
    }

    pub(super) const fn later(self, name: &'static str) -> Self {
        Self {
            later: Some(name),
            ..self
        }
    }

    pub(super) const fn older(self, name: &'static str) -> Self {
        Self {
            older: Some(name),
            ..self
        }
    }
}

#[rustfmt::skip]
pub static ENV: Section = Section {
    title: "env",
    groups: &[&[
        setting("job.name", Text, "Names the job in its checkpoints. The default is the file's name."),
        compiled("job.mode", Choice(&["BATCH", "STREAMING"]), "Whether the job ends with its input.").or("BATCH"),
        setting("parallelism", POSITIVE, "Readers per source, and writers per sink. A stream's writers share its independent changes.").or("1"),
        setting("checkpoint.interval", POSITIVE_LONG, "Milliseconds between checkpoints."),
        setting("checkpoint.timeout", POSITIVE_LONG, "Milliseconds that a stored checkpoint may take. Without it, there is no limit."),
        setting("job.retry.times", COUNT, "Restarts after a transient error, where they are harmless.").or("3"),
        setting("job.retry.interval.seconds", COUNT, "The pause before a restart.").or("3"),
        setting("read_limit.rows_per_second", POSITIVE_LONG, "A limit for each reader."),
        setting("read_limit.bytes_per_second", POSITIVE_LONG, "A limit for each reader."),
        setting("jars", Text, "JDBC drivers: jars or folders, between semicolons."),
        compiled("shade.identifier", Text, "`base64` says that the job's secrets are encoded."),
        compiled("shade.options", List, "More keys that hold secrets."),
        setting("sink.flush.interval", Int(0, i64::MAX), "The default for each sink's `batch_interval_ms`. To change it at start-up, set the sink's option."),
    ]],
    ignored: &["custom_parameters", "tag_filter", "savemode.execute.location", "execution.*", "flink.*", "spark.*"],
};

#[rustfmt::skip]
pub(super) const SOURCE: &[Declared] = &[
    compiled("plugin_output", Text, "The name by which others read this source.").older("result_table_name"),
    setting("parallelism", POSITIVE, "Readers, in place of the job's number."),
];

#[rustfmt::skip]
pub(super) const SINK: &[Declared] = &[
    compiled("plugin_input", List, "The sources or transforms that it reads. Several form a union.").older("source_table_name"),
];

#[rustfmt::skip]
const CONNECTION: &[Declared] = &[
    setting("url", Text, "The JDBC URL. Its prefix picks the database.").older("base-url").required(),
    setting("user", Text, "The account to log in with.").later("username"),
    setting("password", Any, "Never stored in a binary."),
    setting("properties", Map, "More parameters for the driver, as in the URL."),
    setting("connection_check_timeout_sec", COUNT, "How long a check of the connection may take. A silent server is noticed within twice this.").or("30"),
    compiled("driver", Text, "The driver's Java class. Only a database without a dialect needs it."),
    compiled("use_jdbc_driver", Bool, "sinkc's own. Goes through the driver's jar where sinkc has a native route.").or("false"),
    compiled("dialect", Text, "Picks the database, whatever the URL says."),
    compiled("compatible_mode", Text, "A variant of the database: `postgresLow`, `starrocks`, `doris`, `tidb`, or for OceanBase `mysql` or `oracle`.").older("compatibleMode"),
];

#[rustfmt::skip]
pub const SELECTION: &[Declared] = &[
    setting("table_path", Text, "The table to read: `db.table`, `schema.table` or `db.schema.table`."),
    setting("query", Text, "The rows to read. If `table_path` is set too, it gives the table's name and keys."),
    compiled("use_regex", Bool, "`table_path` is a pattern.").or("false"),
    setting("partition_column", Text, "The column by which the table is split among the readers. Without it, a key column is used."),
    setting("partition_num", POSITIVE, "The greatest number of splits. Without it, each reader gets one."),
    setting("partition_lower_bound", Text, "The least value of `partition_column`."),
    setting("partition_upper_bound", Text, "The greatest value of `partition_column`."),
    setting("incremental_column", Text, "sinkc's own. A run reads only the rows where this column is at or past the last run's watermark."),
    setting("incremental_overlap", Int(0, i64::MAX), "sinkc's own. Each run starts this far before the watermark, in seconds or in the units of a number. It is required where sinkc cannot see open transactions."),
];

#[rustfmt::skip]
pub static JDBC_SOURCE: Section = Section {
    title: "the Jdbc source",
    groups: &[CONNECTION, SELECTION, &[
        compiled("table_list", Blocks, "Several tables or queries, in place of `table_path` and `query`."),
        setting("where_condition", Text, "A filter for every table. It starts with `where`."),
        setting("split.size", POSITIVE, "The fewest rows in a split, where there is no `partition_column`."),
        setting("enable_concurrent_read", Bool, "False reads each table in one split. True keeps several readers even where they cannot see the same moment."),
        compiled("int_type_narrowing", Bool, "MySQL's `TINYINT(1)` is a boolean.").or("true"),
        compiled("decimal_type_narrowing", Bool, "A `NUMBER` of up to 18 digits and no fraction is an integer.").or("true"),
        compiled("handle_blob_as_string", Bool, "Blobs are read as text.").or("false"),
        compiled("schema-changes.enabled", Bool, "sinkc's own. A target gets the columns that it lacks, and those that are too narrow are widened.").or("false"),
    ], SOURCE],
    ignored: &[
        "fetch_size", "use_select_count", "skip_analyze", "split.even-distribution.factor.*",
        "split.sample-sharding.threshold", "split.inverse-sampling.rate", "split.string_split_mode*",
        "connection.pool.size", "connect_timeout_ms", "socket_timeout_ms",
    ],
};

pub static TABLE_LIST: Section = Section {
    title: "an entry of `table_list`",
    groups: &[SELECTION],
    ignored: &["use_select_count", "skip_analyze"],
};

#[rustfmt::skip]
const CDC: &[Declared] = &[
    compiled("table-names", List, "The tables to capture: `db.table`, or on PostgreSQL `db.schema.table`."),
    compiled("table-pattern", Text, "In place of `table-names`: a regular expression for that whole name."),
    setting("table-exclude-pattern", Text, "sinkc's own. A regular expression for the whole names of the tables to leave out."),
    compiled("database-pattern", Text, "A regular expression for the databases in which `table-pattern` looks."),
    compiled("database-names", List, "The databases in which `table-pattern` looks. PostgreSQL captures only the first."),
    compiled("table-names-config", Blocks, "Other keys for some of the tables."),
    compiled("schema-changes.enabled", Bool, "The targets follow changes of schema, and new tables that match join the job.").older("debezium.include.schema.changes").or("false"),
    compiled("schema-changes.include", List, "The only changes of columns that the targets follow: `add.column`, `drop.column`, `modify.column` for a new type, `change.column` for a new name, or `update.columns` for all four."),
    compiled("schema-changes.exclude", List, "The changes that they do not follow, even if they are included."),
    compiled("format", Choice(&["DEFAULT", "COMPATIBLE_DEBEZIUM_JSON"]), "Only `DEFAULT` is supported.").or("DEFAULT"),
    compiled("debezium.column.include.list", Text, "Regular expressions between commas. Only the columns that match are copied: `db.table.column`, or on PostgreSQL `schema.table.column`.").older("debezium.column.whitelist"),
    compiled("debezium.column.exclude.list", Text, "Regular expressions in the same form. The columns that match are left out.").older("debezium.column.blacklist"),
    setting("debezium.skipped.operations", List, "The changes to leave out: `c` for inserts, `u`, `d`, and `t` for a TRUNCATE.").or("none"),
    setting("split.size", POSITIVE, "The fewest rows in a split of the snapshot.").later("snapshot.split.size"),
    setting("enable_concurrent_read", Bool, "False reads each table's snapshot in one split.").or("true"),
];

#[rustfmt::skip]
const CDC_IGNORED: &[&str] = &[
    "exactly_once", "server-time-zone", "snapshot.fetch.size", "incremental.parallelism", "connect.timeout.ms",
    "connect.max-retries", "connection.pool.size", "chunk-key.even-distribution.factor.*", "sample-sharding.threshold",
    "inverse-sampling.rate", "split.allow-sampling", "require-replica-identity-full",
    "debezium.connect.*", "debezium.database.history*", "debezium.database.serverTimezone", "debezium.heartbeat.*",
    "debezium.max.batch.size", "debezium.max.queue.*", "debezium.min.row.count.to.stream.results", "debezium.plugin.name",
    "debezium.poll.interval.ms", "debezium.provide.transaction.metadata", "debezium.publication.autocreate.mode",
    "debezium.schema.history.*", "debezium.slot.max.retries", "debezium.slot.retry.delay.ms", "debezium.snapshot.fetch.size",
    "debezium.snapshot.lock*", "debezium.snapshot.max.threads", "debezium.status.update.interval.ms", "debezium.tombstones.on.delete",
];

#[rustfmt::skip]
pub static MYSQL_CDC: Section = Section {
    title: "MySQL-CDC",
    groups: &[CONNECTION, CDC, &[
        setting("startup.mode", Choice(&["initial", "snapshot-only", "earliest", "latest", "specific", "timestamp"]), "Where a first run starts. Only the first two modes take a snapshot.").or("initial"),
        setting("startup.specific-offset.file", Text, "The binlog file in which the mode `specific` starts."),
        setting("startup.specific-offset.pos", Int(0, i64::MAX), "The offset in that file."),
        setting("startup.timestamp", Int(0, i64::MAX), "Where `timestamp` starts, in milliseconds since 1970."),
        setting("stop.mode", Choice(&["never", "latest", "specific"]), "`latest` catches up and exits.").or("never"),
        setting("stop.specific-offset.file", Text, "The binlog file in which the mode `specific` stops."),
        setting("stop.specific-offset.pos", Int(0, i64::MAX), "The offset in that file."),
        setting("server-id", Text, "The server id under which the job reads the binlog. Of a range, the first id is used. Without it, each run has its own."),
        compiled("int_type_narrowing", Bool, "`TINYINT(1)` is a boolean.").or("true"),
    ], SOURCE],
    ignored: CDC_IGNORED,
};

#[rustfmt::skip]
pub static POSTGRES_CDC: Section = Section {
    title: "Postgres-CDC",
    groups: &[CONNECTION, CDC, &[
        compiled("schema-name", List, "The schemas in which `table-pattern` looks.").later("schema-names"),
        setting("startup.mode", Choice(&["initial", "snapshot-only", "earliest", "latest"]), "Where a first run starts. Only the first two modes take a snapshot.").or("initial"),
        setting("stop.mode", Choice(&["never", "latest"]), "`latest` catches up and exits.").or("never"),
        setting("slot.name", Text, "The replication slot. Without it, each run has its own."),
        setting("debezium.publication.name", Text, "The publication. Without it, each run has its own."),
        compiled("decoding.plugin.name", Text, "sinkc always uses pgoutput, and warns about any other value.").or("pgoutput"),
    ], SOURCE],
    ignored: CDC_IGNORED,
};

#[rustfmt::skip]
pub static TABLE_NAMES_CONFIG: Section = Section {
    title: "an entry of `table-names-config`",
    groups: &[&[
        compiled("table", Text, "One of the captured tables.").required(),
        compiled("primaryKeys", List, "The columns that identify its rows, in place of its own key."),
    ]],
    ignored: &["snapshotSplitColumn"],
};

#[rustfmt::skip]
pub const TARGET_NAME: &[Declared] = &[
    setting("schema", Text, "The target's schema, in place of the one in `table`."),
    setting("tablePrefix", Text, "Goes before the table's name."),
    setting("tableSuffix", Text, "Goes after the table's name."),
];

#[rustfmt::skip]
pub static JDBC_SINK: Section = Section {
    title: "the Jdbc sink",
    groups: &[CONNECTION, &[
        setting("database", Text, "The target's database. Generated SQL needs it, except on SQLite."),
        setting("table", Text, "`table` or `schema.table`. Without it, the source table's name is used."),
    ], TARGET_NAME, &[
        compiled("catalog", Block, "An older place for the three options above."),
        setting("query", Text, "A statement to run for each row, with `?` or `:name` parameters."),
        compiled("generate_sink_sql", Bool, "False runs `query` even though `database` and `table` are given."),
        compiled("primary_keys", List, "The columns that identify a row. Without it, the source's key is used; `[]` is no key."),
        compiled("field_ide", Choice(&["ORIGINAL", "UPPERCASE", "LOWERCASE"]), "The case of table and column names.").or("ORIGINAL"),
        compiled("enable_upsert", Bool, "An inserted row replaces the one with its key.").or("true"),
        compiled("support_upsert_by_insert_only", Bool, "Says that a plain INSERT into the target replaces a row with the same key.").or("false"),
        compiled("support_upsert_by_query_primary_key_exist", Bool, "Look keys up where no upsert can be used.").or("false"),
        compiled("is_primary_key_updated", Bool, "An UPDATE sets the key columns too.").or("true"),
        compiled("use_copy_statement", Bool, "Asks for COPY, which is used anyway where it can be.").or("false"),
        setting("schema_save_mode", Choice(&["CREATE_SCHEMA_WHEN_NOT_EXIST", "RECREATE_SCHEMA", "ERROR_WHEN_SCHEMA_NOT_EXIST", "IGNORE"]), "What happens to the table before the first row.").or("CREATE_SCHEMA_WHEN_NOT_EXIST"),
        setting("data_save_mode", Choice(&["APPEND_DATA", "DROP_DATA", "ERROR_WHEN_DATA_EXISTS", "CUSTOM_PROCESSING"]), "What happens to the rows that it already has.").or("APPEND_DATA"),
        setting("custom_sql", Text, "What `CUSTOM_PROCESSING` runs."),
        setting("post_sql", Text, "sinkc's own. What a batch job runs once its load has succeeded."),
        setting("atomic_reload", Bool, "sinkc's own. Under `DROP_DATA` and `RECREATE_SCHEMA`, and when a stream copies a table again, readers see the old rows until all the new ones are there. Without it, the table is emptied in place, which needs no room for two copies.").or("true"),
        compiled("create_constraints", Bool, "sinkc's own. A batch job's targets also get the source's foreign keys, checks and enums, and between two servers of one kind its partitions and formulas.").or("false"),
        compiled("create_index", Bool, "A created table gets keys and indexes.").or("true"),
        setting("batch_size", ANY_INT, "The most rows per flush. Without it, batches are sized in bytes."),
        setting("batch_interval_ms", Int(0, i64::MAX), "The longest that a row waits for a flush."),
        setting("auto_commit", Bool, "Each flush commits, unless a rerun would double its rows. False commits at checkpoints and at the end.").or("true"),
        setting("max_retries", COUNT, "Retries of a flush after a transient error.").or("0"),
        setting("is_exactly_once", Bool, "Each row is committed once, even across restarts.").or("false"),
        compiled("xa_data_source_class_name", Text, "The driver's XA class, which `is_exactly_once` requires."),
        setting("max_commit_attempts", POSITIVE, "Attempts to commit a prepared transaction.").or("3"),
        setting("transaction_timeout_sec", Int(-1, INT_MAX), "How long an XA transaction may stay open; -1 is for ever.").or("-1"),
        setting("error_table", Text, "sinkc's own. Bad rows go into this table, and the job goes on."),
        setting("max_errors", COUNT, "sinkc's own. The most rows that a run puts into `error_table`.").or("1000"),
        setting("allow_rounding", Bool, "sinkc's own. Lets an existing column round or cut a value. Otherwise such a row is a bad row.").or("false"),
        setting("target_triggers", Choice(&["REFUSE", "FIRE", "SKIP"]), "sinkc's own. What to do about a target's triggers and rules that could change or swallow a write: stop and name them, let them fire, or skip them where the server allows it.").or("REFUSE"),
        setting("fenodes", List, "For [StarRocks and Doris](warehouses.md#starrocks-and-doris): the HTTP addresses of the front ends. Without it, they are the URL's hosts with port 8030, if the URL's port is 9030.").older("nodeUrls"),
        setting("benodes", List, "The hosts of their back ends, if the user may not list them. A `*` stands for any text."),
        setting("bucket", Text, "For [Redshift](warehouses.md#redshift): a bucket through which rows are loaded by `COPY`."),
        setting("path", Text, "The folder in that bucket. Without it, `sinkc` is used."),
        setting("iam_role", Text, "sinkc's own. The role by which the cluster reads the bucket, unless that is its default one."),
        setting("access_key", Text, "This and the next three say how sinkc reaches the bucket, as they do for S3File."),
        setting("secret_key", Text, "The secret of that key."),
        setting("fs.s3a.endpoint", Text, "The server's address, unless it is Amazon's."),
        setting("hadoop_s3_properties", Map, "Its `fs.s3a.endpoint.region` is passed on to `COPY`."),
    ], SINK],
    ignored: &["parallelism", "multi_table_sink_replica", "connection.pool.size", "connect_timeout_ms", "socket_timeout_ms"],
};

pub static CATALOG: Section = Section {
    title: "`catalog`",
    groups: &[TARGET_NAME],
    ignored: &["factory", "base-url", "username", "password"],
};

#[rustfmt::skip]
pub static CONSOLE: Section = Section {
    title: "the Console sink",
    groups: &[&[
        setting("log.print.data", Bool, "False only counts the rows.").or("true"),
        setting("log.print.delay.ms", COUNT, "A pause after each row.").or("0"),
    ], SINK],
    ignored: &["parallelism", "multi_table_sink_replica"],
};

#[rustfmt::skip]
macro_rules! fake_numbers {
    ($($type:literal),*) => { &[$(
        compiled(concat!($type, ".min"), Text, "The least value.").or("0"),
        compiled(concat!($type, ".max"), Text, "Values stay below it. Without it, the type's maximum."),
        compiled(concat!($type, ".template"), List, "Values to pick from, in place of the range."),
    )*] };
}

const FAKE_NUMBERS: &[Declared] =
    fake_numbers!("tinyint", "smallint", "int", "bigint", "float", "double");

#[rustfmt::skip]
const FAKE_TABLE: &[Declared] = &[
    compiled("schema", Block, "The table's name, columns and keys."),
    compiled("rows", Blocks, "The rows to emit, once and in order, in place of random ones."),
    compiled("row.num", Int(0, i64::MAX), "Random rows per reader.").or("5"),
    compiled("string.length", COUNT, "Letters in a string whose column has no length.").or("5"),
    compiled("string.template", List, "Strings to pick from."),
    compiled("bytes.length", COUNT, "Letters in a bytes value.").or("5"),
    compiled("array.size", COUNT, "Elements in an array.").or("5"),
    compiled("map.size", COUNT, "Entries in a map.").or("5"),
    compiled("date.year.template", List, "Years to pick from, in place of the current one."),
    compiled("date.month.template", List, "Months to pick from."),
    compiled("date.day.template", List, "Days to pick from, in place of 1 to 28."),
    compiled("time.hour.template", List, "Hours to pick from."),
    compiled("time.minute.template", List, "Minutes to pick from."),
    compiled("time.second.template", List, "Seconds to pick from."),
];

#[rustfmt::skip]
const FAKE_IGNORED: &[&str] = &[
    "split.num", "split.read-interval", "string.fake.mode", "tinyint.fake.mode", "smallint.fake.mode",
    "int.fake.mode", "bigint.fake.mode", "float.fake.mode", "double.fake.mode",
];

#[rustfmt::skip]
pub static FAKE_SOURCE: Section = Section {
    title: "FakeSource",
    groups: &[FAKE_TABLE, FAKE_NUMBERS, &[
        compiled("tables_configs", Blocks, "Several tables, each with the options above."),
    ], SOURCE],
    ignored: FAKE_IGNORED,
};

pub static TABLES_CONFIGS: Section = Section {
    title: "an entry of `tables_configs`",
    groups: &[FAKE_TABLE, FAKE_NUMBERS],
    ignored: FAKE_IGNORED,
};

#[rustfmt::skip]
pub static FAKE_ROW: Section = Section {
    title: "an entry of `rows`",
    groups: &[&[
        compiled("kind", Choice(&["INSERT", "UPDATE_BEFORE", "UPDATE_AFTER", "DELETE"]), "The change that the row stands for.").required(),
        compiled("fields", Any, "A list with a value for each column, or a block of them by name.").required(),
    ]],
    ignored: &[],
};

#[rustfmt::skip]
pub static SCHEMA: Section = Section {
    title: "`schema`",
    groups: &[&[
        compiled("table", Text, "`table`, `db.table` or `db.schema.table`. Without it, `plugin_output`.").or("default.default.default"),
        compiled("schema_first", Bool, "A name in two parts is `schema.table`.").or("false"),
        compiled("comment", Text, "The table's comment."),
        compiled("fields", Block, "`name = type` for each column."),
        compiled("columns", Blocks, "The columns in full, in place of `fields`."),
        compiled("primaryKey", Block, "The primary key."),
        compiled("constraintKeys", Blocks, "Unique keys and indexes."),
    ]],
    ignored: &[],
};

#[rustfmt::skip]
pub static COLUMN: Section = Section {
    title: "an entry of `columns`",
    groups: &[&[
        compiled("name", Text, "The column's name.").required(),
        compiled("type", Any, "Its type.").required(),
        compiled("columnLength", Int(0, u32::MAX as i64), "The most characters in a string, or bytes in bytes; 0 is no limit.").or("0"),
        compiled("columnScale", COUNT, "The digits after the second in a time or timestamp, 9 at most.").or("9"),
        compiled("nullable", Bool, "It may be NULL, unless it is in the primary key.").or("true"),
        compiled("defaultValue", Any, "Its default value, which every random row gets."),
        compiled("comment", Text, "Its comment."),
    ]],
    ignored: &[],
};

#[rustfmt::skip]
pub static PRIMARY_KEY: Section = Section {
    title: "`primaryKey`",
    groups: &[&[
        compiled("columnNames", List, "The key's columns.").required(),
    ]],
    ignored: &["name"],
};

#[rustfmt::skip]
pub static CONSTRAINT: Section = Section {
    title: "an entry of `constraintKeys`",
    groups: &[&[
        compiled("constraintName", Text, "Its name.").required(),
        compiled("constraintType", Choice(&["INDEX_KEY", "UNIQUE_KEY", "FOREIGN_KEY", "VECTOR_INDEX_KEY"]), "Its kind. sinkc does not create the last two kinds.").required(),
        compiled("constraintColumns", Blocks, "Its columns.").required(),
    ]],
    ignored: &[],
};

#[rustfmt::skip]
pub static CONSTRAINT_COLUMN: Section = Section {
    title: "an entry of `constraintColumns`",
    groups: &[&[
        compiled("columnName", Text, "The column.").required(),
        compiled("sortType", Choice(&["ASC", "DESC"]), "Its order in the index.").or("ASC"),
    ]],
    ignored: &[],
};
