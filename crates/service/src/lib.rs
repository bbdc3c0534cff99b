//! The operations that every face calls, and the background workers.
