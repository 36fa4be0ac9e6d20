//! Columns that no expression looks at, on their way to sinks of the source's own format.

use sinkc_model::value::Unfit;
use sinkc_model::value::text::encode::Written;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Passed<'a, T> {
    /// As the source sent it.
    Cell(&'a [u8]),
    /// As a program supplied it.
    Value(T),
}

impl<'a, T> Passed<'a, T> {
    /// Stands in for a format's `decode` function.
    #[inline]
    pub fn read(cell: &'a [u8]) -> Result<Self, Unfit> {
        Ok(Self::Cell(cell))
    }

    /// Stands in for a format's `encode` function.
    #[inline(always)]
    pub fn or(
        write: impl Fn(T, &mut Vec<u8>) -> Written,
    ) -> impl Fn(Self, &mut Vec<u8>) -> Written {
        move |passed, out| match passed {
            Self::Cell(cell) => {
                out.extend_from_slice(cell);
                Ok(())
            }
            Self::Value(value) => write(value, out),
        }
    }
}
