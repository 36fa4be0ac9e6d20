//! No bytes make a parser of pgoutput's messages panic or hang.

use fastrand::Rng;

use super::images::{decode_in_place, read_images};
use super::pgoutput::read_relation;
use sinkc_postgres::{parsing, types};

/// `SINKC_FUZZ_ROUNDS` asks for more.
fn seeds() -> impl Iterator<Item = Rng> {
    let rounds = std::env::var("SINKC_FUZZ_ROUNDS").map_or(20_000, |text| text.parse().unwrap());
    (0..rounds).map(Rng::with_seed)
}

fn made_of(pieces: &[&[u8]], random: &mut Rng) -> Vec<u8> {
    let piece = |random: &mut Rng| match random.u8(..12) {
        0 => vec![random.u8(..)],
        _ => pieces[random.usize(..pieces.len())].to_vec(),
    };
    (0..random.usize(..16))
        .flat_map(|_| piece(random))
        .collect()
}

#[test]
fn messages() {
    let pieces: [&[u8]; 12] = [
        b"N\0\x01",
        b"K\0\x02",
        b"O",
        b"n",
        b"u",
        b"t\0\0\0\x01",
        b"\0",
        b"\0\x01",
        b"\0\0\0\0",
        b"\xff",
        b"t\0\0\0\x04\\x41",
        b"t\0\0\0\x03\\x",
    ];
    let mut read = [0; 3];
    for mut random in seeds() {
        let mut message = made_of(&pieces, &mut random);
        read[0] += usize::from(read_relation(&message).is_ok());
        read[1] +=
            usize::from(read_images(&message, &mut Default::default()).is_ok_and(|found| found[1]));
        read[2] += usize::from(decode_in_place(&mut message, 0, |_| true).is_ok());
    }
    assert!(read.iter().all(|count| *count > 0));
}

#[test]
fn values() {
    const PIECES: &str = "0|1|99|2024-01-31|999999999|9999999999999999999|-|:|.| |+|10:00:00|T|BC|e|\\x|infinity|NaN|é|$";
    const TYPES: &str = "boolean,smallint,integer,bigint,oid,real,double precision,numeric,bytea,bit(3),date,\
        time without time zone,timestamp without time zone,timestamp with time zone,uuid,jsonb,text";
    let pieces = Vec::from_iter(PIECES.split('|').map(str::as_bytes));
    let (types, mut converted) = (Vec::from_iter(TYPES.split(',').map(types::logical)), 0);
    for mut random in seeds() {
        let text = made_of(&pieces, &mut random);
        converted += types
            .iter()
            .filter(|ty| parsing::convert(ty, &text, &mut Vec::new()).is_ok())
            .count();
        let _ = parsing::money(&text, random.usize(..4), &mut Vec::new());
    }
    assert!(converted > 0);
}
