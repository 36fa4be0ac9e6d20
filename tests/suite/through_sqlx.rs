//! The examples' typed rows, written through a program's own sqlx pool or transaction.

use std::fs;

use sinkc_runtime::Loader;
use sinkc_runtime::value::text::decode;
use sinkc_sqlx::{Owned, Writer};
use sqlx::{MySqlPool, PgPool, SqlitePool};

use crate::support::Server::*;
use crate::support::{Database, Server, mysql_options, postgres_options, repository, test_on};

fn block_on(work: impl Future<Output = ()>) {
    tokio::runtime::Runtime::new().unwrap().block_on(work);
}

/// The same steps for two generated crates, whose structs are equal but distinct.
macro_rules! writes_orders {
    ($job:ident, $pool:expr, $target:expr, $select:literal) => {
        block_on(async {
            let order = |id: i64, total: &'static str| $job::orders::Orders {
                id,
                reference: (id as u128).to_be_bytes(),
                placed_at: decode::instant(b"2026-03-29 01:30:00.000001+00").unwrap(),
                total: decode::decimal(total.as_bytes()).unwrap(),
                is_paid: id % 2 == 0,
                tags: None,
                address: Some(r#"{"city": "Zürich 'x' \\"}"#),
            };
            let loader = Loader::new(&$job::PROGRAM).set("sink.database", &$target.name);
            let (pool, mut writer) = ($pool.await.unwrap(), Writer::new(loader).unwrap());
            let many = Vec::from_iter((1..=3000).map(|id| order(id, "1.50")));
            writer.insert(&pool, &many).await.unwrap();

            let mut abandoned = pool.begin().await.unwrap();
            writer.delete(&mut abandoned, &many).await.unwrap();
            abandoned.rollback().await.unwrap();

            let mut transaction = pool.begin().await.unwrap();
            writer
                .insert(&mut transaction, &[order(1, "2.00"), order(1, "-3.25")])
                .await
                .unwrap();
            let refused = writer
                .insert(&mut transaction, &[order(2, "9.00"), order(3, "0.125")])
                .await;
            assert!(refused.unwrap_err().message.contains("total"));
            writer
                .delete(&mut transaction, &many[2..2999])
                .await
                .unwrap();
            transaction.commit().await.unwrap();

            let read: Owned<$job::orders::Orders> =
                sqlx::query_as($select).fetch_one(&pool).await.unwrap();
            let (read, sent) = (read.get(), order(1, "-3.25"));
            assert_eq!(
                (
                    read.id,
                    read.reference,
                    read.placed_at,
                    read.is_paid,
                    read.address
                ),
                (
                    sent.id,
                    sent.reference,
                    sent.placed_at,
                    sent.is_paid,
                    sent.address
                )
            );
            pool.close().await;
        });
        $target.assert_rows(
            "SELECT id, total FROM orders ORDER BY id",
            &["1|-3.25", "2|1.50", "3000|1.50"],
        );
    };
}

#[test]
fn into_postgres() {
    let target = Database::with(
        Postgres,
        &fs::read_to_string(repository().join("examples/orders.sql")).unwrap(),
    );
    target.execute("DELETE FROM orders");
    let pool = PgPool::connect_with(postgres_options(Postgres, &target.name));
    writes_orders!(
        archive,
        pool,
        target,
        "SELECT id, reference, placed_at, total, is_paid, tags::text, address FROM orders WHERE id = 1"
    );
}

test_on!(into_mysql: Mysql, MysqlAwkward, Mariadb);
fn into_mysql(server: Server) {
    let target = Database::with(
        server,
        "CREATE TABLE orders (id bigint PRIMARY KEY, reference char(36), placed_at datetime(6), total decimal(12, 2), is_paid boolean, tags json, address json) CHARSET utf8mb4",
    );
    let pool = MySqlPool::connect_with(mysql_options(server, &target.name));
    writes_orders!(orders, pool, target, "SELECT * FROM orders WHERE id = 1");
}

#[test]
fn into_sqlite() {
    let target = Database::with(
        Sqlite,
        "CREATE TABLE people (id integer PRIMARY KEY, name text CHECK (name <> ''), born date)",
    );
    block_on(async {
        let person = |id, name| people::people::People {
            id,
            name,
            born: decode::date(b"1815-12-10").ok(),
        };
        let pool = SqlitePool::connect(&target.name).await.unwrap();
        let mut writer = Writer::new(Loader::new(&people::PROGRAM)).unwrap();
        writer
            .insert(
                &pool,
                &[person(1, "Ada"), person(2, "Zoë"), person(3, "Al")],
            )
            .await
            .unwrap();
        writer
            .insert(&pool, &[person(4, "lost"), person(5, "")])
            .await
            .unwrap_err();
        writer.delete(&pool, &[person(3, "Al")]).await.unwrap();
        let read: Vec<Owned<people::people::People>> = sqlx::query_as("SELECT * FROM people")
            .fetch_all(&pool)
            .await
            .unwrap();
        assert_eq!(
            (read[1].get().name, read[1].get().born),
            ("Zoë", person(2, "").born)
        );
        pool.close().await;
    });
    target.assert_table("people", &["1|Ada|1815-12-10", "2|Zoë|1815-12-10"]);
}
