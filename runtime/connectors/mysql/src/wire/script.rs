//! SQL whose long strings of bytes are spelt out only as it is sent.

use std::borrow::Cow;

use mysql_common::constants::Command;

const PIECE_BYTES: usize = 64 << 10;

pub struct Script<'a> {
    pub text: Vec<u8>,
    /// Each goes in hexadecimal at its place in the text.
    pub long_values: Vec<(usize, &'a [u8])>,
}

impl Script<'_> {
    pub fn size(&self) -> usize {
        self.text.len()
            + self
                .long_values
                .iter()
                .map(|own| 2 * own.1.len())
                .sum::<usize>()
    }

    /// The request that runs it.
    pub(super) fn packet(&self) -> Box<dyn Iterator<Item = Cow<'_, [u8]>> + Send + '_> {
        let (mut start, mut stretches) = (0, vec![(&[Command::COM_QUERY as u8][..], &[][..])]);
        for (end, value) in self
            .long_values
            .iter()
            .copied()
            .chain([(self.text.len(), &[][..])])
        {
            stretches.push((&self.text[start..end], value));
            start = end;
        }
        Box::new(stretches.into_iter().flat_map(spell))
    }
}

fn spell<'a>((text, value): (&'a [u8], &'a [u8])) -> impl Iterator<Item = Cow<'a, [u8]>> {
    let digits = value
        .chunks(PIECE_BYTES)
        .map(hex::encode)
        .map(String::into_bytes)
        .map(Cow::Owned);
    [Cow::Borrowed(text)].into_iter().chain(digits)
}
