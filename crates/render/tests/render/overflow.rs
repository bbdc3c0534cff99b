//! Nothing is lost at the paper's edge.

use renderhook_render::Category;
use serde_json::json;

use crate::support::*;

fn row(cells: usize) -> String {
    let cells: String = (1..=cells)
        .map(|number| format!("<td nowrap>Column {number}."))
        .collect();
    format!("<table border=1><tr>{cells}</table>")
}

#[tokio::test]
async fn content_that_is_too_wide_is_scaled_to_fit() {
    let rig = Rig::new();
    let table = row(20);
    let last = "<b>Column 20.</b>";
    let cases = [
        (row(24), json!({"format": "A3"})),
        (table.clone(), json!({})),
        (
            format!(
                "<pre style='float: right'>Column 1. {}Column 20.</pre>",
                "- ".repeat(60)
            ),
            json!({}),
        ),
        (
            table.clone(),
            json!({"margins": {"left": "1cm", "right": "1cm"}, "scale": 0.9}),
        ),
        (table.clone(), json!({"footer_template": "<i>Footer</i>"})),
        (
            format!(
                "<style>@page {{ size: A4; margin: 1cm; @top-left {{ content: 'Top' }} }}</style>{table}"
            ),
            json!({}),
        ),
        (
            format!(
                "<body dir=rtl><div><table><tr>{}</table>",
                "<td nowrap dir=ltr>Column 1.".repeat(19) + "<td nowrap dir=ltr>Column 20."
            ),
            json!({}),
        ),
        (
            format!("<div style='display: flex; justify-content: center'>{table}</div>"),
            json!({}),
        ),
        (
            format!("<pre>Column 1. {}Column 20.</pre>", "- ".repeat(100)),
            json!({}),
        ),
        (
            format!(
                "Column 1. <div style='width: 100%; padding: 40px; text-align: right'>{last}</div>"
            ),
            json!({}),
        ),
        (
            format!("Column 1. <div style='width: 130vw; text-align: right'>{last}</div>"),
            json!({}),
        ),
        (
            format!(
                "Column 1. <div style='width: 100vw; margin-left: 20px; text-align: right'>{last}</div>"
            ),
            json!({}),
        ),
        (
            format!("<html style='width: 1700px'>Column 1. <div align=right>{last}</div>"),
            json!({}),
        ),
        (format!("{table}<script>0</script>"), json!({"scale": 1})),
    ];
    for (html, options) in cases {
        let options = if html.contains("<script>") {
            with_scripts(pdf(options))
        } else {
            pdf(options)
        };
        let words = rig.words(&format!("<!doctype html>{html}"), &options).await;
        assert!(
            words.contains("Column 1.") && words.contains("Column 20."),
            "{html:.150}: {words}"
        );
    }
}

#[tokio::test]
async fn content_that_would_be_unreadable_fails_unless_it_may_be_clipped() {
    let rig = Rig::new();
    let failure = rig.failure(&row(40), &a4()).await;
    assert_eq!(
        (failure.category, failure.code),
        (Category::InvalidInput, "content_too_wide")
    );
    let clipped = rig.words(&row(40), &pdf(json!({"overflow": "clip"}))).await;
    assert!(clipped.contains("Column 1.") && !clipped.contains("Column 40."));
}

#[tokio::test]
async fn what_loses_nothing_is_printed_as_it_is() {
    let rig = Rig::new();
    let wide = row(40);
    for html in [
        "<div style='position: absolute; left: 5000px'>Off the page</div>".to_owned(),
        "<div style='transform: translateX(3000px)'>Slid away</div>".into(),
        "<div style='margin: 0 -30px; padding: 0 30px; background: red'>Bleed</div>".into(),
        format!(
            "<div style='overflow: hidden'>{wide}</div><i style='position: absolute; left: 3000px'>.</i>"
        ),
        format!("<body style='overflow-x: hidden'>{wide}"),
        format!(
            "<div hidden>{wide}</div><img style='scale: 0.8' src='{}'>",
            data_url("image/png", &swatch(RED))
        ),
        format!(
            "<style>@page wide {{ size: A3 landscape }}</style><i style='position: absolute; left: 3000px'>.</i><div style='page: wide'>{}</div>",
            row(18)
        ),
        format!("<div style='overflow-x: hidden'>{wide}</div>"),
        "<div style='overflow: hidden auto; position: relative; height: 50px'>Fits<i style='position: absolute; top: 900px'>.</i></div>After".into(),
        "<div style='overflow: auto; position: relative'>Fits<i style='position: absolute; left: 3000px'>.</i></div>".into(),
        "<div style='overflow: hidden; height: 9px'><div style='overflow: auto; height: 30px'>a<p>b<p>c</div></div>After".into(),
        format!("<div style='overflow: auto; position: absolute; left: 3000px; width: 99px'>{wide}</div>"),
        "<h2 style='margin-left: -30px'>Hanging</h2>".into(),
        row(12),
    ] {
        let html = format!("<!doctype html><h1>Title</h1>{html}");
        let fitted = rig.pdf(&html, &a4()).await.page(1);
        assert!(
            fitted
                == rig
                    .pdf(&html, &pdf(json!({"overflow": "clip"})))
                    .await
                    .page(1),
            "{html:.150}"
        );
    }
}

#[tokio::test]
async fn what_a_box_would_scroll_to_is_printed() {
    let rig = Rig::new();
    let table = row(16);
    let lines: String = (1..=150).map(|line| format!("Line {line}.\n")).collect();
    let cases = [
        format!(
            "<style>.responsive {{ overflow-x: auto }}</style><div class=responsive>{table}</div>"
        ),
        format!(
            "<body style='overflow-x: hidden'><div style='overflow: hidden'><div style='overflow: scroll hidden'>{table}</div></div>"
        ),
        format!(
            "<div style='display: flex'><p style='flex: 0 0 100px'>Beside<div style='overflow: auto; flex: 1'>{table}</div></div>"
        ),
        format!(
            "<div dir=rtl style='overflow: auto'>{}</div>",
            table.replace("<td", "<td dir=ltr")
        ),
        format!(
            "<style>@page {{ margin: 2cm }} @media (max-width: 800px) {{ div {{ overflow: auto; max-height: 9em }} }}</style><div>{table}<pre>{lines}</pre></div><script></script>"
        ),
        format!("<pre style='overflow-y: auto; height: 100px'>{lines}</pre>"),
        format!(
            "<style>html, body {{ height: 100%; overflow-x: hidden }}</style><pre>{lines}</pre>"
        ),
        format!(
            "<div style='display: flex; flex-direction: column; height: 100vh; overflow: hidden'><h1>Top</h1><pre style='flex: 1; overflow: auto'>{lines}</pre></div>"
        ),
        format!("<textarea>{lines}</textarea>"),
    ];
    for html in cases {
        let options = match html.contains("<script>") {
            true => with_scripts(a4()),
            false => a4(),
        };
        let words = rig
            .words(&format!("<!doctype html>{html}<p>End"), &options)
            .await;
        let parts = [("Column", 16), ("Line", 150)];
        for (part, count) in parts.into_iter().filter(|(part, _)| html.contains(part)) {
            let missing = (1..=count).find(|number| !words.contains(&format!("{part} {number}.")));
            assert_eq!(missing, None, "{html:.150}: {words}");
        }
        assert!(words.ends_with("End"), "{html:.150}: {words}");
    }
    let unreadable = format!("<div style='overflow: auto'>{}</div>", row(40));
    assert_eq!(
        rig.failure(&unreadable, &a4()).await.code,
        "content_too_wide"
    );
}
