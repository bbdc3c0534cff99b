//! The dashboard: pages over the operations.
