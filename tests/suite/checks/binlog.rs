//! A stream from MySQL or MariaDB knows that its binlog is whole.
