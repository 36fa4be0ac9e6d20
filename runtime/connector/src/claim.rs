//! What makes two changes depend on each other. A change's claims are its write set.

use std::hash::{DefaultHasher, Hash, Hasher};

/// Two values that hash alike only cost a needless order.
#[derive(Clone, Copy)]
pub struct Claim {
    pub own: u64,
    /// It conflicts with the changes that own this.
    pub rival: u64,
    /// If not, they only must not be in two open transactions, where one would wait for the other's lock.
    pub is_ordered: bool,
}

impl Claim {
    /// Conflicts with every other such claim on the value.
    pub fn exclusive(value: impl Hash) -> Self {
        Self::new(value, [0, 0])
    }

    /// Conflicts only with [`Self::affects`].
    pub fn needs(value: impl Hash) -> Self {
        Self::new(value, [1, 2])
    }

    /// Conflicts only with [`Self::needs`].
    pub fn affects(value: impl Hash) -> Self {
        Self::new(value, [2, 1])
    }

    pub fn unordered(self) -> Self {
        Self {
            is_ordered: false,
            ..self
        }
    }

    fn new(value: impl Hash, sides: [u64; 2]) -> Self {
        let mut hasher = DefaultHasher::new();
        value.hash(&mut hasher);
        let [own, rival] = sides.map(|side| hasher.finish() ^ side);
        Self {
            own,
            rival,
            is_ordered: true,
        }
    }
}
