//! Finds the secrets in a URL, or in a line that holds one.

use std::ops::Range;

use super::{MASK, is_secret, merge, words};

pub struct UrlSecret {
    pub value: Range<usize>,
    pub place: Place,
}

pub enum Place {
    /// `//user:password@host`
    Login { user: Range<usize> },
    /// `?key=value` or `&key=value`
    Query { key: Range<usize> },
    /// A form that only some vendor's driver has.
    Vendor,
}

pub fn secrets(url: &str) -> Vec<UrlSecret> {
    let mut found = parameters(url);
    let mut starts = url.match_indices("://").map(|(at, _)| at + 3).peekable();
    while let Some(start) = starts.next() {
        let end = starts.peek().map_or(url.len(), |next| next - 3);
        found.extend(login(&url[..end], start));
    }
    found.extend(oracle_login(url));
    found.sort_by_key(|secret| secret.value.start);
    found
}

pub fn masked(url: &str) -> String {
    let mut hidden: Vec<_> = secrets(url)
        .into_iter()
        .map(|secret| secret.value)
        .collect();
    merge(&mut hidden);
    let (mut shown, mut at) = (String::new(), 0);
    for secret in hidden {
        shown.extend([&url[at..secret.start], MASK]);
        at = secret.end;
    }
    shown + &url[at..]
}

fn parameters(url: &str) -> Vec<UrlSecret> {
    let is_jdbc = url.contains("jdbc:");
    let mut found = Vec::<UrlSecret>::new();
    for key in words(url) {
        let is_inside_last = found.last().is_some_and(|last| key.start < last.value.end);
        let Some(rest) = url[key.end..].strip_prefix('=') else {
            continue;
        };
        if is_inside_last || !is_secret(&url[key.clone()]) {
            continue;
        }
        let start = key.end + 1;
        let (length, place) = match url[..key.start].chars().next_back() {
            Some('?' | '&') => (rest.find('&'), Place::Query { key }),
            Some(';') if rest.starts_with('{') => (rest.find("};").map(|at| at + 1), Place::Vendor),
            Some(';') => (rest.find(';'), Place::Vendor),
            Some(',' | '(' | '/' | ':') if is_jdbc => (None, Place::Vendor),
            _ => continue,
        };
        let value = start..start + length.unwrap_or(rest.len());
        found.push(UrlSecret { value, place });
    }
    found
}

/// The password may hold characters that should have been percent-encoded.
fn login(url: &str, start: usize) -> Option<UrlSecret> {
    let (user, rest) = url[start..].split_once(':')?;
    let after_port = rest.trim_start_matches(|c: char| c.is_ascii_digit());
    let has_login = after_port
        .split(['?', ';'])
        .next()
        .is_some_and(|own| own.contains('@'));
    let is_port =
        after_port.len() < rest.len() && after_port.starts_with(['/', '?', ';', ',']) && !has_login;
    if is_port || user.contains(['/', '?', ';', '[', '(', ' ']) {
        return None;
    }
    // An `@` after a property's `=` is that property's, unless the password seems to go on.
    let first = rest.find('@')?;
    let properties = rest[first..].find(['?', ';']).map(|at| first + at);
    let is_property = |at: &usize| {
        rest[*at..]
            .split('@')
            .next()
            .is_some_and(|own| own.contains('='))
    };
    let end = properties.filter(is_property).unwrap_or(rest.len());
    let password = start + user.len() + 1;
    Some(UrlSecret {
        value: password..password + rest[..end].rfind('@')?,
        place: Place::Login {
            user: start..password - 1,
        },
    })
}

/// `jdbc:oracle:thin:user/password@host`
fn oracle_login(url: &str) -> Option<UrlSecret> {
    let login = url.find("jdbc:oracle:")?;
    let slash = login + url[login..].find(['/', '@'])?;
    let length = url[slash..].strip_prefix('/')?.rfind('@')?;
    Some(UrlSecret {
        value: slash + 1..slash + 1 + length,
        place: Place::Vendor,
    })
}
