//! How an option's text is read as another type.

/// `true` or `false` in any case, or an integer.
pub fn boolean(text: &str) -> Option<bool> {
    let text = text.trim().to_ascii_lowercase();
    text.parse()
        .ok()
        .or_else(|| text.parse::<i64>().ok().map(|number| number != 0))
}

/// A number whose fraction, if any, is dropped.
pub fn integer(text: &str) -> Option<i64> {
    let text = text.trim();
    let in_range = |number: &f64| number.abs() < i64::MAX as f64;
    text.parse().ok().or_else(|| {
        text.parse()
            .ok()
            .filter(in_range)
            .map(|number| number as i64)
    })
}
