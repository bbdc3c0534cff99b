//! Puts the files that a document names into it as `data:` URLs, since the server cannot read this disk.
//!
//! The document may be a stranger's, so only known kinds of file are read, and only from its own folder down.

use std::collections::BTreeSet;
use std::ops::Range;
use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow, ensure};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use url::Url;

use super::html::Kind;
use super::{css, html};
use crate::cli::input;

const MAX_DOCUMENT_BYTES: usize = 5 << 20;
const MAX_IMPORT_DEPTH: usize = 16;
/// Leaves nothing that ends an attribute, a `url(…)` or opens a template tag. Base64 inside it does not grow.
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'+')
    .remove(b'/')
    .remove(b'=')
    .remove(b'-')
    .remove(b'.');

/// The document with its assets inside, and a warning for each that was left out.
pub fn inline(file: &Path, html: &str) -> Result<(String, BTreeSet<String>)> {
    let file = std::path::absolute(file)?;
    let root = file.parent().unwrap_or(&file).canonicalize()?;
    let root_url = Url::from_directory_path(&root)
        .map_err(|()| anyhow!("{} is not a folder", root.display()))?;
    let mut folder = Folder {
        root,
        root_url,
        importing: Vec::new(),
        size: html.len(),
        warnings: BTreeSet::new(),
    };
    let html = folder.document(html)?;
    check_size(html.len())?;
    Ok((html, folder.warnings))
}

fn check_size(size: usize) -> Result<()> {
    ensure!(
        size <= MAX_DOCUMENT_BYTES,
        "with its assets the document is over 5 MiB; shrink them, or link them by URL"
    );
    Ok(())
}

struct Folder {
    root: PathBuf,
    root_url: Url,
    /// The stylesheets that are being read, outermost first.
    importing: Vec<PathBuf>,
    /// Of all that has been taken in, so that an oversized document stops early.
    size: usize,
    warnings: BTreeSet<String>,
}

impl Folder {
    fn document(&mut self, html: &str) -> Result<String> {
        let places = html::places(html);
        let stated = places.iter().find(|place| place.kind == Kind::Base);
        let base = stated
            .and_then(|base| self.locate(&self.root_url, &base.value))
            .unwrap_or(self.root_url.clone());
        let mut edits = Vec::new();
        for place in places {
            let urls = match place.kind {
                Kind::Url => vec![(0..place.value.len(), place.value.clone())],
                Kind::SourceSet => html::source_set(&place.value),
                Kind::StyleAttribute | Kind::StyleElement => css::urls(&place.value),
                Kind::Base => continue,
            };
            let text = self.replace(&base, &place.value, urls)?;
            if text != place.value {
                edits.push((
                    place.range,
                    if place.kind == Kind::StyleElement {
                        text
                    } else {
                        assignment(&text)
                    },
                ));
            }
        }
        Ok(splice(html, edits))
    }

    fn replace(
        &mut self,
        base: &Url,
        text: &str,
        urls: Vec<(Range<usize>, String)>,
    ) -> Result<String> {
        let mut edits = Vec::new();
        for (range, url) in urls {
            edits.extend(self.data_url(base, url.trim())?.map(|data| (range, data)));
        }
        Ok(splice(text, edits))
    }

    /// The folder stands for the site's root, so `/logo.png` lies in it.
    fn locate(&self, base: &Url, reference: &str) -> Option<Url> {
        match reference.strip_prefix('/') {
            Some(rest) if rest.starts_with('/') => None,
            Some(rest) if base.scheme() == "file" => self.root_url.join(&format!("./{rest}")).ok(),
            _ => base.join(reference).ok(),
        }
    }

    /// None for what is no local file, or is left out.
    fn data_url(&mut self, base: &Url, reference: &str) -> Result<Option<String>> {
        let is_templated = reference.contains("{{") || reference.contains("{%");
        if reference.is_empty() || reference.starts_with('#') || is_templated {
            return Ok(None);
        }
        let Some(url) = self
            .locate(base, reference)
            .filter(|url| url.scheme() == "file")
        else {
            return Ok(None);
        };
        let (path, media_type) = match self.admit(&url) {
            Ok(admitted) => admitted,
            Err(why) => {
                self.warnings
                    .insert(format!("{reference} is left out: {why}"));
                return Ok(None);
            }
        };
        let content = if media_type == "text/css" {
            format!(
                "charset=utf-8,{}",
                utf8_percent_encode(&self.stylesheet(&url, path)?, ESCAPED)
            )
        } else {
            let bytes = input::bytes(&path)?;
            self.take_in(bytes.len())?;
            format!("base64,{}", STANDARD.encode(bytes))
        };
        let fragment = url
            .fragment()
            .map(|name| format!("#{}", name.replace(['(', ')', '\''], "")));
        Ok(Some(format!(
            "data:{media_type};{content}{}",
            fragment.unwrap_or_default()
        )))
    }

    fn admit(&self, url: &Url) -> Result<(PathBuf, &'static str), &'static str> {
        let path = url
            .to_file_path()
            .ok()
            .and_then(|path| path.canonicalize().ok())
            .filter(|path| path.is_file());
        let path = path.ok_or("there is no such file")?;
        if !path.starts_with(&self.root) {
            return Err("it lies outside the document's folder");
        }
        let media_type =
            media_type(&path).ok_or("it is not an image, font, stylesheet or script")?;
        Ok((path, media_type))
    }

    fn stylesheet(&mut self, url: &Url, path: PathBuf) -> Result<String> {
        // Browsers skip an import that closes a circle.
        if self.importing.contains(&path) {
            self.take_in(0)?;
            return Ok(String::new());
        }
        ensure!(
            self.importing.len() < MAX_IMPORT_DEPTH,
            "stylesheets import each other over {MAX_IMPORT_DEPTH} deep"
        );
        let text = input::text(&path)?;
        self.take_in(text.len())?;
        self.importing.push(path);
        let whole = self.replace(url, &text, css::urls(&text));
        self.importing.pop();
        whole
    }

    /// Counts the `data:` prefix too, so that empty files are not free.
    fn take_in(&mut self, bytes: usize) -> Result<()> {
        self.size += bytes + "data:text/css;".len();
        check_size(self.size)
    }
}

/// `="text"`, in the quotes that leave a template's string literals alone.
fn assignment(text: &str) -> String {
    let text = text.replace('&', "&amp;");
    if text.contains('"') && !text.contains('\'') {
        format!("='{text}'")
    } else {
        format!("=\"{}\"", text.replace('"', "&quot;"))
    }
}

/// `edits` are in order, and do not overlap.
fn splice(text: &str, edits: Vec<(Range<usize>, String)>) -> String {
    let mut spliced = String::new();
    let mut done = 0;
    for (range, new) in edits {
        spliced += &text[done..range.start];
        spliced += &new;
        done = range.end;
    }
    spliced + &text[done..]
}

fn media_type(path: &Path) -> Option<&'static str> {
    Some(match path.extension()?.to_str()?.to_lowercase().as_str() {
        "css" => "text/css",
        "js" | "mjs" => "text/javascript;charset=utf-8",
        "png" | "apng" => "image/png",
        "jpg" | "jpeg" | "jfif" => "image/jpeg",
        "gif" => "image/gif",
        "webp" => "image/webp",
        "avif" => "image/avif",
        "svg" => "image/svg+xml",
        "bmp" => "image/bmp",
        "ico" => "image/x-icon",
        "woff" => "font/woff",
        "woff2" => "font/woff2",
        "ttf" => "font/ttf",
        "otf" => "font/otf",
        "ttc" => "font/collection",
        _ => return None,
    })
}

#[cfg(test)]
mod tests {
    use std::fs;

    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    const LOGO: &str = "data:image/png;base64,bG9nbw==";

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

    fn inlined(top: &tempfile::TempDir, html: &str) -> Result<(String, BTreeSet<String>)> {
        inline(&top.path().join("site/page.html"), html)
    }

    #[test]
    fn replaces_each_way_of_naming_an_image() {
        let top = site(&[("img/é & co.PNG", "logo")]);
        for (html, expected) in [
            (
                "é\r\n<IMG\r\nSRC = logo.png alt=x>",
                "é\r\n<IMG\r\nSRC=\"@\" alt=x>",
            ),
            (
                "<img src='/logo.png?v=2'/><img src=\"./logo.png\">",
                r#"<img src="@"/><img src="@">"#,
            ),
            (r#"<img src="img/%C3%A9 &amp; co.PNG">"#, r#"<img src="@">"#),
            (
                r#"<img srcset="logo.png, data:,a 2x,logo.png 3x">"#,
                r#"<img srcset="@, data:,a 2x,@ 3x">"#,
            ),
            (
                r#"<p style="background:url(&quot;logo.png&quot;)">"#,
                r#"<p style='background:url("@")'>"#,
            ),
            (
                "<style>\r\na>b{background:url(logo.png)}\r\n</style>",
                "<style>\r\na>b{background:url(@)}\r\n</style>",
            ),
            (
                r#"<svg><image href="logo.png#top"/></svg>"#,
                r#"<svg><image href="@#top"/></svg>"#,
            ),
            (
                r#"<base href="img/"><img src="../logo.png">"#,
                r#"<base href="img/"><img src="@">"#,
            ),
            (
                r#"{% if a %}<img {{ b }} src="logo.png">{% endif %}"#,
                r#"{% if a %}<img {{ b }} src="@">{% endif %}"#,
            ),
        ] {
            assert_eq!(
                inlined(&top, html).unwrap(),
                (expected.replace('@', LOGO), BTreeSet::new()),
                "{html}"
            );
        }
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
            assert_eq!(
                inlined(&top, html).unwrap(),
                (html.to_owned(), BTreeSet::new())
            );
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
            let (result, warnings) = inlined(&top, &html).unwrap();
            assert_eq!(result, html);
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
        let (html, _) = inlined(&top, r#"<link href="css/a.css" rel="Stylesheet">"#).unwrap();
        let decode = |text: &str| {
            percent_encoding::percent_decode_str(text)
                .decode_utf8()
                .unwrap()
                .into_owned()
        };
        let css = "data:text/css;charset=utf-8,";
        let expected = format!(
            r#"<link href="{css}@import '{css}@import '{css}';url({LOGO})';" rel="Stylesheet">"#
        );
        assert_eq!(decode(&decode(&html)), expected);
    }

    #[test]
    fn stops_at_the_size_limit() {
        let top = site(&[("big.png", &"x".repeat(1 << 20))]);
        let error = inlined(&top, &"<img src=big.png>".repeat(10_000)).unwrap_err();
        assert!(error.to_string().contains("over 5 MiB"));
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn broken_markup_without_assets_comes_through_unchanged(
            html in r#"(<img |<style>|</style>|<link |rel=stylesheet |src=|srcset=|style=|href=|url\(|@import|/\*|&amp;|\r\n|[é"'\\)>, =]){0,24}"#
        ) {
            prop_assert_eq!(inlined(&site(&[]), &html).unwrap().0, html);
        }
    }
}
