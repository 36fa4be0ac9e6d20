//! The keys that a run has sent to a table, in bounded memory.
//!
//! The newest hashes are in a map, and older ones in sorted files, of which two of one size are
//! merged. A filter spares nearly every new key a look at those.

use std::collections::HashMap;
use std::fs::File;
use std::hash::{BuildHasher, Hash, RandomState};
use std::io::{self, BufReader, BufWriter, Read, Seek, Write};
use std::os::unix::fs::FileExt;

/// As many as a map of 2^18 slots takes.
const MOST_IN_MEMORY: usize = 229_376;
const FILTER_WORDS: usize = 1 << 21;
const BLOCK_ENTRIES: usize = 128;
const ENTRY_BYTES: usize = 24;
const LABELS_IN_MEMORY: usize = 64 << 10;

/// Long enough that no two keys share one by chance.
type Digest = [u64; 2];
/// A digest, and where its label starts.
type Entry = (Digest, u64);

#[derive(Default)]
pub struct SeenKeys {
    hashers: [RandomState; 2],
    recent: HashMap<Digest, u64>,
    /// From the largest to the smallest.
    files: Vec<SortedFile>,
    filter: Vec<u64>,
    labels: Labels,
}

impl SeenKeys {
    /// The label that the key was added with.
    pub fn find(&self, key: impl Hash) -> io::Result<Option<String>> {
        self.find_digest(self.digest(key))
    }

    /// Returns the earlier label if the key is there already.
    pub fn add(&mut self, key: impl Hash, label: &str) -> io::Result<Option<String>> {
        let digest = self.digest(key);
        let earlier = self.find_digest(digest)?;
        if earlier.is_none() {
            self.recent.insert(digest, self.labels.push(label)?);
        }
        if self.recent.len() == MOST_IN_MEMORY {
            self.spill()?;
        }
        Ok(earlier)
    }

    fn digest(&self, key: impl Hash) -> Digest {
        self.hashers.each_ref().map(|hasher| hasher.hash_one(&key))
    }

    fn find_digest(&self, digest: Digest) -> io::Result<Option<String>> {
        let mut place = self.recent.get(&digest).copied();
        let (word, bits) = filter_bits(digest);
        if self.filter.get(word).is_some_and(|own| own & bits == bits) {
            for file in &self.files {
                place = place.or(file.find(digest)?);
            }
        }
        place.map(|place| self.labels.read(place)).transpose()
    }

    fn spill(&mut self) -> io::Result<()> {
        self.filter.resize(FILTER_WORDS, 0);
        let mut entries = Vec::from_iter(self.recent.drain());
        entries.sort_unstable();
        for (word, bits) in entries.iter().map(|entry| filter_bits(entry.0)) {
            self.filter[word] |= bits;
        }
        let mut newest = SortedFile::write(entries.into_iter().map(Ok))?;
        while let Some(older) = self.files.pop_if(|older| older.entries <= newest.entries) {
            newest = older.merge(newest)?;
        }
        self.files.push(newest);
        Ok(())
    }
}

fn filter_bits([first, second]: Digest) -> (usize, u64) {
    let bits = [0, 6, 12].map(|shift| 1 << (second >> shift & 63));
    (first as usize % FILTER_WORDS, bits[0] | bits[1] | bits[2])
}

struct SortedFile {
    file: File,
    entries: usize,
    /// The first digest of each block.
    starts: Vec<Digest>,
}

impl SortedFile {
    fn write(entries: impl Iterator<Item = io::Result<Entry>>) -> io::Result<Self> {
        let (mut file, mut starts, mut count) =
            (BufWriter::new(tempfile::tempfile()?), Vec::new(), 0);
        for entry in entries {
            let ([first, second], place) = entry?;
            starts.extend((count % BLOCK_ENTRIES == 0).then_some([first, second]));
            file.write_all([first, second, place].map(u64::to_ne_bytes).as_flattened())?;
            count += 1;
        }
        Ok(Self {
            file: file.into_inner()?,
            entries: count,
            starts,
        })
    }

    fn find(&self, digest: Digest) -> io::Result<Option<u64>> {
        let Some(block) = self
            .starts
            .partition_point(|start| *start <= digest)
            .checked_sub(1)
        else {
            return Ok(None);
        };
        let (first, mut entries) = (block * BLOCK_ENTRIES, [[0; ENTRY_BYTES]; BLOCK_ENTRIES]);
        let entries = &mut entries[..BLOCK_ENTRIES.min(self.entries - first)];
        self.file
            .read_exact_at(entries.as_flattened_mut(), (first * ENTRY_BYTES) as u64)?;
        let found = entries.binary_search_by_key(&digest, |bytes| decode(bytes).0);
        Ok(found.ok().map(|at| decode(&entries[at]).1))
    }

    fn read(mut self) -> io::Result<impl Iterator<Item = io::Result<Entry>>> {
        self.file.rewind()?;
        let (mut file, mut bytes) = (BufReader::new(self.file), [0; ENTRY_BYTES]);
        Ok((0..self.entries).map(move |_| file.read_exact(&mut bytes).map(|()| decode(&bytes))))
    }

    fn merge(self, other: Self) -> io::Result<Self> {
        let (mut one, mut other) = (self.read()?.peekable(), other.read()?.peekable());
        Self::write(std::iter::from_fn(|| match (one.peek(), other.peek()) {
            (Some(Ok(first)), Some(Ok(second))) if second < first => other.next(),
            (Some(_), _) => one.next(),
            (None, _) => other.next(),
        }))
    }
}

fn decode(bytes: &[u8; ENTRY_BYTES]) -> Entry {
    let word = |at: usize| u64::from_ne_bytes(bytes.as_chunks().0[at]);
    ([word(0), word(1)], word(2))
}

/// Each is a byte for its length, and then its text.
#[derive(Default)]
struct Labels {
    file: Option<File>,
    written: u64,
    rest: Vec<u8>,
}

impl Labels {
    fn push(&mut self, label: &str) -> io::Result<u64> {
        if self.rest.len() >= LABELS_IN_MEMORY {
            let file = self.file.take().map_or_else(tempfile::tempfile, Ok)?;
            self.file.insert(file).write_all(&self.rest)?;
            self.written += self.rest.len() as u64;
            self.rest.clear();
        }
        let (place, length) = (self.written + self.rest.len() as u64, label.len().min(255));
        self.rest.push(length as u8);
        self.rest.extend_from_slice(&label.as_bytes()[..length]);
        Ok(place)
    }

    fn read(&self, place: u64) -> io::Result<String> {
        let mut read = [0; 256];
        let bytes = match self.file.as_ref().filter(|_| place < self.written) {
            Some(file) => file.read_at(&mut read, place).map(|_| &read[..])?,
            None => &self.rest[(place - self.written) as usize..],
        };
        Ok(String::from_utf8_lossy(&bytes[1..=usize::from(bytes[0])]).into_owned())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keys_are_remembered_past_what_memory_holds() {
        const KEYS: u32 = 750_000;
        let mut seen = SeenKeys::default();
        for key in 0..KEYS {
            assert_eq!(seen.add(key, &key.to_string()).unwrap(), None);
        }
        for key in (0..KEYS).step_by(997) {
            assert_eq!(seen.add(key, "again").unwrap(), Some(key.to_string()));
        }
        assert_eq!(seen.find(KEYS).unwrap(), None);
    }
}
