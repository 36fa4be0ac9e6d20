//! What a right copy rests on. For each table it is proved from the catalogs, checked on the rows
//! as they pass, or the job is refused.
//!
//! | Assumption | Where |
//! |---|---|
//! | No two rows meet under one key | [`keys`] |
//! | The target stores what it is sent | [`targets`] |
//! | The source shows each row once | [`sources`] |
//! | The log carries every change | `checks.rs` in `sinkc-cdc`, and in each connector that reads a log |

pub mod keys;

pub mod sources;
pub mod targets;
