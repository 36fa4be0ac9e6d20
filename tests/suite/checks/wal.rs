//! A stream from PostgreSQL knows that its log is whole.
