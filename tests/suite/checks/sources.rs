//! A reader gets each row once, from one moment, or is refused.
