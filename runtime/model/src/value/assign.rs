//! Servers read text by the type of its column, so the text of one type can mean something else to
//! another: the bits `101` are not the number 101.

use std::borrow::Cow;

use super::Unfit;
use crate::schema::Type;

/// Respells the canonical text of a `from` value so that it means the same in a `to` column.
#[inline]
pub fn respell<'a>(text: &'a [u8], from: &Type, to: &Type) -> Result<Cow<'a, [u8]>, Unfit> {
    use Type::*;
    let number = |radix, expected| {
        let parsed = str::from_utf8(text)
            .ok()
            .and_then(|text| u64::from_str_radix(text, radix).ok());
        parsed.ok_or_else(|| Unfit::not_a(expected, text))
    };
    Ok(match (from, to) {
        (Bool, Int { .. } | Float { .. } | Decimal(_) | Bits { .. }) => {
            Cow::Borrowed(if matches!(text, b"true" | b"1") {
                b"1"
            } else {
                b"0"
            })
        }
        (Bits { .. }, Int { .. } | Float { .. } | Decimal(_)) => {
            number(2, "a string of at most 64 bits")?
                .to_string()
                .into_bytes()
                .into()
        }
        (Int { .. } | Decimal(_) | Float { .. }, Bits { length, .. }) => {
            let width = length.unwrap_or(0).min(64) as usize;
            format!("{:0width$b}", number(10, "a natural number")?)
                .into_bytes()
                .into()
        }
        (Decimal(_), Int { .. }) => {
            let point = text.iter().position(|byte| *byte == b'.');
            let whole = point.filter(|point| text[point + 1..].iter().all(|digit| *digit == b'0'));
            Cow::Borrowed(&text[..whole.unwrap_or(text.len())])
        }
        _ => Cow::Borrowed(text),
    })
}
