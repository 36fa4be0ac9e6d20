//! A connection reaches the server that the URL means, and leaves nothing behind.
