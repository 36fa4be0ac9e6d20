//! Asks a real server what a cell means.

#[path = "../offline/samples.rs"]
mod samples;

use proptest::prelude::*;
use sinkc_model::value::{Decimal, text};
use sinkc_postgres as postgres;

use crate::support::{Database, Server};
use samples::{DECIMAL, cell, config, shown, timestamps};

#[test]
fn postgres_means_the_same_by_a_cell_and_by_its_text() {
    let server = Database::new(Server::Postgres);
    let sent = |function: &str, text: &str| {
        let hex = server.rows(&format!("SELECT encode({function}('{text}'), 'hex')"));
        hex::decode(&hex[0]).unwrap()
    };
    proptest!(config(300), |(moment in timestamps(), digits in DECIMAL)| {
        let text = shown(moment, text::encode::instant);
        prop_assert_eq!(sent("timestamptz_send", &text), cell(moment, postgres::encode::instant));
        let text = shown(moment.date, text::encode::date);
        prop_assert_eq!(sent("date_send", &text), cell(moment.date, postgres::encode::date));
        let packed = sent("numeric_send", &digits);
        prop_assert_eq!(shown(postgres::decode::decimal(&packed).unwrap(), text::encode::decimal), digits);
    });
    proptest!(config(300), |(large: i64, shift in 0..64, zeros in 0..9_u32, scale in 0..20_u8)| {
        let units = (large >> shift) / 10_i64.pow(zeros) * 10_i64.pow(zeros);
        let packed = sent("numeric_send", &shown(Decimal::Scaled { units, scale }, text::encode::decimal));
        let read = postgres::decode::decimal(&packed).unwrap();
        prop_assert_eq!(read.units(), Some((units.into(), scale.into())));
        prop_assert!(read.small_units().is_none_or(|small| small == (units, scale.into())));
    });
}
