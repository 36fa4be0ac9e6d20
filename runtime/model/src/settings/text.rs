//! Text with variables left open until the job starts.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Text(pub Vec<Piece>);

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Piece {
    Literal(String),
    Variable { variable: String, form: Form },
}

/// How the job wrote a variable, which decides where it is looked up.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Form {
    /// `${x}` outside quotes: the environment, then `-i`.
    Required,
    /// `${?x}`: the environment, else nothing.
    Optional,
    /// `${x}` inside a string: `-i`, else it stays as written.
    Quoted,
    /// `${x:default}` inside a string: `-i`, else the default.
    Defaulted(String),
}

/// The name of a required variable that has no value.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Unbound(pub String);

impl fmt::Display for Unbound {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = &self.0;
        write!(
            f,
            "the variable `{name}` has no value: pass -i {name}=… or set it in the environment"
        )
    }
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Variables {
    /// From `-i`.
    pub given: BTreeMap<String, String>,
    #[serde(skip)]
    pub environment: BTreeMap<String, String>,
}

impl Variables {
    /// Reads `-i` arguments. A comma starts another variable only where a name and `=` follow it
    /// directly, so SQL and passwords arrive whole.
    pub fn parse<'a>(arguments: impl IntoIterator<Item = &'a str>) -> Result<Self, String> {
        let mut given = BTreeMap::new();
        for argument in arguments {
            let mut next = Some(argument);
            while let Some(rest) = next {
                // The argument may be a bare password, so it is not repeated in the message.
                let (name, value) = assignment(rest).ok_or("-i takes name=value")?;
                let end = value_end(value);
                given.insert(name.to_owned(), value[..end].to_owned());
                next = value.get(end + 1..);
            }
        }
        Ok(Self {
            given,
            environment: BTreeMap::new(),
        })
    }

    pub fn with_process_environment(self) -> Self {
        let environment = std::env::vars_os().filter_map(|(name, value)| {
            Some((name.into_string().ok()?, value.into_string().ok()?))
        });
        Self {
            environment: environment.collect(),
            ..self
        }
    }

    /// The value given for a variable, leaving defaults aside.
    pub fn value(&self, name: &str, form: &Form) -> Option<&str> {
        let (given, environment) = (self.given.get(name), self.environment.get(name));
        let value = match form {
            Form::Required => environment.or(given),
            Form::Optional => environment,
            Form::Quoted | Form::Defaulted(_) => given.filter(|value| !value.is_empty()),
        };
        value.map(String::as_str)
    }
}

fn assignment(text: &str) -> Option<(&str, &str)> {
    let end = text.find(|c: char| !(c.is_alphanumeric() || "_.-".contains(c)))?;
    let value = text[end..].strip_prefix('=')?;
    (end > 0).then_some((&text[..end], value))
}

fn value_end(value: &str) -> usize {
    let (mut quoted, mut depth) = (false, 0_usize);
    for (at, c) in value.char_indices() {
        match c {
            '"' => quoted = !quoted,
            '[' => depth += 1,
            ']' => depth = depth.saturating_sub(1),
            ',' if !quoted && depth == 0 && assignment(&value[at + 1..]).is_some() => return at,
            _ => {}
        }
    }
    value.len()
}

impl Text {
    pub fn literal(text: impl Into<String>) -> Self {
        Self(vec![Piece::Literal(text.into())])
    }

    pub fn variables(&self) -> impl Iterator<Item = (&str, &Form)> {
        self.0.iter().filter_map(|piece| match piece {
            Piece::Variable { variable, form } => Some((variable.as_str(), form)),
            Piece::Literal(_) => None,
        })
    }

    /// `None` if the text is nothing but optional variables that have no value.
    pub fn resolve(&self, variables: &Variables) -> Result<Option<String>, Unbound> {
        let mut text = self.0.is_empty().then(String::new);
        for piece in &self.0 {
            let written;
            let part = match piece {
                Piece::Literal(literal) => literal,
                Piece::Variable { variable, form } => match (variables.value(variable, form), form)
                {
                    (Some(value), _) => value,
                    (None, Form::Required) => return Err(Unbound(variable.clone())),
                    (None, Form::Optional) => continue,
                    (None, Form::Defaulted(default)) => default,
                    (None, Form::Quoted) => {
                        written = format!("${{{variable}}}");
                        &written
                    }
                },
            };
            text.get_or_insert_default().push_str(part);
        }
        Ok(text)
    }
}

/// As a job would write it.
impl fmt::Display for Text {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().try_for_each(|piece| match piece {
            Piece::Literal(literal) => f.write_str(literal),
            Piece::Variable { variable, form } => match form {
                Form::Required | Form::Quoted => write!(f, "${{{variable}}}"),
                Form::Optional => write!(f, "${{?{variable}}}"),
                Form::Defaulted(default) => write!(f, "${{{variable}:{default}}}"),
            },
        })
    }
}
