//! Random values, for the properties of the cell formats.

use std::fmt::Debug;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use sinkc_model::value::{Date, Time, Timestamp, Unfit};

pub type Write<T> = fn(T, &mut Vec<u8>) -> Result<(), Unfit>;

pub fn cell<T: Debug + Copy>(value: T, write: Write<T>) -> Vec<u8> {
    let mut cell = Vec::new();
    write(value, &mut cell).unwrap_or_else(|reason| panic!("{value:?}: {reason}"));
    cell
}

pub fn shown<T: Debug + Copy>(value: T, write: Write<T>) -> String {
    String::from_utf8(cell(value, write)).unwrap()
}

/// From 4713 BC, where PostgreSQL starts.
pub fn dates() -> impl Strategy<Value = Date> {
    prop_oneof![-2_440_000..100_000_000_i64, -730_000..30_000_i64].prop_map(Date::from_unix_days)
}

pub fn times() -> impl Strategy<Value = Time> {
    (0..86_400_000_000_i64, 0..7_u32)
        .prop_map(|(micros, zeros)| Time::from_micros(micros - micros % 10_i64.pow(zeros)))
}

pub fn timestamps() -> impl Strategy<Value = Timestamp> {
    (dates(), times()).prop_map(|(date, time)| Timestamp { date, time })
}

pub const DECIMAL: &str = r"0|-?[1-9][0-9]{0,40}(\.[0-9]{1,40})?|-?0\.0{0,12}[1-9][0-9]{0,9}";

pub fn config(cases: u32) -> ProptestConfig {
    ProptestConfig {
        cases,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    }
}
