use super::*;
use crate::designs::files::logo;

fn page(body: &str) -> String {
    format!("<!doctype html><html lang=en_GB><title>A & <B></title>{body}")
}

fn attachments() -> Value {
    json!([
        {"name": "Übersicht.csv", "media_type": "text/csv; charset=utf-8", "content": base64("a,b\n")},
        {"name": "empty", "media_type": "application/octet-stream", "content": ""},
    ])
}

fn varied_pages() -> Vec<Value> {
    let image = format!("data:image/png;base64,{}", base64(logo([200, 0, 0])));
    let effects = format!(
        "<h1>Effects</h1><p style='opacity: .5; box-shadow: 0 0 5px red; background: linear-gradient(red, transparent)'>Half</p>
        <p style='mix-blend-mode: multiply; text-shadow: 1px 1px 2px red; text-decoration: underline'>sha&shy;dow&#xfeff;ed</p>
        <div style='height: 20px; background: url({image})'></div><div style='height: 9px; background: conic-gradient(red, blue)'></div>
        <figure><img src='{image}' alt=Logo><figcaption>Caption</figcaption></figure><img src='{image}' alt=''>
        <svg width=20 height=20 aria-label=Triangle><path d='M0 0h20v20z'/></svg><svg width=50 height=20><text y=15>Drawn</text></svg>"
    );
    let scripts = "<p lang=ja>日本語のテキスト<ruby>漢<rt>kan</rt></ruby><p lang=zh>中文<p lang=ko>한국어<p dir=rtl>مرحبا<p>नमस्ते क्षि 😀 office";
    let structure = "<h1>One</h1><h2 id=two>Two</h2><p><strong>a</strong><em>b</em><code>c</code><sub>d</sub><aside role=note>e</aside>
        <a href='https://example.com/ü'>out</a> <a href='#two'>in</a> <a href=nowhere.html>relative</a>
        <a role=button href='mailto:a@example.com'>button</a> <span aria-hidden=true><a href='https://example.com'>hidden</a></span>
        <ul><li>a<ol><li>b</ol><div>c<li>d</div><p>stray</ul><li>orphan</li><dl><dt>a<dd>b</dl><blockquote>q</blockquote><hr>
        <label>Name <input value=v></label><input type=checkbox><button>Go</button><iframe srcdoc='<p>framed'></iframe>";
    let tables = format!(
        "<style>@page {{ @bottom-right {{ content: counter(page) }} }}</style>
        <table border=1><caption>Spans</caption><tr><th><th colspan=2>a<tr><th rowspan=9>r<td>1<td> <tr><td>2</table>
        <table><thead><tr><th>a<th>b</thead>{}<tfoot><tr><td>f</table><table><tr><td>1<td>2<tr><td>3</table>",
        "<tr><td><td>1".repeat(90)
    );
    let margins = json!({
        "header_template": format!("<img src='{image}' height=10><a href='https://example.com'>Head</a>"),
        "footer_template": "<span class=pageNumber></span>",
        "author": "Zoë <z@example.com>",
        "subject": "Tab\tand \u{1} control",
        "outline": true,
    });
    vec![
        json!({"html": page(&effects), "pdf": {}}),
        json!({"html": page(scripts), "pdf": {}}),
        json!({"html": page(structure), "pdf": {}}),
        json!({"html": page(&tables), "pdf": margins}),
    ]
}

#[tokio::test(flavor = "multi_thread")]
async fn designs_and_varied_pages_meet_the_standards_that_they_claim() {
    let app = TestApp::start().await;
    let mut requests = varied_pages();
    let gallery = app.get("/v1/gallery").await.expect(200);
    for design in gallery["data"].as_array().unwrap() {
        let sample = save_design(&app, &text(&design["slug"])).await;
        requests.push(json!({"template_id": design["slug"], "data": sample, "pdf": {}}));
    }
    let mut files: Vec<(Pdf, &[&str])> = Vec::new();
    for mut request in requests {
        request["pdf"]["standards"] = json!(["pdf/a-3b", "pdf/ua-1"]);
        files.push((
            Pdf::render(&app, request.clone()).await,
            &["PDF/A-3b", "PDF/UA-1"],
        ));
        request["pdf"]["standards"] = json!(["pdf/a-2b"]);
        request["pdf"]["factur_x"] = Value::Null;
        files.push((Pdf::render(&app, request).await, &["PDF/A-2b"]));
    }
    // Its sides are whole numbers of points.
    let letter = json!({"html": page("a"), "pdf": {"format": "Letter", "standards": ["pdf/a-3b"], "attachments": attachments()}});
    files.push((Pdf::render(&app, letter).await, PDF_A_3B));
    let accessible = json!({"html": page("a"), "pdf": {"standards": ["pdf/ua-1"], "attachments": attachments()}});
    files.push((Pdf::render(&app, accessible).await, &["PDF/UA-1"]));
    assert_conform(files.iter().map(|(file, claims)| (file, *claims)));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_document_that_cannot_conform_fails_and_says_what_to_change() {
    let app = TestApp::start().await;
    let image = format!("data:image/png;base64,{}", base64(logo([0; 3])));
    let cases = [
        (
            page(&format!("<img src='{image}'>")),
            "pdf/ua-1",
            "alt text",
        ),
        (
            page("<svg id=chart><path d='M0 0h9v9z'/></svg>"),
            "pdf/ua-1",
            "<svg id=\"chart\"> an aria-label",
        ),
        (
            page("<p style='filter: blur(1px)'>a"),
            "pdf/ua-1",
            "CSS filter",
        ),
        (
            page("<h1>a</h1><h3>b</h3>"),
            "pdf/ua-1",
            "an <h3> follows an <h1>",
        ),
        (
            page("<table><tr><th>a<th rowspan=2>b<tr><td colspan=2>c</table>"),
            "pdf/ua-1",
            "overlap",
        ),
        (page("<p lang='no tag'>a"), "pdf/ua-1", "language tag"),
        (
            page("<p style='mask-image: linear-gradient(red, transparent)'>a"),
            "pdf/ua-1",
            "mask",
        ),
        (page(""), "pdf/ua-1", "some content"),
        ("<title>T</title>a".into(), "pdf/ua-1", "<html lang"),
        ("<html lang=en>a".into(), "pdf/ua-1", "<title>"),
        (page("a\u{10fffd}"), "pdf/a-2b", "no font can draw"),
        (
            page(&format!("<a href=#{0} id={0}>a</a>", "x".repeat(200))),
            "pdf/a-3b",
            "over 127 bytes",
        ),
    ];
    for (html, standard, advice) in cases {
        let request = json!({"html": html, "pdf": {"standards": [standard]}, "assets": {"on_error": "ignore"}});
        let response = request_pdf(&app, request).await;
        let error = &response.json["error"];
        assert_eq!(error["code"], "standard_not_met", "{html}");
        assert!(text(&error["message"]).contains(advice), "{html}: {error}");
    }
    let locked = json!({"html": "a", "pdf": {"standards": ["pdf/a-2b"], "password": "secret"}});
    app.post("/v1/pdf", locked)
        .await
        .expect_error(400, "invalid_request");
}

#[tokio::test(flavor = "multi_thread")]
async fn tags_bookmarks_and_attachments_are_there_when_asked_for() {
    let app = TestApp::start().await;
    let html = "<h1>Größe</h1><h2>Part</h2><table><tr><th><th>b<tr><td><td>2</table>";
    let options = json!({"outline": true, "attachments": attachments()});
    let full = Pdf::render(&app, json!({"html": html, "pdf": options})).await;
    let outlines = &full.json()["outlines"];
    assert_eq!(
        [&outlines[0]["title"], &outlines[0]["kids"][0]["title"]],
        ["Größe", "Part"]
    );
    assert_eq!(
        run("qpdf", &["--show-attachment=Übersicht.csv", full.path()]),
        "a,b\n"
    );

    let tagged = Pdf::render(&app, json!({"html": html, "pdf": {"tagged": true}})).await;
    let tree = run("pdfinfo", &["-struct", tagged.path()]);
    assert_eq!(
        [tree.matches(" TH").count(), tree.matches(" TD").count()],
        [2, 2],
        "{tree}"
    );
    assert_eq!(tagged.json()["outlines"], json!([]));
    let plain = Pdf::render(&app, json!({"html": html})).await;
    assert_eq!(run("pdfinfo", &["-struct", plain.path()]), "");
    assert_eq!(plain.words(), tagged.words());
}
