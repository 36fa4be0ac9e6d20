//! What every compiled job links, and all that its generated code and its users name. It adds the
//! command line and the metrics to the runtime's other crates.

mod cli;
pub mod monitor;

pub use cli::{
    HANDOVER_FLAG, Handover, REPAIR_HELP, VERIFY_HELP, execute, main, prepare_process, signalled,
};
pub use sinkc_job::loader::{Loader, Rows};
pub use sinkc_job::program::Program;
pub use sinkc_model::{Error, Result, error, rows, value};
pub use sinkc_verify as verify;
