//! Conditions that pick a part of a table.

use sinkc_model::plan::SourceColumn;
use sinkc_model::schema::Type;
use sinkc_model::sql::Syntax;
use sinkc_model::value::Decimal;

/// Whether `<` against a literal gives one answer, with or without an index.
pub fn has_order(column: &SourceColumn) -> bool {
    use Type::*;
    let is_label = ["enum(", "set("]
        .iter()
        .any(|kind| column.native.starts_with(kind));
    let is_ordered = matches!(
        column.ty,
        Int { .. } | Decimal(_) | Text(_) | Date | Timestamp { .. } | Instant { .. } | Uuid
    );
    is_ordered && !is_label && column.select.is_none()
}

pub fn literal(syntax: &Syntax, column: &SourceColumn, text: &str) -> String {
    let is_number = Decimal::parse(text.as_bytes()).is_ok_and(Decimal::is_finite);
    if column.ty.is_number() && is_number {
        text.to_owned()
    } else {
        syntax.string(text)
    }
}

/// Each part is what lies under its bound and under no earlier one, so the parts neither overlap
/// nor leave gaps even if the server orders the bounds otherwise than they are listed.
pub fn partition(syntax: &Syntax, column: &SourceColumn, bounds: &[String]) -> Vec<String> {
    let (name, mut parts, mut above) = (syntax.name(&column.name), Vec::new(), Vec::new());
    for bound in bounds.iter().map(|bound| literal(syntax, column, bound)) {
        parts.push(
            [&above[..], &[format!("{name} < {bound}")]]
                .concat()
                .join(" AND "),
        );
        above.push(format!("{name} >= {bound}"));
    }
    parts.extend([above.join(" AND "), format!("{name} IS NULL")]);
    parts
}

/// The rows past a key. It is spelt out, since MySQL uses no index to compare rows.
pub fn after(syntax: &Syntax, key: &[&SourceColumn], values: &[String]) -> String {
    let mut pairs = key.iter().zip(values).rev();
    let sql = |(column, text): (&&SourceColumn, &String)| {
        (syntax.name(&column.name), literal(syntax, column, text))
    };
    let (name, value) = pairs.next().map(sql).unwrap_or_default();
    pairs
        .map(sql)
        .fold(format!("{name} > {value}"), |rest, (name, value)| {
            format!("{name} >= {value} AND ({name} > {value} OR {rest})")
        })
}
