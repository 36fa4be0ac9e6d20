//! Records in temporary files, which have no name and so go with the process.

use std::fs::File;
use std::hash::{BuildHasher, RandomState};
use std::io::{self, BufRead, BufReader, BufWriter, Read, Seek, Write};

use crate::{Error, Result};

const PILES: usize = 64;
const BUFFER_BYTES: usize = 32 << 10;

pub fn failed(error: io::Error) -> Error {
    Error::failed(error).within("a temporary file, in TMPDIR")
}

pub struct Pile {
    file: BufWriter<File>,
    pub bytes: u64,
}

impl Pile {
    pub fn new() -> Result<Self> {
        Ok(Self {
            file: BufWriter::with_capacity(BUFFER_BYTES, tempfile::tempfile().map_err(failed)?),
            bytes: 0,
        })
    }

    pub fn push(&mut self, record: &[u8]) -> Result<()> {
        self.bytes += record.len() as u64;
        let outcome = self
            .file
            .write_all(&(record.len() as u32).to_be_bytes())
            .and_then(|()| self.file.write_all(record));
        outcome.map_err(failed)
    }

    /// Gives a function that fills its argument with the next record, and is false after the last.
    pub fn read(&mut self) -> Result<impl FnMut(&mut Vec<u8>) -> Result<bool>> {
        self.file.rewind().map_err(failed)?;
        let mut file = BufReader::with_capacity(4 * BUFFER_BYTES, self.file.get_ref());
        Ok(move |record: &mut Vec<u8>| {
            let mut next = || {
                if file.fill_buf()?.is_empty() {
                    return Ok(false);
                }
                let mut length = [0; 4];
                file.read_exact(&mut length)?;
                record.resize(u32::from_be_bytes(length) as usize, 0);
                file.read_exact(record).map(|()| true)
            };
            next().map_err(failed)
        })
    }
}

/// Records with one key are in one pile.
pub struct Piles {
    hasher: RandomState,
    pub all: Vec<Pile>,
}

impl Piles {
    pub fn new() -> Result<Self> {
        Ok(Self {
            hasher: RandomState::new(),
            all: (0..PILES).map(|_| Pile::new()).collect::<Result<_>>()?,
        })
    }

    pub fn push(&mut self, key: &[u8], record: &[u8]) -> Result<()> {
        self.all[self.hasher.hash_one(key) as usize % PILES].push(record)
    }
}
