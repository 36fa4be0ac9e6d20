//! Exactly-once jobs under faults, appending to keyless tables, where a doubled row would stay.

use std::time::Duration;
use std::{env, thread};

use fastrand::Rng;

use crate::support::Server::*;
use crate::support::{Binary, Cue, Database, Job, Proxy, Server, test_on};

struct Trial {
    source: Database,
    target: Database,
    rows: usize,
    binary: Binary,
}

impl Trial {
    /// Its job has two readers, and takes a few checkpoints in `tenths` of a second.
    fn new(server: Server, rows: u32, tenths: u32, adjust: impl Fn(Job, &Database) -> Job) -> Self {
        let source = Database::with_numbered_items(Postgres, 1..=rows);
        let target = Database::with_keyless_items(server);
        let job = Job::copy(&source, "item", &target)
            .exactly_once()
            .env("parallelism", 2)
            .env("checkpoint.interval", 30)
            .env("read_limit.rows_per_second", rows * 5 / tenths)
            .source("split.size", 2)
            .sink("batch_size", 50);
        Self {
            binary: adjust(job, &target).binary(&source, &target),
            rows: rows as usize,
            source,
            target,
        }
    }

    #[track_caller]
    fn finish(&self, run: &[&str]) {
        self.binary.run(run).copies(self.rows);
        self.check();
    }

    /// Also empties the target for the next run.
    #[track_caller]
    fn check(&self) {
        self.target.assert_settled_copy_of(&self.source);
        self.target.execute("DELETE FROM item");
    }
}

test_on!(a_kill_after_any_step_or_any_step_of_the_recovery: Postgres, Postgres95, PostgresAwkward, Mysql, Mariadb, Sqlite);
fn a_kill_after_any_step_or_any_step_of_the_recovery(server: Server) {
    let trial = Trial::new(server, 20, 2, |job, _| job);
    for step in 1.. {
        let run = ["--run-id", &step.to_string()];
        let Ok(first) = trial.binary.try_pausing(&format!(":{step}"), &run) else {
            assert!(step > 12, "only {step} steps");
            return trial.finish(&run);
        };
        first.kill();
        if let Ok(second) = trial
            .binary
            .try_pausing(&format!(":{}", step % 3 + 1), &run)
        {
            second.kill();
        }
        trial.finish(&run);
    }
}

test_on!(a_zombie_that_wakes_after_any_step_writes_nothing: Postgres, PostgresAwkward, Mysql, Mariadb);
fn a_zombie_that_wakes_after_any_step_writes_nothing(server: Server) {
    let trial = Trial::new(server, 20, 2, |job, _| job);
    for step in 1.. {
        let run = ["--run-id", &step.to_string()];
        let Ok(zombie) = trial.binary.try_pausing(&format!(":{step}"), &run) else {
            return assert!(step > 12, "only {step} steps");
        };
        trial.binary.run(&run).copies(trial.rows);
        let outcome = zombie.resume();
        // It may have stored the run as done before it paused.
        if !outcome.is_success() {
            outcome.fails().names(&["taken this run over"]);
        }
        trial.check();
    }
}

test_on!(copies_that_start_together_write_each_row_once: Postgres, PostgresAwkward, Mysql, Mariadb, Sqlite);
fn copies_that_start_together_write_each_row_once(server: Server) {
    let trial = Trial::new(server, 600, 3, |job, _| job);
    for round in 0..3 {
        let run = ["--run-id", &round.to_string()];
        let copies = [0, 1, 2].map(|_| {
            thread::sleep(Duration::from_millis(80 * round));
            trial.binary.start(&run)
        });
        let (winners, losers): (Vec<_>, Vec<_>) = copies
            .into_iter()
            .map(|copy| copy.finish())
            .partition(|o| o.is_success());
        losers
            .into_iter()
            .for_each(|loser| drop(loser.fails().names(&["taken this run over"])));
        assert!(!winners.is_empty());
        trial.check();
    }
}

test_on!(kills_at_random: Postgres, PostgresAwkward, Mysql, Mariadb, Sqlite);
fn kills_at_random(server: Server) {
    let wanted = env::var("SINKC_KILLS").map_or(8, |kills| kills.parse().unwrap());
    let (trial, mut rng) = (
        Trial::new(server, 20_000, 8, |job, _| job),
        Rng::with_seed(1),
    );
    let (mut kills, mut runs, mut in_doubt) = (0, 0, 0);
    while kills < wanted {
        runs += 1;
        let run = ["--run-id", &runs.to_string()];
        while kills < wanted {
            let process = trial.binary.start(&run);
            thread::sleep(Duration::from_millis(rng.u64(..500)));
            if let Err(outcome) = process.try_killing() {
                outcome.succeeds();
                break;
            }
            kills += 1;
            let is_stored = trial.target.tables().len() > 1;
            in_doubt += usize::from(is_stored && !trial.target.prepared().is_empty());
        }
        trial.finish(&run);
    }
    println!(
        "{server:?}: {kills} kills in {runs} runs, of which {in_doubt} left a prepared branch"
    );
}

test_on!(connections_cut_at_random: Postgres, PostgresAwkward, Mysql, Mariadb);
fn connections_cut_at_random(server: Server) {
    let proxy = Proxy::new(server, Cue::CutOneIn(120));
    let trial = Trial::new(server, 3000, 5, |job, target| {
        job.env("job.retry.times", 1000)
            .sink("url", proxy.url(target))
    });
    for round in 0.. {
        let run = ["--run-id", &round.to_string()];
        // A fault before everything is checked ends the process.
        assert!((0..50).any(|_| trial.binary.run(&run).never_shows("--fresh").is_success()));
        trial.check();
        if proxy.strikes() >= 25 {
            break;
        }
    }
}

test_on!(the_server_is_killed_and_restarted: PostgresFragile, MysqlFragile, MariadbFragile);
fn the_server_is_killed_and_restarted(server: Server) {
    let _own = server.reserve();
    let mut trial = Trial::new(server, 2000, 10, |job, _| job);
    for failpoint in ["marker:2", "prepare:3", "store:4", "commit:3"] {
        let run = ["--run-id", failpoint];
        let paused = trial.binary.paused(failpoint, &run);
        trial.target.crash_server();
        paused.resume().copies(trial.rows);
        trial.check();
    }
    let patient = [
        "--set",
        "env.job.retry.times=600",
        "--set",
        "env.job.retry.interval.seconds=1",
    ];
    let running = trial.binary.paused("commit:1", &patient).go_on();
    trial.target.crash_server();
    running.finish().copies(trial.rows);
    trial.check();
}

test_on!(a_signal_leaves_nothing_prepared: Postgres, Mysql, Mariadb);
fn a_signal_leaves_nothing_prepared(server: Server) {
    let trial = Trial::new(server, 2000, 5, |job, _| job);
    trial.binary.paused("prepare:3", &[]).terminate().fails();
    assert_eq!(trial.target.prepared(), [""; 0]);
    trial.finish(&[]);
}

test_on!(a_copy_that_waits_out_the_run_does_not_repeat_it: Sqlite);
fn a_copy_that_waits_out_the_run_does_not_repeat_it(server: Server) {
    let trial = Trial::new(server, 20, 2, |job, _| {
        job.env("checkpoint.interval", 60_000)
    });
    let first = trial.binary.paused("flush:1", &[]);
    // It has seen the run unfinished, and goes on to wait for the file's lock.
    let second = trial.binary.paused("recall:1", &[]).go_on();
    assert!(
        [first.resume(), second.finish()]
            .iter()
            .any(|outcome| outcome.is_success())
    );
    trial.check();
}
