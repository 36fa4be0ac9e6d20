//! `verify` finds a wrong table whatever made it so.
