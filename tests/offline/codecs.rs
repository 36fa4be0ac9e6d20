//! Seeded properties of each cell format.

use proptest::prelude::*;
use sinkc_model::rows::{Batch, Op};
use sinkc_model::value::array::{Element, literal};
use sinkc_model::value::{Any, Array, Bits, Date, Decimal, NANOS_PER_DAY, Timestamp, Unfit, text};
use sinkc_mysql as mysql;
use sinkc_postgres as postgres;
use sinkc_sqlite as sqlite;

use crate::samples::{DECIMAL, cell, config, dates, shown, timestamps};

/// The value reads back from each format. MySQL is sent text, which it does not send back.
macro_rules! reads_back {
    ($function:ident, $value:expr, $($format:ident),+) => {$(
        let written = cell($value, $format::encode::$function);
        let read = reads_back!(@read $format, $function, &written);
        prop_assert_eq!(format!("{read:?}"), format!("{:?}", Ok::<_, Unfit>($value)));
    )+};
    (@read mysql, $function:ident, $cell:expr) => { text::decode::$function($cell) };
    (@read $format:ident, $function:ident, $cell:expr) => { $format::decode::$function($cell) };
}

#[test]
fn each_day_of_the_calendar_follows_the_one_before() {
    let mut next = Date {
        year: -801,
        month: 1,
        day: 1,
    }
    .unix_days()
    .unwrap();
    for year in -801..=2401 {
        let is_leap = year % 4 == 0 && year % 100 != 0 || year % 400 == 0;
        for (month, day) in (0..=13).flat_map(|month| (0..=32).map(move |day| (month, day))) {
            let length = match month {
                0 | 13 => 0,
                2 => 28 + u8::from(is_leap),
                4 | 6 | 9 | 11 => 30,
                _ => 31,
            };
            let (date, exists) = (Date { year, month, day }, (1..=length).contains(&day));
            assert_eq!(date.unix_days(), exists.then_some(next), "{date:?}");
            assert_eq!(Date::from_unix_days(next) == date, exists, "{date:?}");
            assert_eq!(exists && next == 0, (year, month, day) == (1970, 1, 1));
            next += i64::from(exists);
        }
    }
}

#[test]
fn a_bit_string_must_have_as_many_bytes_as_its_length_says() {
    assert!(postgres::decode::bits(&[0, 0, 0, 9, 1, 0]).is_ok());
    assert!(postgres::decode::bits(&[255, 0, 0, 9, 1, 0]).is_err());
}

#[test]
fn postgres_refuses_a_nul_wherever_it_is() {
    for (before, after) in (0..26).flat_map(|before| (0..26).map(move |after| (before, after))) {
        let around = |middle| format!("{}{middle}{}", "\u{1}".repeat(before), "a".repeat(after));
        let is_taken = |middle| postgres::encode::text(&around(middle), &mut Vec::new()).is_ok();
        assert!(!is_taken('\0') && is_taken('\u{80}'), "{before}, {after}");
    }
}

proptest! {
    #![proptest_config(config(1000))]

    #[test]
    fn adding_days_follows_the_calendar(date in dates(), days in -70..70_i64) {
        let later = Timestamp::midnight(date).plus((days * NANOS_PER_DAY).into());
        let expected = Date::from_unix_days(date.unix_days().unwrap() + days);
        prop_assert_eq!(later, Some(Timestamp::midnight(expected)));
    }

    #[test]
    fn integers_read_back(small: i16, medium: i32, large: i64, flag: bool) {
        reads_back!(i16, small, text, postgres, mysql);
        reads_back!(i32, medium, text, postgres, mysql);
        reads_back!(i64, large, text, postgres, mysql, sqlite);
        reads_back!(bool, flag, text, postgres, mysql, sqlite);
    }

    #[test]
    fn floats_read_back_or_are_refused(single in prop::num::f32::ANY, double in prop::num::f64::ANY) {
        reads_back!(f32, single, text, postgres);
        reads_back!(f64, double, text, postgres);
        prop_assert_eq!(sqlite::encode::f64(double, &mut Vec::new()).is_err(), double.is_nan());
        prop_assert_eq!(mysql::encode::f64(double, &mut Vec::new()).is_ok(), double.is_finite());
        prop_assume!(single.is_finite() && double.is_finite());
        reads_back!(f64, double, mysql, sqlite);
        // MySQL reads a double, and rounds that.
        let as_read = text::decode::f64(&cell(single, mysql::encode::f32)).unwrap();
        prop_assert_eq!((as_read as f32).to_bits(), single.to_bits());
    }

    #[test]
    fn text_and_bytes_read_back(string in "[^\0]*", bytes: Vec<u8>, uuid: [u8; 16]) {
        reads_back!(text, &*string, text, postgres, mysql, sqlite);
        reads_back!(jsonb, &*string, text, postgres, mysql);
        reads_back!(bytes, &*bytes, postgres, mysql, sqlite);
        reads_back!(uuid, uuid, text, postgres, mysql);
        reads_back!(any, Any::Text(&string), sqlite);
        reads_back!(any, Any::Bytes(&bytes), sqlite);
    }

    #[test]
    fn moments_read_back(moment in timestamps()) {
        reads_back!(date, moment.date, text, postgres, sqlite);
        reads_back!(time, moment.time, text, postgres, mysql, sqlite);
        reads_back!(timestamp, moment, text, postgres, sqlite);
        reads_back!(instant, moment, text, postgres, sqlite);
        if (1..=9999).contains(&moment.date.year) {
            reads_back!(timestamp, moment, mysql);
        } else {
            prop_assert!(mysql::encode::timestamp(moment, &mut Vec::new()).is_err());
        }
    }

    #[test]
    fn decimals_keep_every_digit(digits in DECIMAL, unsigned: u64) {
        let value = Decimal::parse(digits.as_bytes()).unwrap();
        reads_back!(decimal, value, text, mysql, sqlite);
        let packed = cell(value, postgres::encode::decimal);
        let read = postgres::decode::decimal(&packed).unwrap();
        prop_assert_eq!(shown(read, text::encode::decimal), digits);
        let packed = cell(unsigned, postgres::encode::u64);
        let read = shown(postgres::decode::decimal(&packed).unwrap(), text::encode::decimal);
        prop_assert_eq!(read.parse(), Ok(unsigned));
    }

    #[test]
    fn a_computed_decimal_keeps_every_digit(large: i64, shift in 0..64, scale in 0..45_u8) {
        for units in [large >> shift, 0, i64::MIN] {
            let digits = format!("{:01$}", units.unsigned_abs(), usize::from(scale) + 1);
            let (whole, fraction) = digits.split_at(digits.len() - usize::from(scale));
            let expected = format!("{}{whole}.{fraction}", if units < 0 { "-" } else { "" });
            let value = Decimal::Scaled { units, scale };
            let packed = cell(value, postgres::encode::decimal);
            for own in [value, postgres::decode::decimal(&packed).unwrap()] {
                prop_assert_eq!(shown(own, text::encode::decimal), expected.trim_end_matches('.'));
            }
        }
    }

    #[test]
    fn bits_pass_from_mysql_to_postgres(value: u64, length in 1..=64_usize) {
        let value = value >> (64 - length);
        let read = [&[length as u8], &value.to_be_bytes()[8 - length.div_ceil(8)..]].concat();
        let written = cell(mysql::decode::bits(&read).unwrap(), postgres::encode::bits);
        let bits: Bits<'_> = postgres::decode::bits(&written).unwrap();
        prop_assert_eq!(shown(bits, text::encode::bits), format!("{value:0length$b}"));
    }

    #[test]
    fn an_array_becomes_the_same_json(elements in prop::collection::vec(prop::option::of(r#"NULL|[a-z{},"\\ é\n]*"#), 0..5)) {
        let array = Array { literal: &literal(elements.clone()), element: Element::Text };
        let json = cell(array, text::encode::array);
        prop_assert_eq!(serde_json::from_slice::<Vec<Option<String>>>(&json).unwrap(), elements);
    }

    #[test]
    fn a_batch_gives_back_its_cells(rows: Vec<[Option<Vec<u8>>; 3]>, cut: prop::sample::Index) {
        let mut batch = Batch::default();
        for row in &rows {
            let mut cells = batch.begin_row(row.len());
            row.iter().for_each(|cell| cells.copy(cell.as_deref()));
            cells.finish(Op::Insert);
        }
        let cut = cut.index(rows.len() + 1);
        let mut joined = batch.slice(0..cut);
        joined.extend(&batch, cut..rows.len());
        prop_assert_eq!(joined.len(), rows.len());
        for (read, row) in joined.rows().zip(&rows) {
            prop_assert!(read.cells().eq(row.iter().map(Option::as_deref)));
        }
    }

    #[test]
    fn a_damaged_cell_is_refused_or_read_whole(bytes in prop::collection::vec(any::<u8>(), 0..20)) {
        macro_rules! rewrites {
            ($format:ident: $($function:ident),+) => {$(
                if let Ok(value) = $format::decode::$function(&bytes) {
                    prop_assert!(text::encode::$function(value, &mut Vec::new()).is_ok());
                }
            )+};
        }
        rewrites!(postgres: bool, i32, f64, decimal, bits, date, time, duration, timestamp, uuid, jsonb);
        rewrites!(mysql: bool, i16, u64, f32, decimal, bits, date, duration, timestamp, uuid);
        rewrites!(sqlite: bool, i64, f64, decimal, text, bytes, date, time, timestamp);
        rewrites!(text: bool, i64, f64, decimal, date, time, timestamp, instant, uuid);
    }
}
