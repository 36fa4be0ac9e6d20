//! Turns an emitted crate into a folder or a binary.

mod cache;
mod cargo;
mod workspace;

pub use cache::binary;
pub use cargo::has_cargo;
pub use workspace::export;
