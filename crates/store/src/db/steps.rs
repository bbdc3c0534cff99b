//! How much one step of a long deletion takes. SQLite overwrites what it deletes, so bytes count as well as rows:
//! a step must delay nobody, and its part of the log must fit on a disk that is nearly full.

pub(crate) const ROWS_PER_STEP: i64 = 200;
const BYTES_PER_STEP: usize = 1 << 20;

/// How many of the rows with these sizes to take. At least one, if there is one.
pub(crate) fn rows_in_step(sizes: impl Iterator<Item = usize>) -> usize {
    let mut total = 0;
    let fits = |size: &usize| {
        let is_first = total == 0;
        total += size + 1;
        is_first || total <= BYTES_PER_STEP
    };
    sizes.take_while(fits).count()
}
