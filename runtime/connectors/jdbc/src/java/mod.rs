//! Java, as Rust sees it. Nothing here was compiled by `javac`, so building a job takes no JDK.

pub mod api;
mod call;
mod object;
mod thrown;
mod values;
mod vm;
mod xid;

pub use api::Open;
pub use object::Object;
pub use values::{AnyArgument, NoStrings};
pub use vm::attach;
pub use xid::new_xid;
