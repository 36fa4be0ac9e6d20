//! Rust names for whatever a database calls its tables and columns.

use std::collections::BTreeSet;

use heck::{ToSnakeCase, ToUpperCamelCase};
use proc_macro2::Ident;
use quote::format_ident;

/// What a table's module names besides its row.
const IN_SCOPE: &str = "Any Array Batch Bits CellError Date Decimal Err Ok Op Option Record Result Row RowError Self Some String Time Timestamp Uuid";

/// The names of one scope.
pub struct Names(BTreeSet<String>);

impl Names {
    pub fn reserving(names: &[&str]) -> Self {
        // `gen` is reserved in this edition, and the rest are crates that generated code names.
        let always = "gen runtime std sinkc_runtime sinkc_cdc sinkc_postgres sinkc_postgres_cdc sinkc_mysql sinkc_mysql_cdc \
sinkc_sqlite sinkc_sqlx sqlx sinkc_jdbc sinkc_file sinkc_parquet sinkc_transform";
        Self(
            names
                .iter()
                .copied()
                .chain(always.split_whitespace())
                .map(str::to_owned)
                .collect(),
        )
    }

    /// `kind` goes before a name that would be none.
    pub fn snake(&mut self, text: &str, kind: &str) -> Ident {
        let mut name = plain(text);
        if syn::parse_str::<Ident>(&name).is_err() {
            name = format!("{kind}_{name}").trim_end_matches('_').to_owned();
        }
        let mut candidates = (1..).map(|count| {
            if count == 1 {
                name.clone()
            } else {
                format!("{name}_{count}")
            }
        });
        format_ident!(
            "{}",
            candidates
                .find(|candidate| self.0.insert(candidate.clone()))
                .unwrap_or_default()
        )
    }
}

fn plain(text: &str) -> String {
    let ascii: String = text
        .chars()
        .take(100)
        .map(|c| if c.is_ascii_alphanumeric() { c } else { '_' })
        .collect();
    ascii.to_snake_case()
}

pub fn type_name(module: &Ident) -> Ident {
    let name = module.to_string().to_upper_camel_case();
    let suffix = if IN_SCOPE.split(' ').any(|taken| taken == name)
        || name.starts_with("Transform") && name.ends_with("Row")
    {
        "Values"
    } else {
        ""
    };
    format_ident!("{name}{suffix}")
}

/// A name that cargo accepts for the job's package, and that no dependency has.
pub fn package_name(job: &str) -> String {
    let words = plain(job).replace('_', "-");
    let has_letter = words.starts_with(|c: char| c.is_ascii_alphabetic());
    if has_letter {
        format!("{words}-job")
    } else {
        format!("job-{words}").trim_end_matches('-').to_owned()
    }
}
