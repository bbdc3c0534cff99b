//! The only way out: URL policy, checked dialling and bounded exchanges.
