//! Saves sorted runs to a stream, and loads them again.
