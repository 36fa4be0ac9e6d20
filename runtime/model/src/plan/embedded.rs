//! A plan as a job's crate holds it: its SQL as text that can be reviewed, and the rest as JSON.

use std::collections::HashMap;

use serde_json::Value;

use super::Plan;

const HEADING: &str = "\n\n-- name: ";

impl Plan {
    /// Returns the JSON, and the statements that it names.
    pub fn to_files(&self) -> serde_json::Result<[String; 2]> {
        let (mut json, mut sql) = (serde_json::to_value(self)?, String::new());
        for_each_template(&mut json, "", &mut |name, text| {
            // A backslash changes nothing in a template, and keeps a user's text from being a heading.
            sql += &format!(
                "{HEADING}{name}\n{}",
                format!("\n{text}").replace("\n--", "\n\\--").split_off(1)
            );
            *text = name.to_owned();
        });
        Ok([serde_json::to_string_pretty(&json)? + "\n", sql + "\n"])
    }

    pub fn from_files(json: &str, sql: &str) -> serde_json::Result<Self> {
        let sections = sql.strip_suffix('\n').unwrap_or(sql).split(HEADING).skip(1);
        let statements =
            HashMap::<_, _>::from_iter(sections.filter_map(|own| own.split_once('\n')));
        let (mut json, mut missing) = (serde_json::from_str(json)?, None);
        for_each_template(
            &mut json,
            "",
            &mut |_, name| match statements.get(name.as_str()) {
                Some(text) => *name = (*text).to_owned(),
                None => missing = Some(name.clone()),
            },
        );
        match missing {
            Some(name) => Err(serde::de::Error::custom(format_args!(
                "the statement {name} is missing"
            ))),
            None => serde_json::from_value(json),
        }
    }
}

/// Calls `each` with the path and the text of every template.
fn for_each_template(json: &mut Value, path: &str, each: &mut dyn FnMut(&str, &mut String)) {
    let inner =
        |name: &dyn std::fmt::Display| format!("{path}.{name}").trim_start_matches('.').to_owned();
    match json {
        Value::Object(fields) => match fields.get_mut("sql_template") {
            Some(Value::String(text)) => each(path, text),
            _ => fields
                .iter_mut()
                .for_each(|(name, own)| for_each_template(own, &inner(name), each)),
        },
        Value::Array(items) => items
            .iter_mut()
            .enumerate()
            .for_each(|(at, own)| for_each_template(own, &inner(&at), each)),
        _ => {}
    }
}
