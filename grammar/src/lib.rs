//! Reads the text of a SeaTunnel job file into a syntax tree with byte spans. It knows nothing of
//! plugins, variables or SQL.

mod escapes;
mod hocon;
mod json;
mod problem;
mod properties;
mod tree;

use pest::Parser;

pub use problem::{Mistake, Problem};
pub use tree::{Field, Include, Member, Part, Span, Value};

/// The most bytes that a job file may have.
pub const MAX_FILE_BYTES: usize = 16 << 20;
/// The most words and punctuation marks, each of which may take several hundred bytes as a node.
pub const MAX_TOKENS: usize = 1_000_000;
/// The most levels of nesting. The rule `too_deep` has the same number.
pub const MAX_DEPTH: usize = 64;

#[derive(pest_derive::Parser)]
#[grammar = "job.pest"]
struct Grammar;

type Pair<'a> = pest::iterators::Pair<'a, Rule>;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Syntax {
    Hocon,
    Json,
    Properties,
}

/// The members are only complete if no problem is an error.
#[derive(Debug, Default)]
pub struct Parsed {
    pub members: Vec<Member>,
    pub problems: Vec<Problem>,
}

impl Parsed {
    pub fn has_errors(&self) -> bool {
        self.problems.iter().any(|found| found.mistake.is_error())
    }

    fn refused(mistake: Mistake) -> Self {
        Self {
            members: Vec::new(),
            problems: vec![mistake.at(0..0)],
        }
    }
}

pub fn parse(text: &str, syntax: Syntax) -> Parsed {
    if text.len() > MAX_FILE_BYTES {
        return Parsed::refused(Mistake::TooLarge);
    }
    let is_word = |byte: &u8| byte.is_ascii_alphanumeric() || !byte.is_ascii();
    let tokens = text
        .as_bytes()
        .chunk_by(|one, next| is_word(one) && is_word(next) || *one == b' ' && *next == b' ');
    if tokens
        .filter(|token| token[0] != b' ')
        .nth(MAX_TOKENS)
        .is_some()
    {
        return Parsed::refused(Mistake::TooManyTokens);
    }
    let rule = match syntax {
        Syntax::Hocon | Syntax::Json => Rule::hocon,
        Syntax::Properties => Rule::properties,
    };
    let Some(root) = Grammar::parse(rule, text).into_iter().flatten().next() else {
        return Parsed::refused(Mistake::Unexpected);
    };
    match syntax {
        Syntax::Hocon => hocon::build(root),
        Syntax::Json => json::check(text, hocon::build(root)),
        Syntax::Properties => properties::build(root),
    }
}

fn span(pair: &Pair) -> Span {
    pair.as_span().start()..pair.as_span().end()
}
