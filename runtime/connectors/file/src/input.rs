//! A file's text, as UTF-8.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};

use encoding_rs::{Encoding, UTF_8};
use encoding_rs_io::DecodeReaderBytesBuilder;
use flate2::read::MultiGzDecoder;
use sinkc_connector::files::DataFile;
use sinkc_model::settings::Scope;
use sinkc_model::{Error, Result};

pub const BUFFER_BYTES: usize = 64 << 10;

pub type Input = Box<dyn Read + Send>;

/// The flag says that it is decoded, which turns what is invalid into U+FFFD.
pub fn open(file: &DataFile, settings: &Scope<'_>) -> Result<(Input, bool)> {
    let label = settings.filled("encoding").unwrap_or("UTF-8");
    let encoding = Encoding::for_label_no_replacement(label.as_bytes()).ok_or_else(|| {
        Error::config(format!(
            "`{label}` is no encoding, as UTF-8, UTF-16LE, windows-1252 and GBK are"
        ))
    })?;
    let is_gzip = |option| {
        settings
            .filled(option)
            .is_some_and(|codec| codec.to_lowercase().starts_with("gz"))
    };
    let bytes = File::open(&file.path).map_err(Error::failed)?;
    let is_packed = is_gzip("compress_codec")
        || is_gzip("archive_compress_codec")
        || file.path.extension() == Some("gz".as_ref());
    let bytes: Input = if is_packed {
        Box::new(MultiGzDecoder::new(bytes))
    } else {
        Box::new(bytes)
    };
    let mut bytes = BufReader::new(bytes);
    let marked = Encoding::for_bom(bytes.fill_buf().map_err(Error::failed)?);
    let encoding = marked.map_or(encoding, |(encoding, _)| encoding);
    let mut decoder = DecodeReaderBytesBuilder::new();
    let decoder = decoder
        .encoding(Some(encoding).filter(|own| *own != UTF_8))
        .utf8_passthru(true)
        .strip_bom(true)
        .bom_override(true);
    Ok((Box::new(decoder.build(bytes)), encoding != UTF_8))
}

pub fn too_long() -> io::Error {
    io::Error::other(
        "a record is past the limit of 256 MiB for a row. Is a quote or a bracket not closed?",
    )
}

pub fn at_line(line: u64, error: impl std::fmt::Display) -> Error {
    Error::failed(format_args!("line {line}: {error}"))
}

/// Reads up to the next `end`, which is left out. False at the end of the input.
pub fn read_line(input: &mut impl BufRead, end: &[u8], line: &mut Vec<u8>) -> io::Result<bool> {
    let limit = sinkc_model::rows::MAX_ROW_BYTES;
    line.clear();
    while !line.ends_with(end) {
        let room = (limit + 1 - line.len()) as u64;
        if input
            .by_ref()
            .take(room)
            .read_until(end[end.len() - 1], line)?
            == 0
        {
            return Ok(!line.is_empty());
        }
        if line.len() > limit {
            return Err(too_long());
        }
    }
    line.truncate(line.len() - end.len());
    Ok(true)
}
