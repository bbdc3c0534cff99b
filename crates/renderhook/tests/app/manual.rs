//! The manual that the server serves.

use std::collections::HashMap;

use crate::harness::*;

#[tokio::test(flavor = "multi_thread")]
async fn every_page_is_served_without_a_key_and_its_links_lead_somewhere() {
    let app = TestApp::start().await;
    let visitor = app.anonymous();
    let read = async |path: &str| {
        let response = visitor.get(path).await;
        assert!(response.status < 400, "{path}");
        String::from_utf8_lossy(&response.bytes).into_owned()
    };
    let index = read("/llms.txt").await;
    assert!(index.starts_with("# Renderhook\n\n> "), "{index}");
    let mut pages = HashMap::new();
    for file in std::fs::read_dir("../../docs").unwrap() {
        let name = file.unwrap().file_name().into_string().unwrap();
        let Some(slug) = name.strip_suffix(".md") else {
            continue;
        };
        assert!(
            index.contains(&format!("({}/docs/{name})", app.url)),
            "{name}"
        );
        assert!(read(&format!("/docs/{name}")).await.starts_with("# "));
        pages.insert(
            format!("/docs/{slug}"),
            read(&format!("/docs/{slug}")).await,
        );
    }
    pages.insert("/docs".into(), read("/docs").await);
    for (path, page) in &pages {
        let (_, text) = page.split_once("<main>").unwrap();
        let (text, _) = text.split_once("</main>").unwrap();
        let links = text
            .split(" href=\"")
            .skip(1)
            .filter_map(|rest| rest.split('"').next());
        for link in links.filter(|link| link.starts_with(['/', '#'])) {
            let (target, anchor) = link.split_once('#').unwrap_or((link, ""));
            let target = read(if target.is_empty() { path } else { target }).await;
            assert!(
                anchor.is_empty() || target.contains(&format!(" id=\"{anchor}\"")),
                "{path} links to {link}"
            );
        }
    }
    visitor
        .get("/docs/nothing")
        .await
        .expect_error(404, "not_found");
}
