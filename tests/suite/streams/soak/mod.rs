//! A built binary keeps a whole database right through random changes, migrations, kills and crashes.
//!
//! `SINKC_MIGRATIONS` asks for more, and `SINKC_SEED` for others.

mod application;
mod migrations;

use std::env;

use crate::support::Server::*;
use crate::support::{CATCH_UP, Database, Job, Server, test_on};
use application::Application;

test_on!(from_postgres: PostgresFragile, MysqlFragile);
fn from_postgres(target: Server) {
    soak(PostgresFragile, target);
}

test_on!(from_mysql: PostgresFragile, MysqlFragile);
fn from_mysql(target: Server) {
    soak(MysqlFragile, target);
}

fn setting(name: &str, default: u64) -> u64 {
    env::var(name).map_or(default, |text| text.parse().unwrap())
}

fn soak(from: Server, to: Server) {
    let servers = [PostgresFragile, MysqlFragile].into_iter();
    let _own = Vec::from_iter(
        servers
            .filter(|own| [from, to].contains(own))
            .map(Server::reserve),
    );
    let (count, seed) = (setting("SINKC_MIGRATIONS", 24), setting("SINKC_SEED", 0));
    let mut app = Application::new(from, seed << 16 | (from as u64) << 8 | to as u64);
    let mut target = Database::new(to);
    let job = Job::whole_database(&app.database, &target).env("job.retry.interval.seconds", 1);
    // Batches this small make even a few changes worth a second writer.
    let job = match from == to {
        true => job.env("parallelism", 2).sink("batch_size", 3),
        false => job,
    };
    let binary = job.built().binary(&app.database, &target);
    let mut stream = binary.start(&[]).says("following the changes");
    let (mut done, mut comparisons, mut kills, mut crashes, mut memory) = (0, 0, 0, 0, Vec::new());
    while done < count {
        // One process lasts through the second half, to show its memory.
        let may_kill = done < count / 2;
        for _ in 0..app.random.usize(1..6) {
            app.change_rows();
            app.migrate();
            app.change_rows();
            done += 1;
            app.pause();
            match app.random.u64(..40) {
                _ if may_kill && (done == 3 || app.random.u64(..6) == 0) => {
                    println!("-- kill");
                    stream.reaches(|| true).kill();
                    app.change_rows();
                    (stream, kills) = (binary.start(&[]), kills + 1);
                }
                luck if luck == 0 || done == 8 => {
                    let server = if app.random.bool() { from } else { to };
                    println!("-- crash of {server:?}");
                    app.database.disconnect();
                    target.disconnect();
                    server.control("crash");
                    crashes += 1;
                }
                1 => drop(binary.run(&["recopy", "event"]).succeeds()),
                _ => {}
            }
        }
        for table in app.replicated() {
            println!("-- comparing {table}");
            stream = stream.mirrors(&app.database, &table, &target);
            comparisons += 1;
        }
        memory.extend((!may_kill).then(|| stream.resident_memory()));
    }
    app.give_keys();
    stream.reaches(|| true).kill();
    binary.run(&CATCH_UP).succeeds();
    app.replicated()
        .iter()
        .for_each(|table| target.assert_like(&app.database, table));
    binary.run(&["reset"]).succeeds();
    let quarters = Vec::from_iter(
        (0..=4).filter_map(|at| memory.get(at * memory.len().saturating_sub(1) / 4)),
    );
    println!(
        "{from:?} to {to:?}: {done} migrations, {kills} kills, {crashes} crashes, {comparisons} equal comparisons, {quarters:?} KiB"
    );
}
