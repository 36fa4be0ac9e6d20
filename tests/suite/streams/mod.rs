//! Change streams. PostgreSQL's come from the server that prepares no transactions, since making a
//! slot waits for those of other tests.

mod applying;
mod cascades;
mod in_order;
mod long_runs;
mod parallel;
mod partitions;
mod pauses;
mod schema_changes;
mod setup;
mod slots;
mod snapshots;
mod soak;
mod starts_and_stops;
mod waits;
