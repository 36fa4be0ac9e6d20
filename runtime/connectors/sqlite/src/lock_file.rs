//! A lock that ends with its process. It is a file of its own, since closing a second handle on the
//! database would release SQLite's locks. Whoever finds it free removes it.

use std::fs::{self, File, TryLockError};
use std::io::{self, ErrorKind};
use std::os::unix::fs::MetadataExt;

use sinkc_connector::database::Sharing;

pub struct LockFile {
    file: File,
    path: String,
}

impl LockFile {
    pub fn take(path: &str, sharing: Sharing) -> io::Result<Self> {
        loop {
            let file = File::create(path)?;
            match sharing {
                Sharing::Shared => file.lock_shared()?,
                Sharing::Alone => file.lock()?,
            }
            if is_linked(&file)? {
                let path = path.to_owned();
                return Ok(Self { file, path });
            }
        }
    }

    pub fn is_held(path: &str) -> io::Result<bool> {
        let file = match File::open(path) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(false),
            file => file?,
        };
        match file.try_lock() {
            Ok(()) if is_linked(&file)? => fs::remove_file(path).map(|()| false),
            Ok(()) => Self::is_held(path),
            Err(TryLockError::WouldBlock) => Ok(true),
            Err(TryLockError::Error(error)) => Err(error),
        }
    }
}

fn is_linked(file: &File) -> io::Result<bool> {
    Ok(file.metadata()?.nlink() > 0)
}

impl Drop for LockFile {
    fn drop(&mut self) {
        // A file that stays behind does no harm.
        let _ = self.file.unlock().and_then(|()| Self::is_held(&self.path));
    }
}
