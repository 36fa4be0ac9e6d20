//! The server's error messages as errors.

use sinkc_model::Error;
use sinkc_model::error::ErrorKind;

pub fn error(body: &[u8]) -> Error {
    let field = |tag: u8| {
        let mut fields = body.split(|byte| *byte == 0);
        let found = fields.find_map(|field| field.strip_prefix(&[tag]));
        found.map(String::from_utf8_lossy)
    };
    let mut message = field(b'M').unwrap_or_default().into_owned();
    // This detail lists a whole row, and the sink names the row itself.
    if let Some(detail) = field(b'D').filter(|detail| !detail.starts_with("Failing row")) {
        message += &format!(" ({})", detail.trim_end_matches('.'));
    }
    if let Some((_, column)) = field(b'W').unwrap_or_default().rsplit_once(", column ") {
        let name = column.split(": \"").next().unwrap_or(column);
        message += &format!(", in column {name}");
    }
    // Before 9.6 there is only the severity that the server may translate.
    let severity = field(b'V').or(field(b'S'));
    let is_fatal = matches!(severity.as_deref(), Some("FATAL" | "PANIC"));
    let code = field(b'C').unwrap_or_default();
    let kind = match code.get(..2) {
        _ if code == "3D000" => ErrorKind::NoDatabase,
        Some("08" | "25" | "53" | "57") if is_fatal => ErrorKind::Disconnected,
        _ => ErrorKind::Rejected,
    };
    Error {
        kind,
        ..Error::rejected(code, message)
    }
}
