//! Moves the secrets that were typed into a URL to settings of their own, so that the URL can be
//! stored in a binary.

use std::ops::Range;

use percent_encoding::percent_decode_str;
use sinkc_model::settings::{Form, Piece, Setting, Text};

use crate::diagnostics::secrets::url::{self, Place};
use crate::job::loader::Loader;
use crate::job::options::Options;

pub fn move_secrets(loader: &mut Loader, options: &Options) {
    let key = options.key("url");
    let Some(setting) = loader.settings.get_mut(&key).filter(|url| !url.secret) else {
        return;
    };
    let url = Flattened::new(&setting.text);
    let Some((kept, moved)) = url.split() else {
        setting.secret = true;
        return;
    };
    setting.text = kept;
    // MySQL's driver lets an option override the URL. The others let the URL win.
    let option_wins = options
        .as_written("url")
        .is_some_and(|url| url.starts_with("jdbc:mysql"));
    for (name, text) in moved {
        let key = options.key(&name);
        if !(option_wins && loader.settings.contains_key(&key)) {
            let secret = name != "user";
            loader.spans.insert(key.clone(), options.span_of("url"));
            loader.settings.insert(
                key,
                Setting {
                    text,
                    base64: false,
                    secret,
                },
            );
        }
    }
}

/// A URL as one string, in which each variable is a `0`: that reads as a name and as a port.
struct Flattened<'a> {
    shape: String,
    /// Each with its place in `shape`.
    pieces: Vec<(Range<usize>, &'a Piece)>,
}

impl<'a> Flattened<'a> {
    fn new(text: &'a Text) -> Self {
        let (mut shape, mut pieces) = (String::new(), Vec::new());
        for piece in &text.0 {
            let start = shape.len();
            shape.push_str(match piece {
                Piece::Literal(literal) => literal,
                Piece::Variable { .. } => "0",
            });
            pieces.push((start..shape.len(), piece));
        }
        Self { shape, pieces }
    }

    fn slice(&self, range: Range<usize>, convert: impl Fn(&str) -> String) -> Text {
        let first = self
            .pieces
            .partition_point(|(place, _)| place.end <= range.start);
        let inside = self.pieces[first..]
            .iter()
            .take_while(|(place, _)| place.start < range.end);
        let cut = |(place, piece): &(Range<usize>, &Piece)| match piece {
            Piece::Literal(_) => Piece::Literal(convert(
                &self.shape[place.start.max(range.start)..place.end.min(range.end)],
            )),
            Piece::Variable { .. } => (*piece).clone(),
        };
        Text(inside.map(cut).collect())
    }

    /// The URL without its secrets, and those by option name. `None` if one cannot be taken out.
    fn split(&self) -> Option<(Text, Vec<(String, Text)>)> {
        let hides_secret = |(_, piece): &(_, &Piece)| matches!(piece, Piece::Variable { form: Form::Defaulted(default), .. } if !url::secrets(default).is_empty());
        if self.pieces.iter().any(hides_secret) {
            return None;
        }
        let decoded = |text: &str| percent_decode_str(text).decode_utf8_lossy().into_owned();
        let (mut kept, mut moved, mut at) = (Vec::new(), Vec::new(), 0);
        for url::UrlSecret { value, place } in url::secrets(&self.shape) {
            let removed = match place {
                Place::Vendor => return None,
                Place::Login { user } => {
                    moved.push(("user".to_owned(), self.slice(user.clone(), decoded)));
                    moved.push(("password".to_owned(), self.slice(value.clone(), decoded)));
                    user.start..value.end + 1
                }
                Place::Query { key } => {
                    let name = match &self.shape[key.clone()] {
                        "password" => "password".to_owned(),
                        other => format!("properties.{other}"),
                    };
                    moved.push((
                        name,
                        self.slice(value.clone(), |text| decoded(&text.replace('+', " "))),
                    ));
                    key.start..self.shape.len().min(value.end + 1)
                }
            };
            if removed.start < at {
                return None;
            }
            kept.push(at..removed.start);
            at = removed.end;
        }
        kept.push(at..self.shape.len());
        kept.retain(|range| !range.is_empty());
        if at == self.shape.len()
            && let Some(last) = kept.last_mut()
        {
            // What introduced the last parameter goes with it.
            last.end -= usize::from(self.shape[..last.end].ends_with(['?', '&']));
        }
        let pieces = kept
            .into_iter()
            .flat_map(|range| self.slice(range, str::to_owned).0);
        Some((Text(pieces.collect()), moved))
    }
}
