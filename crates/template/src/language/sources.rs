//! A template's source and those of its layouts, end to end, so that one offset locates an error in any of them.

use std::collections::BTreeMap;

use crate::Fault;

/// Starts each layout on a new line, and leaves room for the ends of a comment before it.
const SEPARATOR: &str = "    \n";

pub(crate) struct Sources {
    pub all: String,
    main_length: usize,
    pub layouts: Vec<Layout>,
}

pub(crate) struct Layout {
    pub slug: String,
    /// Its source, after a comment of as many bytes and lines as precede it in [`Sources::all`].
    pub padded: String,
    lines_before: usize,
}

impl Sources {
    pub fn new(main: &str, sources: BTreeMap<String, String>) -> Self {
        let mut all = main.to_owned();
        let mut layouts = Vec::new();
        for (slug, source) in sources {
            all += SEPARATOR;
            let lines_before = all.matches('\n').count();
            let spaces = " ".repeat(all.len() - lines_before - "{##}".len());
            let padded = ["{#", &"\n".repeat(lines_before), &spaces, "#}", &source].concat();
            all += &source;
            layouts.push(Layout {
                slug,
                padded,
                lines_before,
            });
        }
        Self {
            all,
            main_length: main.len(),
            layouts,
        }
    }

    pub fn main(&self) -> &str {
        &self.all[..self.main_length]
    }

    /// A fault in a layout says so in words, since its line is not one of the source that the caller sent.
    pub fn locate(&self, mut fault: Fault) -> Fault {
        for detail in &mut fault.details {
            let line = detail.line.unwrap_or_default() as usize;
            if let Some(layout) = self
                .layouts
                .iter()
                .rfind(|layout| layout.lines_before < line)
            {
                let line = line - layout.lines_before;
                detail.reason = format!(
                    "{}, in line {line} of the layout {}",
                    detail.reason, layout.slug
                );
                detail.line = None;
                detail.column = None;
            }
        }
        fault
    }
}
