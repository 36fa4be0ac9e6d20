//! A target stores what it is sent, or the job stops.
