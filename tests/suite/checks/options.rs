//! An option that changes which rows or values arrive is honoured or refused.
