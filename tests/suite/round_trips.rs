//! Keeps a start quick on a slow link, without timing anything.

use crate::support::Server::Postgres;
use crate::support::{Cue, Database, Job, Outcome, Proxy};

#[test]
fn a_small_copy_takes_few_requests() {
    let (source, target) = (
        Database::with_numbered_items(Postgres, 1..=10),
        Database::new(Postgres),
    );
    let binary = Job::copy(&source, "item", &target).binary(&source, &target);
    let [reading, writing] = [(); 2].map(|()| Proxy::new(Postgres, Cue::Count));
    let from = format!("source.url={}", reading.url(&source));
    let to = format!("sink.url={}", writing.url(&target));
    Outcome::of(&mut binary.command(&["--set", &from, "--set", &to])).succeeds();
    target.assert_copy_of(&source, "item");
    // Logging in and out takes five, and each side does that twice.
    let counts = (reading.strikes(), writing.strikes());
    assert!(matches!(counts, (10..=19, 10..=28)), "{counts:?}");
}
