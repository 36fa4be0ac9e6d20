//! Sends rows as a LOAD DATA stream or as literals. MySQL only warns of many values that it alters,
//! so a warning is an error, unless the statement says IGNORE.

use std::cell::RefCell;
use std::iter;

use sinkc_connector::database::SqlSession;
use sinkc_connector::retry::back_off;
use sinkc_model::error::{ErrorKind, UNFIT};
use sinkc_model::rows::{Batch, Row};
use sinkc_model::sql::{Binding, Family, Statement, has_word};
use sinkc_model::{Error, Result};

use crate::connection::Session;
use crate::rendering;
use crate::wire::{Outcome, Script};

const PIECE_BYTES: usize = 128 << 10;
pub const SCRIPT_BYTES: usize = 1 << 20;
/// Deprecated syntax, and a statement that is unsafe for statement-based replication.
const HARMLESS: [&str; 3] = ["1287", "1592", "1681"];

/// About five minutes of pauses.
pub const BUSY_TRIES: u32 = 50;

/// Whether StarRocks or Doris has refused a load until it has caught up with the earlier ones.
pub fn is_busy(error: &Error) -> bool {
    let message = error.message.to_lowercase();
    error.kind == ErrorKind::Rejected
        && ["too many versions", "[e-235]", "current running txns on db"]
            .iter()
            .any(|own| message.contains(own))
}

impl Session {
    /// If a value does not fit, the rows before it have been loaded.
    pub async fn load(&mut self, sql: &str, columns: &[Binding], rows: &Batch) -> Result<u64> {
        self.wire.begin_load(sql).await?;
        let (mut piece, mut fields, mut fitting) = (Vec::new(), Vec::new(), Ok(()));
        for row in rows.rows() {
            // The whole row comes first, so that no half of one is sent.
            fitting = rendering::fields(columns, row, &mut fields);
            if fitting.is_err() {
                break;
            }
            for (column, value) in &fields {
                if value.is_none() {
                    piece.extend_from_slice(br"\N");
                }
                for slice in value.as_deref().unwrap_or_default().chunks(PIECE_BYTES) {
                    rendering::field(column, slice, &mut piece)?;
                    if piece.len() >= PIECE_BYTES {
                        self.wire.load(&mut piece).await?;
                    }
                }
                piece.push(b'\t');
            }
            piece.pop();
            piece.push(b'\n');
        }
        self.wire.load(&mut piece).await?;
        let outcome = self.wire.end_load().await?;
        fitting?;
        self.heed_warnings(outcome).await
    }

    pub async fn run_with_literals(
        &mut self,
        sql: &Statement,
        columns: &[Binding],
        rows: &Batch,
        most_rows: usize,
        literal: impl Fn(&Binding, Option<&[u8]>, &mut Vec<u8>) -> Result<()>,
    ) -> Result<u64> {
        let ignores = has_word(&sql.text(), Family::Mysql, &["ignore"]);
        let (mut rows, mut count) = (rows.rows(), 0);
        while rows.len() > 0 {
            let size = SCRIPT_BYTES.min(self.most_packet_bytes / 2);
            let script = next_script(sql, columns, rows.by_ref().take(most_rows), size, &literal)?;
            if script.size() + 2 > self.most_packet_bytes {
                let most = self.most_packet_bytes;
                return Err(Error::rejected(
                    1153,
                    format_args!(
                        "it is larger than the server's max_allowed_packet of {most} bytes"
                    ),
                ));
            }
            count += match self.run_patiently(&script).await? {
                outcome if ignores => outcome.matched,
                outcome => self.heed_warnings(outcome).await?,
            };
        }
        Ok(count)
    }

    async fn run_patiently(&mut self, script: &Script<'_>) -> Result<Outcome> {
        for failures in 1..BUSY_TRIES {
            match self.wire.run_script(script).await {
                Err(error) if self.may_be_busy && is_busy(&error) => back_off(failures).await,
                outcome => return outcome,
            }
        }
        self.wire.run_script(script).await
    }

    /// Returns how many rows were matched.
    async fn heed_warnings(&mut self, Outcome { matched, warnings }: Outcome) -> Result<u64> {
        if warnings == 0 {
            return Ok(matched);
        }
        check_warnings(self, warnings).await.map(|()| matched)
    }
}

/// It takes rows until it is `size` bytes long, or has a long string of bytes.
fn next_script<'a>(
    sql: &Statement,
    columns: &[Binding],
    mut rows: impl Iterator<Item = Row<'a>>,
    size: usize,
    literal: impl Fn(&Binding, Option<&[u8]>, &mut Vec<u8>) -> Result<()>,
) -> Result<Script<'a>> {
    let long_values = RefCell::new(Vec::new());
    let mut rows = iter::from_fn(|| long_values.borrow().is_empty().then(|| rows.next())?);
    let text = sql.next_script(&mut rows, size, |at, cell, out| {
        match cell
            .filter(|own| own.len() >= SCRIPT_BYTES && rendering::is_plain_bytes(&columns[at]))
        {
            Some(value) => {
                out.extend_from_slice(b" X''");
                long_values.borrow_mut().push((out.len() - 1, value));
                Ok(())
            }
            None => literal(&columns[at], cell, out),
        }
    })?;
    Ok(Script {
        text,
        long_values: long_values.into_inner(),
    })
}

/// Fails if the last statement has warned of a value. `count` is that of its whole script's warnings.
pub async fn check_warnings(session: &mut dyn SqlSession, count: usize) -> Result<()> {
    let listed = session
        .query("SHOW WARNINGS")
        .await?
        .into_iter()
        .filter_map(|row| row.try_into().ok());
    let listed =
        Vec::from_iter(listed.map(|row: [Option<String>; 3]| row.map(Option::unwrap_or_default)));
    match listed
        .iter()
        .find(|[_, code, _]| !HARMLESS.contains(&code.as_str()))
    {
        Some([_, code, message]) => Err(Error::rejected(code, message)),
        // Only the last statement's are listed, so the caller has to try fewer rows.
        None if listed.len() < count => Err(Error::rejected(UNFIT, "the server warned of a value")),
        None => Ok(()),
    }
}
