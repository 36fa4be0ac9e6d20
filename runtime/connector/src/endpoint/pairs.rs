//! The `name=value` pairs of a URL, which each vendor sets apart in its own way.

use std::ops::Range;

pub struct Pair<'a> {
    pub name: &'a str,
    pub value: &'a str,
    /// One separator comes before it.
    pub whole: Range<usize>,
}

impl Pair<'_> {
    pub fn is(&self, name: &str) -> bool {
        self.name.eq_ignore_ascii_case(name)
    }
}

pub fn pairs(url: &str) -> Vec<Pair<'_>> {
    let (mut found, mut at, mut ends) = (Vec::new(), 0, None);
    while let Some(equals) = url[at..].find('=').map(|offset| at + offset) {
        let before =
            url[..equals].trim_end_matches(|c: char| c.is_alphanumeric() || "_.- ".contains(c));
        let end_mark = match before.chars().next_back() {
            Some('?' | '&') => '&',
            Some(';' | ':') => ';',
            Some('/' | ',') => ',',
            // Oracle's descriptors are an address.
            _ => {
                at = equals + 1;
                continue;
            }
        };
        let (end_mark, rest) = (*ends.get_or_insert(end_mark), &url[equals + 1..]);
        let braced = rest.strip_prefix('{').and_then(|inner| {
            Some(inner.find("};").or(inner.strip_suffix('}').map(str::len))? + 2)
        });
        at = equals + 1 + braced.or(rest.find(end_mark)).unwrap_or(rest.len());
        found.push(Pair {
            name: url[before.len()..equals].trim(),
            value: &url[equals + 1..at],
            whole: before.len()..at,
        });
    }
    found
}

/// Without `user:password@`, or Oracle's `user/password@`.
pub(super) fn without_login(url: &str) -> String {
    // Oracle's password may be in quotes, and then have any character.
    let quoted = url
        .find("\"@")
        .filter(|_| url.starts_with("jdbc:oracle:"))
        .unwrap_or(0);
    let address = &url[..url[quoted..].find('?').map_or(url.len(), |at| quoted + at)];
    let Some((login, _)) = address.rsplit_once('@') else {
        return url.to_owned();
    };
    let host = &url[login.len() + 1..];
    if url.starts_with("jdbc:oracle:") {
        let scheme = Vec::from_iter(login.split(':').take(3)).join(":");
        return format!("{scheme}:@{host}");
    }
    // What follows the first colon is then no port.
    let has_password = |user: &str| {
        let first = user.split([';', ',', '/']).next().unwrap_or_default();
        let after = first.split_once(':').filter(|_| !first.starts_with('['));
        after.is_some_and(|(_, port)| !port.bytes().all(|byte| byte.is_ascii_digit()))
    };
    match login.split_once("//") {
        // An `@` may also be in the value of a pair.
        Some((scheme, user))
            if has_password(user) || !(user.contains([';', ',', '/']) && user.contains('=')) =>
        {
            format!("{scheme}//{host}")
        }
        _ => url.to_owned(),
    }
}
