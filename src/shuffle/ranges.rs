//! Cuts a sorted partition into ranges of whole groups, which can be merged side by side.
