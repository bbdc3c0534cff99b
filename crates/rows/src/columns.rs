//! Matches a CSV's headers to the template's fields.

use std::collections::{BTreeSet, HashMap};

use crate::{
    Options, Place, Problem, Row, Setting, Template,
    problem::MAX_PROBLEMS,
    shape::{Kind, Shape, folded},
    table::Record,
};

const MAX_HEADER_BYTES: usize = 200;
const MAX_LISTED_HEADERS: usize = 30;

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Step {
    Field(String),
    /// The item with this number, as in `items.2.price`.
    Index(usize),
    /// The item of the current line, as in `items.price`.
    Line,
}

pub(crate) struct Column {
    /// Counted from 0.
    pub index: usize,
    pub header: String,
    pub target: Target,
}

#[derive(Clone)]
pub(crate) struct Target {
    pub path: Vec<Step>,
    pub kind: Kind,
    /// Whether an empty cell is null rather than left out.
    pub empty_is_null: bool,
    /// Whether the schema or the source names it.
    is_known: bool,
}

/// The names that a template has for its data.
pub(crate) struct Fields<'a> {
    pub shape: Shape,
    /// The words in the source's tags, by their folded form.
    variables: HashMap<String, BTreeSet<&'a str>>,
}

impl<'a> Fields<'a> {
    pub fn of(template: Template<'a>) -> Self {
        let schema = template
            .schema
            .and_then(|text| serde_json::from_str(text).ok());
        let tags = template.source.split('}').filter_map(|text| {
            let start = text.find("{{").or(text.find("{%"))?;
            Some(&text[start..])
        });
        let mut variables = HashMap::<_, BTreeSet<_>>::new();
        for word in tags.flat_map(|tag| tag.split(|c: char| !c.is_alphanumeric() && c != '_')) {
            if word.starts_with(char::is_alphabetic) {
                variables.entry(folded(word)).or_default().insert(word);
            }
        }
        let mut shape = Shape::of(&schema.unwrap_or_default());
        // Data is an object, whatever the schema says.
        shape.item = None;
        Self { shape, variables }
    }

    pub fn knows(&self, header: &str) -> bool {
        self.target(header).is_some_and(|target| target.is_known)
    }

    /// A sentence that lists the headers that the schema has a use for. `None` if it names no field.
    pub fn expected_headers(&self) -> Option<String> {
        let headers = self.shape.headers();
        let shown = headers.get(..MAX_LISTED_HEADERS).unwrap_or(&headers);
        let end = if shown.len() < headers.len() {
            "…"
        } else {
            "."
        };
        (!shown.is_empty()).then(|| format!("The template's fields are {}{end}", shown.join(", ")))
    }

    fn target(&self, header: &str) -> Option<Target> {
        if header.is_empty() || header.len() > MAX_HEADER_BYTES {
            return None;
        }
        // "Discount (%)" is `discount_percent`, where there is one, and not the amount beside it.
        if header.contains('%')
            && let Some(target) = self.target(&header.replace('%', "percent"))
            && target.is_known
        {
            return Some(target);
        }
        let by_parts = self.follow_parts(header);
        if by_parts
            .as_ref()
            .is_some_and(|target| target.kind != Kind::Untyped)
        {
            return by_parts;
        }
        let mut found = Vec::new();
        spell_out(&self.shape, &folded(header), &mut Vec::new(), &mut found);
        found.sort_by(|a, b| a.path.cmp(&b.path));
        found.dedup_by(|a, b| a.path == b.path);
        // A name that the source uses as it stands is not another spelling of a nested field.
        let is_variable = by_parts.as_ref().is_some_and(|target| target.is_known);
        match found.len() {
            1 if !is_variable => found.pop(),
            _ => by_parts,
        }
    }

    /// For a header such as `client.name` or `items[0].price`. `None` if the schema rules it out.
    fn follow_parts(&self, header: &str) -> Option<Target> {
        let untyped = Shape::default();
        let mut shape = &self.shape;
        let mut path = Vec::new();
        let mut is_known = true;
        let parts = match shape.fields.contains_key(header) {
            true => vec![header],
            false => header.split(['.', '[', ']']).map(str::trim).collect(),
        };
        for part in parts.into_iter().filter(|part| !part.is_empty()) {
            let may_be_list = !path.is_empty() && matches!(shape.kind, Kind::List | Kind::Untyped);
            if may_be_list && let Ok(index) = part.parse() {
                path.push(Step::Index(index));
                shape = shape.item.as_deref().unwrap_or(&untyped);
                continue;
            }
            if let Some(item) = &shape.item {
                path.push(Step::Line);
                shape = item;
            }
            let exact = shape
                .fields
                .get_key_value(part)
                .map(|(name, field)| (name.as_str(), field));
            let name = match exact.or_else(|| only(shape.fields_called(&folded(part)))) {
                Some((name, field)) => {
                    shape = field;
                    name
                }
                None if shape.is_closed || !matches!(shape.kind, Kind::Object | Kind::Untyped) => {
                    return None;
                }
                None => {
                    shape = &untyped;
                    let spelling = self.spelling_in_source(part);
                    is_known &= spelling.is_some();
                    spelling.unwrap_or(part)
                }
            };
            path.push(Step::Field(name.into()));
        }
        (!path.is_empty()).then(|| Target::new(path, shape, is_known))
    }

    fn spelling_in_source(&self, name: &str) -> Option<&'a str> {
        let words = self.variables.get(&folded(name))?;
        let lowercase = || {
            only(
                words
                    .iter()
                    .filter(|word| !word.contains(char::is_uppercase)),
            )
        };
        words
            .get(name)
            .or_else(|| only(words.iter()))
            .or_else(lowercase)
            .copied()
    }

    /// `is_filled` says whether any line has a value in the column with that index.
    pub fn columns(
        &self,
        header: &Record,
        is_filled: impl Fn(usize) -> bool,
        options: &Options,
    ) -> Result<Vec<Column>, Vec<Problem>> {
        let mut columns = Vec::<Column>::new();
        let mut problems = Vec::new();
        for (index, name) in header.cells().enumerate() {
            let place = place(header.line, index, name);
            let Some(target) = self.target(name) else {
                if is_filled(index) && !options.ignore_unknown_columns {
                    let message = match name {
                        "" => "This column has values but no header.".into(),
                        _ if problems.is_empty() => format!(
                            "The template has no such field. {}",
                            self.expected_headers().unwrap_or_default()
                        ),
                        _ => "The template has no such field.".into(),
                    };
                    problems.push(
                        Problem::new(message)
                            .at(place)
                            .solved_by(Setting::IgnoreUnknownColumns),
                    );
                }
                continue;
            };
            if let Some(other) = columns
                .iter()
                .find(|other| clash(&other.target.path, &target.path))
            {
                let message = format!(
                    "Column {} fills the same field. Rename or remove one.",
                    other.index + 1
                );
                problems.push(Problem::new(message).at(place));
            }
            columns.push(Column {
                index,
                header: name.into(),
                target,
            });
        }
        problems.truncate(MAX_PROBLEMS);
        if problems.is_empty() {
            Ok(columns)
        } else {
            Err(problems)
        }
    }
}

/// Finds each field whose whole path, folded, is `rest`. So `Client Name` and `client_name` are `client.name`.
fn spell_out(shape: &Shape, rest: &str, path: &mut Vec<Step>, found: &mut Vec<Target>) {
    if rest.is_empty() {
        found.extend((!path.is_empty()).then(|| Target::new(path.clone(), shape, true)));
        return;
    }
    let mut descend = |step, inner, rest| {
        path.push(step);
        spell_out(inner, rest, path, found);
        path.pop();
    };
    if let Some(item) = &shape.item {
        let (digits, after) = rest.split_at(
            rest.find(|c: char| !c.is_ascii_digit())
                .unwrap_or(rest.len()),
        );
        return descend(digits.parse().map_or(Step::Line, Step::Index), item, after);
    }
    for end in (1..=rest.len()).filter(|end| rest.is_char_boundary(*end)) {
        for (name, field) in shape.fields_called(&rest[..end]) {
            descend(Step::Field(name.into()), field, &rest[end..]);
        }
    }
}

fn only<T>(mut items: impl Iterator<Item = T>) -> Option<T> {
    items.next().filter(|_| items.next().is_none())
}

/// Whether one path is inside the other, or they disagree on what holds their values.
fn clash(first: &[Step], second: &[Step]) -> bool {
    let difference = first.iter().zip(second).find(|(a, b)| a != b);
    difference.is_none_or(|(a, b)| std::mem::discriminant(a) != std::mem::discriminant(b))
}

fn place(line: usize, index: usize, header: &str) -> Place {
    Place {
        line: Some(line),
        column: Some(index + 1),
        field: (!header.is_empty()).then(|| header.chars().take(MAX_HEADER_BYTES).collect()),
    }
}

impl Target {
    fn new(path: Vec<Step>, shape: &Shape, is_known: bool) -> Self {
        Self {
            path,
            kind: shape.kind,
            empty_is_null: shape.is_required && shape.is_nullable,
            is_known,
        }
    }
}

impl Column {
    /// Whether each line of a document gives it another list item.
    pub fn repeats(&self) -> bool {
        self.target.path.contains(&Step::Line)
    }

    pub fn place(&self, line: usize) -> Place {
        place(line, self.index, &self.header)
    }

    /// `None` unless the value at `pointer` is this column's, holds it, or is inside it.
    pub fn place_of(&self, row: &Row, pointer: &str) -> Option<Place> {
        let late = row
            .late_cells
            .iter()
            .find(|(index, _)| *index == self.index);
        let mut line = late.map_or(row.line, |(_, line)| *line);
        let mut end = 0;
        for (step, segment) in self
            .target
            .path
            .iter()
            .zip(pointer.strip_prefix('/')?.split('/'))
        {
            end += 1 + segment.len();
            let origin = || {
                row.item_origins
                    .iter()
                    .find(|(item, _)| item == &pointer[..end])
            };
            match step {
                Step::Field(name) if pointer_segment(name) == segment => {}
                Step::Index(index) if origin()?.1 == *index => {}
                Step::Line => line = origin()?.1,
                _ => return None,
            }
        }
        Some(self.place(line))
    }
}

pub(crate) fn pointer_segment(name: &str) -> String {
    name.replace('~', "~0").replace('/', "~1")
}
