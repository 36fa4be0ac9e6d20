//! Where a captured table stands when an attempt begins.

use std::collections::BTreeMap;

use sinkc_model::checkpoint::Change;

#[derive(Clone, Default)]
pub struct CaptureState {
    /// If not, this attempt reads it whole.
    pub takes_changes: bool,
    /// No part of it is left to read.
    pub is_whole: bool,
    /// The stream began with a copy of it, and leaves out no change.
    pub has_all_rows: bool,
    /// What its targets have yet to follow.
    pub change: Option<Change>,
    /// They are emptied first.
    pub is_copied_again: bool,
}

/// By the table's index in the plan.
pub type CaptureStates = BTreeMap<usize, CaptureState>;
