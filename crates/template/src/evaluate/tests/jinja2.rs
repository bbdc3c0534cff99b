//! Everyday idioms give what the real Jinja2 gives.

use std::io::Write;
use std::process::{Command, Stdio};

use super::run;

const DATA: &str = r#"{
    "name": "ada o'neil-smith", "html": "<b>Tom & \"Jo\"</b> <i>x</i>", "empty": "", "nothing": null,
    "sentence": "The quick brown fox jumps over the lazy dog", "address": "Road 1\nTown\n\nLand", "city": "Århus",
    "count": 7, "price": 1234567.891, "rate": 0.256, "debt": -42.5, "paid": true, "numbers": [3, 1, 2, 3],
    "tags": ["b", "A", "c", "a"], "prices": {"tea": 3, "Cake": 12.5, "bun": 2},
    "order": {"items": [1, 2], "id": 9},
    "rows": [
        {"name": "Pen", "kind": "office", "qty": 2, "price": 1.5, "taxed": true, "maker": {"city": "Oslo"}},
        {"name": "ink", "kind": "Art", "qty": 1, "price": 12.25, "taxed": false, "maker": {"city": "Bern"}},
        {"name": "Pad", "kind": "office", "qty": 10, "price": 4, "taxed": true, "maker": {"city": "Oslo"}}
    ],
    "tree": [{"name": "a", "children": [{"name": "b", "children": []}]}]
}"#;

#[test]
fn everyday_idioms_render_as_in_jinja2() {
    let sources: Vec<&str> = include_str!("idioms.jinja")
        .lines()
        .filter(|line| !line.is_empty())
        .collect();
    let expected = render_with_jinja2(&sources);
    assert_eq!(expected.len(), sources.len());
    let mut differences = Vec::new();
    for (source, expected) in sources.iter().zip(expected) {
        // The two spell the same escapes differently.
        let expected = expected
            .replace("&#34;", "&quot;")
            .replace("&#39;", "&#x27;");
        let actual = run(source, DATA);
        if actual.as_ref() != Ok(&expected) {
            differences.push(format!(
                "{source}\n  Jinja2: {expected:?}\n  ours: {actual:?}"
            ));
        }
    }
    assert!(differences.is_empty(), "{}", differences.join("\n"));
}

fn render_with_jinja2(sources: &[&str]) -> Vec<String> {
    let mut python = Command::new(concat!(
        env!("CARGO_MANIFEST_DIR"),
        "/../../.venv/bin/python"
    ))
    .args(["-c", include_str!("render_with_jinja2.py")])
    .stdin(Stdio::piped())
    .stdout(Stdio::piped())
    .spawn()
    .expect("`make script-deps` installs Python's tools in .venv");
    let sources = serde_json::to_string(sources).unwrap();
    let mut input = python.stdin.take().unwrap();
    write!(input, r#"{{"data": {DATA}, "sources": {sources}}}"#).unwrap();
    drop(input);
    serde_json::from_slice(&python.wait_with_output().unwrap().stdout).unwrap()
}
