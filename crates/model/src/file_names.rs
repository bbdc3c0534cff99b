//! Turns text from a customer's data into names that are safe in any folder or ZIP, and distinct.

use std::collections::HashMap;

/// File systems allow 255, and a number and the extension are still to come.
const MAX_STEM_BYTES: usize = 180;
const MIN_NUMBER_DIGITS: usize = 3;

#[derive(Clone)]
pub struct FileNames {
    extension: &'static str,
    digits: usize,
    /// Each stem in use, in lower case, with the last number that was tried after it.
    taken: HashMap<String, usize>,
}

impl FileNames {
    /// `count` is how many files there will be.
    pub fn new(extension: &'static str, count: usize) -> Self {
        Self {
            extension,
            digits: count.to_string().len().max(MIN_NUMBER_DIGITS),
            taken: HashMap::new(),
        }
    }

    /// If nothing usable is left of `wanted`, the file is numbered by its `position`: `001.pdf` for the first.
    pub fn assign(&mut self, wanted: &str, position: usize) -> String {
        let mut stem = self.safe_stem(wanted);
        if stem.is_empty() {
            stem = format!("{:0digits$}", position + 1, digits = self.digits);
        }
        let key = stem.to_lowercase();
        let mut name = stem.clone();
        while self.taken.contains_key(&name.to_lowercase()) {
            let number = self.taken.entry(key.clone()).or_default();
            *number += 1;
            name = format!("{stem} ({number})");
        }
        self.taken.insert(name.to_lowercase(), 1);
        format!("{name}.{}", self.extension)
    }

    /// Frees a name that will not be used after all.
    pub fn release(&mut self, name: &str) {
        let stem = name.rsplit_once('.').map_or(name, |(stem, _)| stem);
        self.taken.remove(&stem.to_lowercase());
    }

    fn safe_stem(&self, wanted: &str) -> String {
        let words = wanted.split_whitespace().collect::<Vec<_>>().join(" ");
        let stem = match words.rsplit_once('.') {
            Some((stem, extension)) if extension.eq_ignore_ascii_case(self.extension) => stem,
            _ => &words,
        };
        // The last two ranges reverse text, and so can disguise an extension.
        let is_unsafe = |c: char| {
            c.is_control()
                || r#"/\:*?"<>|"#.contains(c)
                || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
        };
        let stem = stem[..stem.floor_char_boundary(MAX_STEM_BYTES)].replace(is_unsafe, "-");
        let stem = stem.trim_matches([' ', '.', '-']);
        if is_windows_device(stem) {
            format!("_{stem}")
        } else {
            stem.into()
        }
    }
}

fn is_windows_device(stem: &str) -> bool {
    let name = stem
        .split('.')
        .next()
        .unwrap_or_default()
        .to_ascii_lowercase();
    matches!(
        name.as_bytes(),
        b"con"
            | b"prn"
            | b"aux"
            | b"nul"
            | [b'c', b'o', b'm', b'1'..=b'9']
            | [b'l', b'p', b't', b'1'..=b'9']
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_are_safe_and_distinct() {
        let mut names = FileNames::new("pdf", 1000);
        let cases = [
            ("Müller 田中", "Müller 田中.pdf"),
            ("../../etc/passwd", "etc-passwd.pdf"),
            ("INV/1.PDF", "INV-1.pdf"),
            ("inv-1 (2)", "inv-1 (2).pdf"),
            ("inv:1", "inv-1 (3).pdf"),
            (" ..\n", "0006.pdf"),
            ("NUL", "_NUL.pdf"),
        ];
        for (position, (wanted, given)) in cases.into_iter().enumerate() {
            assert_eq!(names.assign(wanted, position), given);
        }
        assert_eq!(names.assign(&"田".repeat(100), 0).len(), MAX_STEM_BYTES + 4);
    }
}
