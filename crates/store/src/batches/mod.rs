//! Batches. Each row is an ordinary job, whose input is the batch's design and the row's data.
//!
//! All of a batch's jobs are queued at once, with their credits, so nothing has to feed it and a crash interrupts nothing.

pub(crate) mod admission;
mod ending;
pub(crate) mod reads;
