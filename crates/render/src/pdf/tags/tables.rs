//! PDF/UA wants a table's cells to fill a rectangle, which HTML does not ask of them.

use lopdf::{Object, ObjectId, Result, dictionary};

use super::tree::Tree;
use crate::pdf::items;

const MAX_COLUMNS: usize = 2000;

/// Shortens cells that reach below the last row, and fills short rows up. Returns what only the author can change.
pub(super) fn make_regular(tree: &mut Tree, table: ObjectId) -> Result<Option<String>> {
    tree.wrap_strays(table, &["TR"], &["TD", "TR"])?;
    let mut rows = tree.significant(tree.children(table));
    rows.retain(|row| tree.role(*row) == "TR");
    // For each column, the first row that no cell so far covers.
    let mut free_from: Vec<usize> = Vec::new();
    // For each row, which columns its cells and those above fill.
    let mut filled: Vec<Vec<bool>> = Vec::new();
    for (index, row) in rows.iter().enumerate() {
        tree.wrap_strays(*row, &["TD", "TH"], &["TD"])?;
        let mut column = 0;
        for cell in tree.significant(tree.children(*row)) {
            while free_from.get(column).is_some_and(|free| *free > index) {
                column += 1;
            }
            let end = column + span(tree, cell, b"ColSpan").max(1);
            if end > MAX_COLUMNS {
                return Ok(Some("Give no table more than 2,000 columns.".into()));
            }
            free_from.resize(free_from.len().max(end), 0);
            if free_from[column..end].iter().any(|free| *free > index) {
                return Ok(Some(
                    "Correct the colspan or rowspan that makes two table cells overlap.".into(),
                ));
            }
            let mut height = span(tree, cell, b"RowSpan");
            if !(1..=rows.len() - index).contains(&height) {
                height = rows.len() - index;
                set_row_span(tree, cell, height)?;
            }
            free_from[column..end].fill(index + height);
        }
        filled.push(free_from.iter().map(|free| *free > index).collect());
    }

    for (row, mut filled) in rows.into_iter().zip(filled) {
        filled.resize(free_from.len(), false);
        let mut cells = Vec::new();
        for gap in filled
            .split(|is_filled| *is_filled)
            .filter(|gap| !gap.is_empty())
        {
            let cell = tree.add("TD", row, Vec::new())?;
            tree.element(cell)?.set(
                "A",
                dictionary! {"O" => "Table", "ColSpan" => gap.len() as i64},
            );
            cells.push(cell.into());
        }
        tree.append(row, cells)?;
    }
    Ok(None)
}

fn span(tree: &Tree, cell: ObjectId, key: &[u8]) -> usize {
    let cell = tree.document.get_dictionary(cell);
    let attributes = cell.map_or(&[][..], |cell| items(tree.document, cell, b"A"));
    let span = (attributes.iter()).find_map(|set| set.as_dict().ok()?.get(key).ok()?.as_i64().ok());
    span.map_or(1, |span| span.max(0) as usize)
}

fn set_row_span(tree: &mut Tree, cell: ObjectId, span: usize) -> Result<()> {
    let attributes = match tree.element(cell)?.get_mut(b"A")? {
        Object::Array(attributes) => attributes,
        only => std::slice::from_mut(only),
    };
    for value in
        (attributes.iter_mut()).filter_map(|set| set.as_dict_mut().ok()?.get_mut(b"RowSpan").ok())
    {
        *value = (span as i64).into();
    }
    Ok(())
}
