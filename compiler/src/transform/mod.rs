//! Checks a transform against a table, and says what it does in steps of typed expressions.

mod convert;
pub mod expr;
mod functions;
mod operators;
mod sql;

use std::collections::HashSet;

use sinkc_model::rows::Op;
use sinkc_model::schema::{Table, Type};

use crate::diagnostics::{Diagnostics, Span, Spanned, listed, nearest};
use crate::job::Rule;
use expr::{Class, Expr, Node, TEXT, type_name};

pub enum Step {
    /// A condition, and its SQL.
    Where(Expr, String),
    Kinds(Vec<Op>),
    Select(Vec<Output>),
}

pub struct Output {
    pub name: String,
    pub span: Span,
    pub value: Expr,
    /// As the job wrote it, if it is SQL.
    pub sql: Option<String>,
}

#[derive(Clone, Copy)]
pub struct Input<'a> {
    pub table: &'a Table,
    pub types: &'a [Type],
}

pub struct Mistake {
    span: Span,
    message: String,
    help: Option<String>,
}

impl Mistake {
    fn new(span: Span, message: impl Into<String>) -> Self {
        Self {
            span,
            message: message.into(),
            help: None,
        }
    }

    pub fn report(self, diagnostics: &mut Diagnostics) {
        let error = diagnostics.error(self.span, self.message);
        self.help.into_iter().for_each(|help| _ = error.help(help));
    }
}

impl Input<'_> {
    /// The column of this name, or else the only one that differs in its case.
    pub fn find(&self, name: &Spanned<String>) -> Result<usize, Mistake> {
        let names = || self.table.columns.iter().map(|column| column.name.as_str());
        let alike = || {
            let mut alike = names()
                .enumerate()
                .filter(|(_, own)| own.eq_ignore_ascii_case(&name.value));
            alike
                .next()
                .filter(|_| alike.next().is_none())
                .map(|(at, _)| at)
        };
        self.table
            .position(&name.value)
            .or_else(alike)
            .ok_or_else(|| {
                let guess = nearest(&name.value, names().take(1000))
                    .map(|guess| format!("did you mean `{guess}`? "));
                Mistake {
                    help: Some(format!(
                        "{}Its columns are {}",
                        guess.unwrap_or_default(),
                        listed(names())
                    )),
                    ..Mistake::new(
                        name.span,
                        format!("{} has no column `{}`", self.table.name, name.value),
                    )
                }
            })
    }

    fn column(&self, at: usize) -> Expr {
        Expr::new(
            self.types[at].clone(),
            Node::Column(self.table.columns[at].name.clone()),
        )
    }

    pub fn all(&self, span: Span) -> Vec<Output> {
        let columns = self.table.columns.iter().enumerate();
        columns
            .map(|(at, column)| Output {
                name: column.name.clone(),
                span,
                value: self.column(at),
                sql: None,
            })
            .collect()
    }

    /// All its columns, with these in the place of their namesakes or else at the end.
    fn with(&self, added: Vec<Output>, span: Span) -> Vec<Output> {
        let mut outputs = self.all(span);
        for output in added {
            match self.table.position(&output.name) {
                Some(at) => outputs[at] = output,
                None => outputs.push(output),
            }
        }
        outputs
    }
}

/// `None` if it has mistakes, all of which are reported. `span` is the transform's.
pub fn steps(
    rule: &Rule,
    input: Input<'_>,
    span: Span,
    diagnostics: &mut Diagnostics,
) -> Option<Vec<Step>> {
    let (mut steps, mut mistakes) = (Vec::new(), Vec::new());
    let named = |name: &Spanned<String>, value| Output {
        name: name.value.clone(),
        span: name.span,
        value,
        sql: None,
    };
    let mut find = |name| {
        input
            .find(name)
            .map_err(|mistake| mistakes.push(mistake))
            .ok()
    };
    let outputs = match rule {
        Rule::Kinds(kinds) => return Some(vec![Step::Kinds(kinds.clone())]),
        Rule::Map(pairs) => pairs
            .iter()
            .filter_map(|(old, new)| Some(named(new, input.column(find(old)?))))
            .collect(),
        Rule::Copy(pairs) => input.with(
            pairs
                .iter()
                .filter_map(|(old, new)| Some(named(new, input.column(find(old)?))))
                .collect(),
            span,
        ),
        Rule::Exclude(names) => {
            let gone = Vec::from_iter(names.iter().filter_map(&mut find));
            input
                .all(span)
                .into_iter()
                .enumerate()
                .filter(|(at, _)| !gone.contains(at))
                .map(|(_, output)| output)
                .collect()
        }
        Rule::Replace {
            column,
            pattern,
            replacement,
            is_regex,
            is_once,
        } => {
            let at = input
                .find(column)
                .map_err(|mistake| mistake.report(diagnostics))
                .ok()?;
            if Class::of(&input.types[at]) != Class::Text {
                diagnostics.error(
                    column.span,
                    format!(
                        "this has the type {}, and Replace needs a string",
                        type_name(&input.types[at])
                    ),
                );
            }
            let mut arguments = vec![
                Expr::scope(),
                input.column(at),
                Expr::text(pattern),
                Expr::text(replacement),
            ];
            let function = match (is_regex, is_once) {
                (false, _) => "text::replace",
                (true, true) => "matching::replace_first",
                (true, false) => "matching::replace_all",
            };
            arguments.extend((*is_regex && !is_once).then(|| Expr::null().nullable()));
            let name = input.table.columns[at].name.clone();
            input.with(
                vec![Output {
                    name,
                    span: column.span,
                    value: Expr::call(function, arguments, TEXT),
                    sql: None,
                }],
                span,
            )
        }
        Rule::Split {
            column,
            separator,
            parts,
        } => {
            let text = input.find(column).and_then(|at| {
                convert::implicit(input.column(at), &TEXT)
                    .map_err(|message| Mistake::new(column.span, message))
            });
            let text = text.map_err(|mistake| mistake.report(diagnostics)).ok()?;
            let part = |(index, name)| {
                let arguments = [
                    text.clone(),
                    Expr::text(separator),
                    Expr::int(index),
                    Expr::int(parts.len() as i64),
                ];
                named(name, Expr::call("matching::part", arguments, TEXT))
            };
            input.with((0..).zip(parts).map(part).collect(), span)
        }
        Rule::Sql(query) => {
            let typer = sql::Typer { query, input };
            let condition = query
                .condition
                .as_ref()
                .map(|own| Ok(Step::Where(typer.condition(own, 0)?, query.show(own))));
            steps.extend(
                condition.and_then(|own| own.map_err(|mistake| mistakes.push(mistake)).ok()),
            );
            let outputs = query.items.iter().filter_map(|item| {
                typer
                    .outputs(item)
                    .map_err(|mistake| mistakes.push(mistake))
                    .ok()
            });
            outputs.flatten().collect::<Vec<_>>()
        }
    };
    let mut seen = HashSet::new();
    for output in &outputs {
        if !seen.insert(&output.name) {
            mistakes.push(Mistake::new(
                output.span,
                format!("two columns are named `{}`", output.name),
            ));
        }
    }
    if outputs.is_empty() && mistakes.is_empty() {
        mistakes.push(Mistake::new(
            span,
            format!("this leaves {} no column", input.table.name),
        ));
    }
    if !mistakes.is_empty() {
        mistakes
            .into_iter()
            .for_each(|mistake| mistake.report(diagnostics));
        return None;
    }
    let is_unchanged = |(output, own): (&Output, &sinkc_model::schema::Column)| {
        output.name == own.name && output.value.as_column() == Some(&own.name)
    };
    if outputs.len() != input.types.len()
        || !outputs.iter().zip(&input.table.columns).all(is_unchanged)
    {
        steps.push(Step::Select(outputs));
    }
    Some(steps)
}
