//! The binlog carries every change, or the stream stops.

use crate::support::Server::{self, *};
use crate::support::{CATCH_UP, Database, Job, test_on, unlogged_name, wait_until};

const LOST: &str = "changes may be missing";

test_on!(a_reset_stops_the_stream: MysqlFragile, MariadbFragile);
fn a_reset_stops_the_stream(server: Server) {
    let _own = server.reserve();
    let reset = if server == MysqlFragile {
        "RESET BINARY LOGS AND GTIDS"
    } else {
        "RESET MASTER"
    };
    let (source, target) = (Database::with_no_items(server), Database::new(Sqlite));
    let job = Job::capture(&source, &["item"], &target);
    source.execute(reset);
    job.catch_up().succeeds();
    source.execute("INSERT INTO item VALUES (1, 'a')");
    job.catch_up().succeeds();
    source.execute(reset);
    // The new log has the same names, offsets and GTIDs.
    (2..6).for_each(|id| source.execute(&format!("INSERT INTO item VALUES ({id}, 'a')")));
    job.catch_up().fails().names(&["reset", LOST]);
    job.sinkc("verify", &[]).fails().prints(&["4 missing"]);
}

#[test]
fn a_replica_that_does_not_log_what_it_applies_is_refused() {
    let _own = [MariadbFragile, MariadbPlain].map(Server::reserve);
    let (replica, target) = (Database::with_no_items(MariadbPlain), Database::new(Sqlite));
    // This server folds the case of names.
    let name = replica.whole_name("item").to_uppercase();
    let job = Job::streaming(&replica, &target).source("table-names", [name]);
    job.catch_up().succeeds();
    replica.execute("INSERT INTO item VALUES (1, 'a')");
    job.catch_up().succeeds();
    target.assert_copy_of(&replica, "item");

    let (primary, login) = (Database::new(MariadbFragile), MariadbFragile.login());
    let done = || primary.rows("SELECT @@global.gtid_binlog_pos").remove(0);
    replica.execute(&format!(
        "SET GLOBAL gtid_slave_pos = '{}'; CHANGE MASTER TO MASTER_HOST = '127.0.0.1', MASTER_PORT = {},
           MASTER_USER = '{}', MASTER_PASSWORD = '{}', MASTER_USE_GTID = slave_pos; START REPLICA",
        done(), login.port, login.user, login.password
    ));
    wait_until(|| replica.rows("SHOW GLOBAL STATUS LIKE 'Slaves_running'") == ["Slaves_running|1"]);
    let while_running = job.catch_up();
    replica.execute("STOP REPLICA; RESET REPLICA ALL");
    while_running.fails().names(&["log_slave_updates"]);
    job.catch_up().fails().names(&["log_slave_updates", LOST]);
}

test_on!(a_statement_that_may_reach_a_table_indirectly_stops_the_stream: MysqlFragile, MariadbFragile);
fn a_statement_that_may_reach_a_table_indirectly_stops_the_stream(server: Server) {
    let _own = server.reserve();
    let (source, target) = (Database::with_no_items(server), Database::new(Sqlite));
    source.execute(
        "CREATE TABLE plain (id int); CREATE TABLE other (id int); CREATE VIEW pane AS SELECT * FROM item;
         CREATE TRIGGER relay AFTER INSERT ON other FOR EACH ROW INSERT INTO item VALUES (NEW.id, 'relayed')",
    );
    let job = Job::capture(&source, &["item"], &target);
    let as_statement = |sql| {
        source
            .session()
            .execute(&format!("SET binlog_format = 'STATEMENT'; {sql}"))
            .unwrap()
    };
    for sql in [
        "INSERT INTO other VALUES (1)",
        "INSERT INTO pane VALUES (2, 'seen')",
    ] {
        job.sinkc("run", &[&CATCH_UP[..], &["--fresh"]].concat())
            .succeeds();
        as_statement("REPLACE INTO plain SELECT count(*) FROM item");
        job.catch_up().succeeds();
        as_statement(sql);
        job.catch_up().fails().names(&["binlog_format"]);
    }
}

#[test]
fn tables_whose_log_cannot_be_mapped_are_refused() {
    let source = Database::with(
        Mariadb,
        "CREATE TABLE item (id int PRIMARY KEY, secret varchar(9), label varchar(20) UNIQUE);
         CREATE TABLE versioned (id int PRIMARY KEY, n int UNIQUE) WITH SYSTEM VERSIONING;
         CREATE TABLE part (id int) ENGINE = MyISAM; CREATE TABLE merged (id int) ENGINE = MERGE UNION = (part);
         CREATE VIEW pane AS SELECT id FROM item",
    );
    let target = Database::new(Sqlite);
    for (table, cause) in [
        ("versioned", "SYSTEM VERSIONED"),
        ("merged", "MRG_MyISAM"),
        ("pane", "VIEW"),
    ] {
        Job::capture(&source, &[table], &target)
            .sinkc("check", &[])
            .fails()
            .names(&[table, cause]);
    }
    let user = source.user_with("SELECT (id, label) ON item");
    source.execute(&format!(
        "GRANT PROCESS, RELOAD, REPLICATION SLAVE, REPLICATION CLIENT ON *.* TO {user}"
    ));
    let job = Job::capture(&source, &["item"], &target).source("user", user);
    job.sinkc("check", &[])
        .fails()
        .names(&["item", "SELECT on the whole table"]);
}

test_on!(a_truncate_is_followed_under_any_name: Mysql, Mariadb);
fn a_truncate_is_followed_under_any_name(server: Server) {
    let names = ["tables", "online", "größe", "订单", "a`.b"];
    let (source, target) = (
        Database::named(server, &unlogged_name()),
        Database::new(Sqlite),
    );
    for name in names.map(Database::quote) {
        source.execute(&format!(
            "CREATE TABLE {name} (id int PRIMARY KEY); INSERT INTO {name} VALUES (1)"
        ));
    }
    let job =
        Job::streaming(&source, &target).source("table-pattern", format!("{}\\..*", source.name));
    job.catch_up().succeeds();
    assert_eq!(names.map(|name| target.table(name).len()), [1; 5]);
    source.execute("TRUNCATE TABLE tables; TRUNCATE online; TRUNCATE `a``.b`");
    for (names, bytes) in [
        ("latin1", &b"TRUNCATE gr\xf6\xdfe"[..]),
        ("gbk", b"TRUNCATE \xb6\xa9\xb5\xa5"),
    ] {
        let sql = format!(
            "SET NAMES {names}; SET @sql = _{names} x'{}'; PREPARE own FROM @sql; EXECUTE own",
            hex::encode(bytes)
        );
        source.session().execute(&sql).unwrap();
    }
    job.catch_up().succeeds();
    assert_eq!(names.map(|name| target.table(name).len()), [0; 5]);
}

#[test]
fn an_alter_that_changes_rows_copies_the_table_again() {
    let source = Database::with_items(Mysql, "(0, 'zero'), (5, 'five')");
    let target = Database::new(Sqlite);
    let job = Job::capture(&source, &["item"], &target).following_schema();
    job.catch_up().succeeds();
    source.execute("ALTER TABLE item COMMENT 'harmless', ENGINE = InnoDB, ORDER BY label, id");
    job.catch_up().succeeds().never_shows("copied again");
    source.execute("ALTER TABLE item MODIFY id int NOT NULL AUTO_INCREMENT");
    job.catch_up().succeeds();
    target.assert_table("item", &["1|zero", "5|five"]);
    source.execute("ALTER TABLE item ENGINE = BLACKHOLE; ALTER TABLE item ENGINE = InnoDB");
    job.catch_up().succeeds();
    target.assert_table("item", &[]);
}

test_on!(dropping_the_index_that_serves_as_the_key_stops_the_stream: Mysql, PostgresAwkward);
fn dropping_the_index_that_serves_as_the_key_stops_the_stream(server: Server) {
    let source = Database::with(
        server,
        "CREATE TABLE item (id int NOT NULL, n int); CREATE UNIQUE INDEX own ON item (id)",
    );
    source.log_whole_rows("item");
    let target = Database::new(Sqlite);
    let job = Job::capture(&source, &["item"], &target);
    job.catch_up().succeeds();
    source.execute(if server == Mysql {
        "DROP INDEX own ON item"
    } else {
        "DROP INDEX own"
    });
    source.execute("INSERT INTO item VALUES (1, 1), (1, 2)");
    job.catch_up().fails().names(&["the key of", "has changed"]);
}
