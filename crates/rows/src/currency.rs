//! A number loses its currency sign when it is read, so the sign must agree with what the document will print.

use iso_currency::Currency;

use crate::{
    Problem,
    columns::{Column, Step},
    grouping::Document,
    problem::quoted,
    shape::{Kind, Shape},
};

const FIELD: &str = "currency";
/// Each with the best known of the currencies that use it.
const SIGNS: [(char, &str); 10] = [
    ('$', "USD"),
    ('€', "EUR"),
    ('£', "GBP"),
    ('¥', "JPY"),
    ('₹', "INR"),
    ('₩', "KRW"),
    ('₽', "RUB"),
    ('₺', "TRY"),
    ('₪', "ILS"),
    ('฿', "THB"),
];

pub(crate) fn is_sign(character: char) -> bool {
    SIGNS.iter().any(|(sign, _)| *sign == character)
}

/// The columns of numbers, each with the schema's field for its currency, if there is one.
pub(crate) struct Amounts<'a>(Vec<(&'a Column, Option<CurrencyField<'a>>)>);

struct CurrencyField<'a> {
    header: String,
    column: Option<&'a Column>,
    default: Option<&'a str>,
}

impl<'a> Amounts<'a> {
    pub fn of(shape: &'a Shape, columns: &'a [Column]) -> Self {
        let numbers = columns
            .iter()
            .filter(|column| column.target.kind == Kind::Number);
        let with_field =
            |column: &'a Column| (column, nearest_field(shape, &column.target.path, columns));
        Self(numbers.map(with_field).collect())
    }

    /// Fails on the document's first sign that is out of place.
    pub fn check(&self, document: &Document) -> Result<(), Problem> {
        let mut first_sign = None;
        for line in &document.lines {
            for (column, field) in &self.0 {
                let text = line.cell(column.index);
                let Some(&(sign, code)) = SIGNS.iter().find(|(sign, _)| text.contains(*sign))
                else {
                    continue;
                };
                let fault = match field {
                    Some(field) => {
                        let given = field
                            .column
                            .map(|it| document.source(line, it).cell(it.index));
                        field.disagreement(given.filter(|it| !it.is_empty()), sign, code)
                    }
                    None => {
                        let (other, number) = *first_sign.get_or_insert((sign, line.line));
                        (other != sign).then(|| format!("line {number} of the same document is in {other}. Use one currency."))
                    }
                };
                if let Some(fault) = fault {
                    let message = format!("{} is in {sign}, but {fault}", quoted(text));
                    return Err(Problem::new(message).at(column.place(line.line)));
                }
            }
        }
        Ok(())
    }
}

impl CurrencyField<'_> {
    fn disagreement(&self, given: Option<&str>, sign: char, code: &str) -> Option<String> {
        let header = &self.header;
        let advice = format!("Give its code, such as {code}, in a column named {header}.");
        match (given, self.default) {
            (Some(currency), _) | (None, Some(currency)) if may_have_sign(currency, sign, code) => {
                None
            }
            (Some(given), _) => Some(format!(
                "{header} is {}. Correct one of them.",
                quoted(given)
            )),
            (None, Some(default)) => Some(format!(
                "the template's currency is {}. {advice}",
                quoted(default)
            )),
            (None, None) => Some(format!("the row names no currency. {advice}")),
        }
    }
}

/// A template may take a code, a sign or a name. Nothing can be told from a name.
fn may_have_sign(currency: &str, sign: char, usual_code: &str) -> bool {
    match Currency::from_code(&currency.to_ascii_uppercase()) {
        Some(known) => known.code() == usual_code || known.symbol().symbol.contains(sign),
        None => currency.contains(sign) || !currency.contains(is_sign),
    }
}

/// Beside the value at `path`, or else in the closest object around it.
fn nearest_field<'a>(
    mut shape: &'a Shape,
    path: &[Step],
    columns: &'a [Column],
) -> Option<CurrencyField<'a>> {
    let mut nearest = None;
    for (depth, step) in path.iter().enumerate() {
        let field = shape.fields.get(FIELD);
        let field = field.filter(|field| matches!(field.kind, Kind::Text | Kind::Untyped));
        nearest = field.map(|field| (depth, field)).or(nearest);
        shape = match step {
            Step::Field(name) => shape.fields.get(name)?,
            Step::Index(_) | Step::Line => shape.item.as_deref()?,
        };
    }
    let (depth, field) = nearest?;
    let path = [&path[..depth], &[Step::Field(FIELD.into())]].concat();
    let parts = path.iter().filter_map(|step| match step {
        Step::Field(name) => Some(name.clone()),
        Step::Index(index) => Some(index.to_string()),
        Step::Line => None,
    });
    Some(CurrencyField {
        header: parts.collect::<Vec<_>>().join("."),
        column: columns.iter().find(|column| column.target.path == path),
        default: field.default.as_deref(),
    })
}
