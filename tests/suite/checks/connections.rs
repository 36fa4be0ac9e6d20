//! Rows go to the server that the URL means, and a session leaves nothing behind.

use std::fs;
use std::net::TcpListener;

use crate::support::Server::*;
use crate::support::{Connection, Database, Job, Server, test_on, tls_file};

#[test]
fn a_pooler_is_left_as_it_was() {
    let source = Database::with_numbered_items(Postgres, 1..=50);
    let target = Database::with(Postgres, "CREATE SCHEMA other");
    let pooled =
        |database: &Database, properties| database.url_via(&Pgbouncer.address(), properties);
    let job = Job::copy(&source, "item", &target)
        .source("url", pooled(&source, ""))
        .sink("url", pooled(&target, "currentSchema=other"))
        .sink("batch_size", 10);
    target.execute("CREATE TABLE other.item (id int PRIMARY KEY, label varchar(20))");
    job.clone()
        .sink_query("insert into item values (?, ?)")
        .run()
        .copies(50);
    assert_eq!(
        target.rows("SELECT * FROM other.item"),
        source.table("item")
    );
    source.execute("UPDATE item SET label = 'new'");
    job.run().copies(50);
    assert_eq!(
        target.rows("SELECT * FROM other.item ORDER BY id"),
        source.table("item")
    );
    // PgBouncer itself sets these four for each client.
    let changed = "SELECT name FROM pg_settings WHERE source = 'session' AND name NOT IN ('application_name', 'client_encoding', 'DateStyle', 'TimeZone')";
    for database in [&source, &target] {
        let neighbour = Connection::open(Pgbouncer, &database.name);
        assert_eq!(neighbour.query(changed).unwrap(), [[None; 0]; 0]);
    }
    job.exactly_once()
        .run()
        .finds_a_mistake()
        .names(&["pooler"]);
    source.end_sessions();
    target.end_sessions();
}

#[test]
fn a_sink_does_not_fail_over_to_a_replica() {
    let (source, target) = (
        Database::with_items(Postgres, "(1, 'a')"),
        Database::with_no_items(Mysql),
    );
    let down = TcpListener::bind("127.0.0.1:0")
        .unwrap()
        .local_addr()
        .unwrap();
    let url = |properties| target.url_via(&format!("{down},{}", Mysql.address()), properties);
    let job = Job::copy(&source, "item", &target);
    for url in [
        url(""),
        url("failOverReadOnly=true"),
        url("").replace("mysql:", "mysql:replication:"),
    ] {
        job.clone()
            .sink("url", url)
            .run()
            .fails()
            .names(&[&down.to_string()]);
    }
    target.assert_table("item", &[]);
    job.sink("url", url("failOverReadOnly=false"))
        .run()
        .copies(1);
}

#[test]
fn a_password_is_encrypted_only_to_a_trusted_key() {
    let (source, target) = (
        Database::with_items(Postgres, "(1, 'a')"),
        Database::with_no_items(Mysql),
    );
    let job = Job::copy(&source, "item", &target);
    let key = target.cells("SHOW STATUS LIKE 'Caching_sha2_password_rsa_public_key'");
    job.save("key.pem", key[0][1].as_ref().unwrap());
    let run = |property: &str| {
        // A new account is not in the server's cache of passwords.
        let job = job.clone().sink("user", target.user_with("ALL ON item"));
        job.sink("url", format!("{}?useSSL=false&{property}", target.url()))
            .run()
    };
    for property in ["", "allowPublicKeyRetrieval=false"] {
        run(property)
            .finds_a_mistake()
            .names(&["allowPublicKeyRetrieval"]);
    }
    run(&format!(
        "serverRSAPublicKeyFile={}",
        tls_file("server.pub")
    ))
    .fails()
    .names(&["Access denied"]);
    run(&format!("serverRSAPublicKeyFile={}", tls_file("ca.crt")))
        .finds_a_mistake()
        .names(&["no RSA public key"]);
    run("serverRSAPublicKeyFile=key.pem").copies(1);
    run("allowPublicKeyRetrieval=true").copies(1);
}

test_on!(limits_meant_for_an_application_do_not_end_a_copy: Postgres, Mariadb);
fn limits_meant_for_an_application_do_not_end_a_copy(server: Server) {
    let (source, target) = (
        Database::with_items(server, "(1, 'a')"),
        Database::new(Postgres),
    );
    let job = Job::copy(&source, "item", &target).sink("table", "item");
    let job = match server {
        Postgres => {
            source.execute(&format!(
                "ALTER DATABASE {} SET statement_timeout = '200ms'",
                source.name
            ));
            job.source("query", "select item.* from item, pg_sleep(0.5)")
        }
        _ => {
            let user = source.user_with("SELECT ON item");
            source.execute(&format!("ALTER USER {user} WITH MAX_STATEMENT_TIME 0.2"));
            job.source("user", user)
                .source("query", "select * from item where sleep(0.5) = 0")
        }
    };
    target.execute(&format!(
        "ALTER DATABASE {} SET idle_in_transaction_session_timeout = '100ms'",
        target.name
    ));
    let job = job.sink("batch_size", 1).sink("auto_commit", false);
    job.env("read_limit.rows_per_second", 2)
        .env("job.retry.times", 0)
        .run()
        .copies(1);
}

#[test]
fn older_certificates_are_checked_as_psql_checks_them() {
    let _own = PostgresFragile.reserve();
    let (source, mut target) = (
        Database::with_items(Postgres, "(1, 'a')"),
        Database::with_no_items(PostgresFragile),
    );
    let mut outcomes = Vec::new();
    for certificate in ["server-v1.crt", "server-subject.crt", "server.crt"] {
        let installed = PostgresFragile.login().home.join("server.crt");
        fs::write(installed, fs::read(tls_file(certificate)).unwrap()).unwrap();
        target.control_server("crash");
        let run = |host: &str, authority| {
            let properties = format!("sslmode=verify-full&sslrootcert={}", tls_file(authority));
            let url = target.url_via(
                &format!("{host}:{}", PostgresFragile.login().port),
                &properties,
            );
            Job::copy(&source, "item", &target).sink("url", url).run()
        };
        outcomes.push([
            run("localhost", "ca.crt"),
            run("localhost", "other-ca.crt"),
            run("127.0.0.1", "ca.crt"),
        ]);
    }
    for [right, wrong_authority, wrong_name] in outcomes {
        right.copies(1);
        wrong_authority.fails().names(&["certificate"]);
        wrong_name.fails().names(&["certificate"]);
    }
}

#[test]
fn a_preferred_kind_of_server_is_tried_first() {
    let source = Database::with_items(Postgres, "(1, 'a')");
    let target = Database::with_no_items(Postgres);
    let standby = Database::named(Postgres95, &target.name);
    let (user, password) = (target.user_with("ALL ON item"), &Postgres.login().password);
    standby.execute(&format!(
        "DROP ROLE IF EXISTS {user}; CREATE USER {user} PASSWORD '{password}';
         ALTER DATABASE {} SET default_transaction_read_only = on",
        standby.name
    ));
    let hosts = format!("{},{}", Postgres95.address(), Postgres.address());
    let job = Job::copy(&source, "item", &target).sink("user", user);
    job.clone()
        .sink(
            "url",
            target.url_via(&hosts, "targetServerType=preferPrimary"),
        )
        .run()
        .copies(1);
    let alone = target.url_via(&Postgres.address(), "targetServerType=preferSecondary");
    job.sink("url", alone).run().copies(1);
    target.assert_table("item", &["1|a"]);
}
