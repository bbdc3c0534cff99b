//! Finds the files that a document names, to send beside it, since the server cannot read this disk.
//!
//! The document may be a stranger's, so only known kinds of file are read, and only from its own folder down.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};
use renderhook_render::{FileContent, MAX_CONTENT_BYTES};
use url::Url;

use super::{css, html};
use crate::cli::input;

const EXTENSIONS: [&str; 19] = [
    "css", "js", "mjs", "png", "apng", "jpg", "jpeg", "jfif", "gif", "webp", "avif", "svg", "bmp",
    "ico", "woff", "woff2", "ttf", "otf", "ttc",
];

pub struct Folder {
    root: PathBuf,
    root_url: Url,
    size: usize,
    /// By their paths from the root.
    pub files: BTreeMap<String, FileContent>,
    /// One for each file that was left out.
    pub warnings: BTreeSet<String>,
}

impl Folder {
    pub fn new(root: &Path) -> Result<Self> {
        let root = root.canonicalize()?;
        let root_url = Url::from_directory_path(&root)
            .map_err(|()| anyhow!("{} is not a folder", root.display()))?;
        Ok(Self {
            root,
            root_url,
            size: 0,
            files: BTreeMap::new(),
            warnings: BTreeSet::new(),
        })
    }

    /// Takes in what the document names, and what its stylesheets name in turn.
    pub fn add_named_in(&mut self, html: &str) -> Result<()> {
        let found = html::references(html);
        let base = found
            .base
            .and_then(|base| self.locate(&self.root_url, &base));
        self.add_all(base.unwrap_or(self.root_url.clone()), found.urls)
    }

    /// A file that the user has named, which may be of any kind.
    pub fn add_chosen(&mut self, file: &Path) -> Result<()> {
        let absolute = std::path::absolute(file)?;
        let folder = absolute.parent().unwrap_or(&absolute).canonicalize();
        let folder = folder.with_context(|| format!("cannot read {}", file.display()))?;
        let path = folder.join(file.file_name().unwrap_or_default());
        ensure!(
            path.starts_with(&self.root),
            "{} lies outside the document's folder",
            file.display()
        );
        let url =
            Url::from_file_path(&path).map_err(|()| anyhow!("{} is not a file", file.display()))?;
        let named = self.take_in(&path)?;
        self.add_all(url, named)
    }

    fn add_all(&mut self, base: Url, references: Vec<String>) -> Result<()> {
        let mut pending = vec![(base, references)];
        while let Some((base, references)) = pending.pop() {
            for reference in references.iter().map(|reference| reference.trim()) {
                let is_templated = reference.contains("{{") || reference.contains("{%");
                if reference.is_empty() || reference.starts_with('#') || is_templated {
                    continue;
                }
                let Some(url) = self
                    .locate(&base, reference)
                    .filter(|url| url.scheme() == "file")
                else {
                    continue;
                };
                match self.admit(&url) {
                    Ok(path) => pending.push((url, self.take_in(&path)?)),
                    Err(why) => drop(
                        self.warnings
                            .insert(format!("{reference} is left out: {why}")),
                    ),
                }
            }
        }
        Ok(())
    }

    /// The folder stands for the site's root, so `/logo.png` lies in it.
    fn locate(&self, base: &Url, reference: &str) -> Option<Url> {
        match reference.strip_prefix('/') {
            Some(rest) if rest.starts_with('/') => None,
            Some(rest) if base.scheme() == "file" => self.root_url.join(&format!("./{rest}")).ok(),
            _ => base.join(reference).ok(),
        }
    }

    /// The path as it was named, once the file that it leads to has been checked.
    fn admit(&self, url: &Url) -> Result<PathBuf, &'static str> {
        let named = url.to_file_path().map_err(|()| "there is no such file")?;
        let real = named.canonicalize().ok().filter(|path| path.is_file());
        let real = real.ok_or("there is no such file")?;
        if !real.starts_with(&self.root) || !named.starts_with(&self.root) {
            return Err("it lies outside the document's folder");
        }
        if !EXTENSIONS.contains(&&*extension(&real)) {
            return Err("it is not an image, font, stylesheet or script");
        }
        Ok(named)
    }

    /// Returns the URLs in the file, if it is a stylesheet that is new.
    fn take_in(&mut self, path: &Path) -> Result<Vec<String>> {
        let name = path
            .strip_prefix(&self.root)?
            .to_string_lossy()
            .into_owned();
        if self.files.contains_key(&name) {
            return Ok(Vec::new());
        }
        let bytes = input::bytes(path)?;
        self.size += bytes.len();
        ensure!(
            self.size <= MAX_CONTENT_BYTES,
            "the document's files are over 10 MiB; shrink them, or link them by URL"
        );
        let named = match &*extension(path) {
            "css" => css::urls(&String::from_utf8_lossy(&bytes)),
            _ => Vec::new(),
        };
        self.files.insert(name, FileContent(bytes.into()));
        Ok(named)
    }
}

fn extension(path: &Path) -> String {
    path.extension()
        .unwrap_or_default()
        .to_string_lossy()
        .to_lowercase()
}

#[cfg(test)]
mod tests {
    use std::fs;

    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    /// A document's folder, `site`, beside a file that it must not reach.
    fn site(files: &[(&str, &str)]) -> tempfile::TempDir {
        let top = tempfile::tempdir().unwrap();
        for (name, content) in [("../outside.png", "outside"), ("logo.png", "logo")]
            .iter()
            .chain(files)
        {
            let path = top.path().join("site").join(name);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, content).unwrap();
        }
        top
    }

    /// The paths of the files that would be sent, and the warnings.
    fn found(top: &tempfile::TempDir, html: &str) -> Result<(Vec<String>, Vec<String>)> {
        let mut folder = Folder::new(&top.path().join("site"))?;
        folder.add_named_in(html)?;
        Ok((
            folder.files.into_keys().collect(),
            Vec::from_iter(folder.warnings),
        ))
    }

    #[test]
    fn finds_each_way_of_naming_an_image() {
        let top = site(&[("img/é & co.PNG", "logo")]);
        for html in [
            "é\r\n<IMG\r\nSRC = logo.png alt=x>",
            "<img src='/logo.png?v=2'/><img src=\"./logo.png\">",
            r#"<img srcset="data:,a 2x,logo.png 3x">"#,
            r#"<p style="background:url(&quot;logo.png&quot;)">"#,
            "<style>\r\na>b{background:url(logo.png)}\r\n</style>",
            r#"<svg><use href="logo.png#top"/></svg>"#,
            r#"<base href="img/"><img src="../logo.png">"#,
            r#"{% if a %}<img {{ b }} src="logo.png">{% endif %}"#,
        ] {
            assert_eq!(
                found(&top, html).unwrap(),
                (vec!["logo.png".into()], vec![]),
                "{html}"
            );
        }
        assert_eq!(
            found(&top, r#"<img src="img/%C3%A9 &amp; co.PNG">"#)
                .unwrap()
                .0,
            ["img/é & co.PNG"]
        );
    }

    #[test]
    fn leaves_alone_what_is_no_local_asset() {
        let top = site(&[]);
        for html in [
            r#"<a href="logo.png">url(logo.png) src="logo.png"</a><link rel="icon" href="logo.png">"#,
            r#"<!-- <img src="logo.png"> --><script>'<img src="logo.png">'</script><textarea><img src=logo.png>"#,
            r#"<img src="https://example.com/logo.png"><img src="//example.com/logo.png"><img src="">"#,
            r#"<img src="{{ brand.logo }}"><p style="fill:url(#shade)">"#,
            r#"<base href="https://example.com/"><img src="logo.png"><img src="/logo.png">"#,
        ] {
            assert_eq!(found(&top, html).unwrap(), (vec![], vec![]), "{html}");
        }
    }

    #[test]
    fn reads_nothing_outside_the_folder_and_no_other_kind_of_file() {
        let top = site(&[(".env", "secret")]);
        std::os::unix::fs::symlink("../outside.png", top.path().join("site/link.png")).unwrap();
        std::os::unix::fs::symlink(".env", top.path().join("site/env.png")).unwrap();
        let absolute = format!("file://{}/outside.png", top.path().display());
        for (url, why) in [
            ("../outside.png", "outside"),
            ("..%2Foutside.png", "outside"),
            ("link.png", "outside"),
            (&absolute, "outside"),
            (".env", "not an image"),
            ("env.png", "not an image"),
            ("missing.png", "no such file"),
        ] {
            let html = format!(r#"<img src="{url}">"#);
            let (files, warnings) = found(&top, &html).unwrap();
            assert!(files.is_empty());
            assert!(
                warnings.first().unwrap().contains(why),
                "{url}: {warnings:?}"
            );
        }
    }

    #[test]
    fn follows_stylesheets_from_their_own_folder_and_out_of_a_circle() {
        let top = site(&[
            ("css/a.css", "\u{feff}@import 'b.css';"),
            ("css/b.css", "@import 'a.css';url(../logo.png)"),
        ]);
        let (files, _) = found(&top, r#"<link href="css/a.css" rel="Stylesheet">"#).unwrap();
        assert_eq!(files, ["css/a.css", "css/b.css", "logo.png"]);
    }

    #[test]
    fn counts_each_file_once_towards_the_size_limit() {
        let big = "x".repeat(6 << 20);
        let top = site(&[("a.png", &big), ("b.png", &big)]);
        assert!(found(&top, &"<img src=a.png>".repeat(100)).is_ok());
        let error = found(&top, "<img src=a.png><img src=b.png>").unwrap_err();
        assert!(error.to_string().contains("over 10 MiB"));
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn broken_markup_without_assets_finds_no_file(
            html in r#"(<img |<style>|</style>|<link |rel=stylesheet |src=|srcset=|style=|href=|url\(|@import|/\*|&amp;|\r\n|[é"'\\)>, =]){0,24}"#
        ) {
            prop_assert!(found(&site(&[]), &html).unwrap().0.is_empty());
        }
    }
}
