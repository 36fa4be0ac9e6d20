//! How new rows get into a target.

use sinkc_model::plan::{JdbcPlan, Mode, UpsertMatch};
use sinkc_model::{Error, Result};

use super::TableMapping;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Method {
    Query,
    Load,
    /// The target's own INSERT replaces by key.
    Replace,
    Upsert,
    /// Updates the rows that are there, then inserts the others.
    LookUp,
}

impl Method {
    /// `is_fresh`: the table is known to start empty. `is_indexed`: it has a unique index on the key.
    pub fn choose(
        jdbc: &JdbcPlan,
        mapping: &TableMapping,
        is_fresh: bool,
        is_indexed: bool,
        warnings: &mut Vec<String>,
    ) -> Result<Self> {
        let key: Vec<_> = mapping
            .plan
            .key
            .iter()
            .map(|at| mapping.source.columns[*at].name.clone())
            .collect();
        Ok(match jdbc.mode {
            Mode::Query => Self::Query,
            _ if key.is_empty() || is_fresh && mapping.loads_plainly() => Self::Load,
            Mode::InsertOrUpdate => Self::Load,
            Mode::InsertOnly => Self::Replace,
            Mode::Upsert if jdbc.statements.upsert.is_none() => Self::LookUp,
            Mode::Upsert if is_indexed || jdbc.statements.upsert_match == UpsertMatch::Key => {
                Self::Upsert
            }
            Mode::Upsert if jdbc.may_look_up || mapping.source.has_changes() => Self::LookUp,
            Mode::Upsert if mapping.plan.key_is_explicit => {
                return Err(Error::config(format!(
                    "an upsert on primary_keys ({}) needs a unique index on just those columns. \
                     Add one, or set support_upsert_by_query_primary_key_exist = true",
                    key.join(", ")
                )));
            }
            Mode::Upsert => {
                warnings.push(format!(
                    "{} has no unique index on the source's key ({}), so rows are appended rather \
                     than upserted",
                    mapping.name,
                    key.join(", ")
                ));
                Self::Load
            }
        })
    }
}

/// How a table is written, and what that means for a row that is sent twice.
#[derive(Clone, Copy)]
pub struct WritePath {
    pub method: Method,
    /// The table has a unique index on the key, or will after its load.
    pub has_key_index: bool,
    /// Another attempt at the job would find the rows that this one wrote, and replace them.
    pub upserts_again: bool,
    /// The table has a row twice if it is sent twice.
    pub appends: bool,
}

impl WritePath {
    pub fn new(jdbc: &JdbcPlan, mapping: &TableMapping, method: Method, is_indexed: bool) -> Self {
        let again = Method::choose(jdbc, mapping, false, is_indexed, &mut Vec::new());
        let (has_key_index, reads_changes) = (
            is_indexed && !mapping.plan.key.is_empty(),
            mapping.source.reads_changes(),
        );
        // Without an index, a lookup would miss the rows of a commit that is still in flight.
        let is_steady = is_indexed && !reads_changes && !mapping.is_random();
        Self {
            method,
            has_key_index,
            upserts_again: is_steady && matches!(again, Ok(Method::Upsert | Method::LookUp)),
            appends: !reads_changes
                && (method == Method::Query || method == Method::Load && !has_key_index),
        }
    }
}
