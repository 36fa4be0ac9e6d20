//! Bit strings.

/// `length` bits of `bytes`, after `skipped` unused ones. Databases pad at different ends.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Bits<'a> {
    pub bytes: &'a [u8],
    pub skipped: usize,
    pub length: usize,
}

impl Bits<'_> {
    pub fn iter(self) -> impl Iterator<Item = bool> {
        let all = self
            .bytes
            .iter()
            .flat_map(|byte| (0..8).map(move |bit| byte << bit >= 0x80));
        all.skip(self.skipped).take(self.length)
    }

    /// Writes `skipped` zero bits, these bits, and zeros to the end of the byte.
    pub fn pack(self, skipped: usize, out: &mut Vec<u8>) {
        let start = out.len();
        out.resize(start + (skipped + self.length).div_ceil(8), 0);
        for (at, bit) in (skipped..).zip(self.iter()) {
            out[start + at / 8] |= u8::from(bit) << (7 - at % 8);
        }
    }
}
