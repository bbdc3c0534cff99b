//! CodeMirror and the packages that it imports, at the versions in `package-lock.json`.

/// An npm package's ES module.
#[derive(Hash)]
pub struct Module {
    /// What scripts import it as, such as `@codemirror/view`.
    pub package: &'static str,
    /// Such as `codemirror-view.js`.
    pub file_name: &'static str,
    /// As published, after a comment with its licence.
    pub text: &'static str,
}

pub static MODULES: &[Module] = include!(concat!(env!("OUT_DIR"), "/modules.rs"));
