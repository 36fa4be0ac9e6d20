//! Two different source rows never become one target row in silence.
