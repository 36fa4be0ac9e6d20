//! What can be wrong with a file's syntax. No message quotes the file, which may hold secrets.

use std::fmt;

use crate::{MAX_DEPTH, MAX_FILE_BYTES, MAX_TOKENS, Span};

#[derive(Debug, Clone, PartialEq)]
pub struct Problem {
    pub span: Span,
    pub mistake: Mistake,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Mistake {
    TooLarge,
    TooManyTokens,
    TooDeep,
    UnclosedBrace,
    UnclosedBracket,
    UnclosedString,
    NothingToClose,
    CurlyQuote,
    Ellipsis,
    BadEscape,
    NeedsQuotes,
    NeedsSeparator,
    ExtraComma,
    NoOperator,
    NoValue,
    EmptyKey,
    UnquotedDefault,
    BadSubstitution,
    RemoteInclude,
    Unexpected,
    NotJson(String),
    RepeatedJsonKey,
    CommentTouchesText,
    SingleQuotes,
}

impl Mistake {
    pub(crate) fn at(self, span: Span) -> Problem {
        Problem {
            span,
            mistake: self,
        }
    }

    /// The others are legal, but seldom what was meant.
    pub fn is_error(&self) -> bool {
        !matches!(self, Self::CommentTouchesText | Self::SingleQuotes)
    }

    pub fn help(&self) -> Option<&'static str> {
        Some(match self {
            Self::UnclosedBrace => "a `}` is missing in this block or at its end",
            Self::UnclosedString => {
                "end it with the quotes that start it; text over several lines takes \"\"\""
            }
            Self::CurlyQuote => "retype it as a straight quote: \"",
            Self::Ellipsis => "remove it, or put the rest in its place",
            Self::BadEscape => "double the backslash, or put the text between \"\"\"",
            Self::NeedsQuotes => "put the whole value, such as a URL, between double quotes",
            Self::NeedsSeparator => {
                "put each option on a line of its own; if this is one value, put it between double quotes"
            }
            Self::NoOperator => "write `name = value` or `name { … }`",
            Self::NoValue => "write \"\" for an empty one; `#` and `//` start a comment",
            Self::UnquotedDefault => "write \"${name:default}\"",
            Self::BadSubstitution => "write ${name} or ${?name}",
            Self::RemoteInclude => "write include \"other.conf\"",
            Self::Unexpected => {
                "an option is written `name = value`, and a comment starts with `#`"
            }
            Self::NotJson(_) => "a file named *.conf may have comments and unquoted text",
            Self::CommentTouchesText => {
                "put the value between double quotes, or a space before the comment"
            }
            Self::SingleQuotes => "only double quotes enclose a string",
            _ => return None,
        })
    }
}

impl fmt::Display for Mistake {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::TooLarge => {
                let limit = MAX_FILE_BYTES >> 20;
                return write!(f, "the file is over the size limit of {limit} MiB");
            }
            Self::TooManyTokens => {
                return write!(
                    f,
                    "the file is over the limit of {MAX_TOKENS} words and punctuation marks"
                );
            }
            Self::TooDeep => {
                return write!(f, "this is over the nesting limit of {MAX_DEPTH} levels");
            }
            Self::NotJson(reason) => return write!(f, "this is not JSON: {reason}"),
            Self::UnclosedBrace => "this `{` is never closed",
            Self::UnclosedBracket => "this `[` is never closed",
            Self::UnclosedString => "this string is never closed",
            Self::NothingToClose => "this bracket closes nothing",
            Self::CurlyQuote => "this is a curly quote, as word processors make them",
            Self::Ellipsis => "`...` stands for what an example leaves out",
            Self::BadEscape => "this backslash starts no valid escape",
            Self::NeedsQuotes => "this character cannot stand in unquoted text",
            Self::NeedsSeparator => "a comma or a line break is missing before this",
            Self::ExtraComma => "this comma follows no value",
            Self::NoOperator => "expected `=` or `{` after this key",
            Self::NoValue => "this key has no value",
            Self::EmptyKey => "`->` needs a key on each side",
            Self::UnquotedDefault => "a variable with a default must be inside quotes",
            Self::BadSubstitution => "this is not a valid variable",
            Self::RemoteInclude => "only files can be included",
            Self::Unexpected => "this was not expected here",
            Self::RepeatedJsonKey => "this key is given twice, which a JSON job may not do",
            Self::CommentTouchesText => "a comment starts here and cuts the value short",
            Self::SingleQuotes => "these single quotes are part of the value",
        })
    }
}
