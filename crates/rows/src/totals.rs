//! Finds a spreadsheet's lines of totals, which would be billed as items or become documents.
//!
//! Such a line is a label and figures. A real item may have "total" in its name too, so the label must be a usual
//! phrase on a line with gaps, or else the figure must be the sum of lines above.

use crate::{
    Problem, cells::Conventions, columns::Column, grouping::Document, problem::MAX_PROBLEMS,
    shape::Kind, table::Record,
};

const TOTAL_WORDS: &str = "total totals subtotal subtotals sum due summe gesamt gesamtbetrag gesamtsumme zwischensumme \
    totaal subtotaal totale subtotale";
/// What a usual phrase has besides.
const OTHER_WORDS: &str = "amount before after ex excl excluding grand gross inc incl including invoice net order pay \
    payable price sub tax to vat gst netto brutto sous ht ttc";
/// Each line's amount may have been rounded.
const ROUNDING: f64 = 0.005;

/// Of a run of lines.
#[derive(Clone, Default)]
struct Sums {
    lines: u32,
    by_column: Vec<f64>,
    /// Of each line's figures multiplied, as quantity and price are.
    products: f64,
}

impl Sums {
    fn add(&mut self, figures: &[Option<f64>]) {
        self.lines += 1;
        self.by_column.resize(figures.len(), 0.0);
        for (sum, figure) in self.by_column.iter_mut().zip(figures) {
            *sum += figure.unwrap_or_default();
        }
        self.products += figures.iter().flatten().product::<f64>();
    }

    /// Only the largest figure counts, and only for several lines, since small and equal ones match by chance.
    fn explain(&self, figures: &[Option<f64>]) -> bool {
        let given = figures
            .iter()
            .zip(&self.by_column)
            .filter_map(|(figure, sum)| Some(((*figure)?, *sum)));
        let largest = given.max_by(|a, b| a.0.abs().total_cmp(&b.0.abs()));
        self.lines > 1
            && largest.is_some_and(|(figure, sum)| {
                let is_close =
                    |sum: f64| (sum - figure).abs() <= ROUNDING * f64::from(self.lines).sqrt();
                figure != 0.0 && (is_close(sum) || is_close(self.products))
            })
    }
}

pub(crate) fn find(
    documents: &[Document],
    columns: &[Column],
    conventions: &Conventions,
) -> Vec<Problem> {
    let first_item = columns.iter().find(|column| column.repeats());
    let starts = [0, first_item.map_or(0, |column| column.index)];
    let has_label = |record: &Record| starts.iter().any(|start| label(record, *start).is_some());
    let mut lines = documents.iter().flat_map(|document| &document.lines);
    if !lines.any(|record| has_label(record)) {
        return Vec::new();
    }
    let numbers = Vec::from_iter(columns.iter().filter(|column| {
        matches!(column.target.kind, Kind::Number | Kind::Untyped)
            && (first_item.is_none() || column.repeats())
    }));
    let mut problems = Vec::new();
    let [mut file, mut section]: [Sums; 2] = Default::default();
    for document in documents {
        let mut own = Sums::default();
        for record in &document.lines {
            let figures = Vec::from_iter(
                numbers
                    .iter()
                    .map(|column| conventions.figure(record.cell(column.index))),
            );
            let has_gap = columns
                .iter()
                .any(|column| record.cell(column.index).is_empty());
            let is_phrase =
                file.lines > 0 && has_gap && label(record, 0).is_some_and(is_usual_phrase);
            let is_sum = || {
                [&file, &section, &own]
                    .iter()
                    .any(|sums| sums.explain(&figures))
            };
            if is_phrase || (has_label(record) && is_sum()) {
                let message =
                    "This is a line of totals, and would become an item or a document. Remove it.";
                problems.push(Problem::new(message).on_line(record.line));
                section = Sums::default();
            } else {
                for sums in [&mut file, &mut section, &mut own] {
                    sums.add(&figures);
                }
            }
        }
    }
    problems.truncate(MAX_PROBLEMS);
    problems
}

/// The first value from the column `start` on, if it speaks of a total and only figures follow it.
fn label(record: &Record, start: usize) -> Option<&str> {
    let mut filled = record.cells().skip(start).filter(|cell| !cell.is_empty());
    let label = filled.next()?;
    let is_label = words(label).any(|word| is_among(word, TOTAL_WORDS))
        && filled.all(|cell| cell.contains(|c: char| c.is_ascii_digit()));
    is_label.then_some(label)
}

fn is_usual_phrase(label: &str) -> bool {
    words(label).all(|word| is_among(word, TOTAL_WORDS) || is_among(word, OTHER_WORDS))
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric())
        .filter(|word| !word.is_empty())
}

fn is_among(word: &str, list: &str) -> bool {
    list.split(' ')
        .any(|known| known.eq_ignore_ascii_case(word))
}
