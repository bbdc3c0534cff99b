use super::*;

/// One page that inherits its size and font from the page tree. qpdf writes the cross-reference table.
fn foreign_pdf(content: &str, page_extras: &str, flags: &[&str]) -> Vec<u8> {
    let source = Pdf::new(
        format!(
            "%PDF-1.4\n1 0 obj\n<< /Type /Catalog /Pages 2 0 R >>\nendobj\n\
             2 0 obj\n<< /Type /Pages /Count 1 /Kids [3 0 R] /MediaBox [0 0 300 200]\n\
             /Resources << /Font << /F << /Type /Font /Subtype /Type1 /BaseFont /Helvetica >> >> >> >>\nendobj\n\
             3 0 obj\n<< /Type /Page /Parent 2 0 R /Contents 4 0 R {page_extras} >>\nendobj\n\
             4 0 obj\n<< /Length {} >>\nstream\n{content}\nendstream\nendobj\ntrailer\n<< /Root 1 0 R /Size 5 >>\n",
            content.len()
        )
        .as_bytes(),
    );
    let written = Pdf::new(b"");
    run(
        "qpdf",
        &[
            &["--warning-exit-0"],
            flags,
            &[source.path(), written.path()],
        ]
        .concat(),
    );
    written.bytes()
}

const TERMS: &str = "BT /F 12 Tf 20 100 Td (Terms) Tj ET";

fn with_appended(bytes: &[u8], mut options: Value) -> Value {
    options["append"] = json!([{"content": base64(bytes)}]);
    json!({"html": "Invoice", "pdf": options})
}

#[tokio::test(flavor = "multi_thread")]
async fn pages_are_added_in_order_with_their_sizes_and_links_and_without_scripts() {
    let app = TestApp::start().await;
    let script = "/AA << /O << /S /JavaScript /JS (app.alert) >> >> \
                  /Annots [<< /Subtype /Link /Rect [0 0 9 9] /A << /S /JavaScript /JS (app.alert) >> >>]";
    let packed = foreign_pdf(TERMS, script, &["--object-streams=generate"]);
    let restricted = foreign_pdf(TERMS, "", &["--encrypt", "", "owner", "256", "--"]);
    let html = "<a href=#end>Jump</a><p id=end style='break-before: page'>End";
    let linked = Pdf::render(&app, json!({"html": html, "pdf": {"tagged": true}})).await;
    let upload = app
        .request(Method::POST, "/v1/image-assets")
        .header("content-type", "application/pdf");
    let upload = send(upload.body(linked.bytes())).await.expect(201);

    let append = json!([{"content": base64(packed)}, {"asset_id": upload["id"]}, {"content": base64(restricted)}]);
    let request = json!({"html": "Invoice", "pdf": {"append": append, "tagged": true}});
    let merged = Pdf::render(&app, request.clone()).await;
    assert_eq!(merged.words(), "Invoice Terms Jump End Terms");
    assert!(run("pdfinfo", &["-f", "2", "-l", "2", merged.path()]).contains("300 x 200"));
    let read = merged.json();
    let jump = format!("\"/Dest\":[{}", read["pages"][3]["object"]);
    assert!(read.to_string().contains(&jump) && !read.to_string().contains("JavaScript"));

    let stranger = app.new_account().await;
    stranger
        .post("/v1/pdf", request)
        .await
        .expect_error(404, "image_asset_not_found");
}

#[tokio::test(flavor = "multi_thread")]
async fn pdf_a_takes_only_pages_that_keep_it_whole() {
    let app = TestApp::start().await;
    let archival = json!({"standards": ["pdf/a-3b"]});
    let html = "<a href='https://example.com' style='opacity: .5'>Terms</a>";
    let mut merged = Vec::new();
    for options in [
        json!({}),
        json!({"standards": ["pdf/a-2b"], "tagged": true}),
    ] {
        let terms = Pdf::render(&app, json!({"html": html, "pdf": options})).await;
        merged.push(Pdf::render(&app, with_appended(&terms.bytes(), archival.clone())).await);
    }
    assert_conform(merged.iter().map(|file| (file, PDF_A_3B)));

    let no_fonts = "/Resources << >>";
    for (file, cause) in [
        (foreign_pdf(TERMS, "", &[]), "a font that is not embedded"),
        (foreign_pdf("0 1 0 0 k 0 0 9 9 re f", no_fonts, &[]), "CMYK"),
        (
            foreign_pdf("0 0 9 9 re f", no_fonts, &[]),
            "is not a PDF/A file",
        ),
    ] {
        let error = request_pdf(&app, with_appended(&file, archival.clone()))
            .await
            .json["error"]
            .take();
        assert_eq!(error["code"], "standard_not_met");
        assert!(text(&error["message"]).contains(cause), "{error}");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_file_that_cannot_be_appended_fails_its_own_job() {
    let app = TestApp::with(&["--max-pages=2"]).await;
    let whole = foreign_pdf(TERMS, "", &["--qdf"]);
    let edited = |from: &str, to: &str| {
        let source = String::from_utf8_lossy(&whole);
        assert!(source.contains(from), "{source}");
        // This corrects the offsets, so that the edit is the file's only fault.
        let edited = Pdf::new(source.replace(from, to).as_bytes());
        Command::new("fix-qdf")
            .arg(edited.path())
            .output()
            .unwrap()
            .stdout
    };
    let two_pages = Pdf::render(&app, json!({"html": "a<p style='break-before: page'>b"})).await;
    let nested = format!(
        "/Deep {}{} /Type /Page\n",
        "[".repeat(100_000),
        "]".repeat(100_000)
    );
    // Each pair of bytes becomes 128, five times over.
    let mut bomb = edited(
        "/Length 5 0 R",
        &format!("/Filter [{}] /Length 5 0 R", "/RunLengthDecode ".repeat(5)),
    );
    let start = bomb
        .windows(TERMS.len())
        .position(|part| part == TERMS.as_bytes())
        .unwrap();
    bomb[start..][..TERMS.len()].fill(129);
    // The mark for the end of the data.
    bomb[start + TERMS.len() - 1] = 128;
    let cases = [
        (
            b"%PDF-1.7\nand nothing more".to_vec(),
            "append_invalid",
            "damaged",
        ),
        (
            whole[..whole.len() / 3].to_vec(),
            "append_invalid",
            "damaged",
        ),
        (
            edited("    3 0 R\n", "    2 0 R\n"),
            "append_invalid",
            "damaged",
        ),
        (
            edited("/Contents 4 0 R", "/Contents 9 0 R"),
            "append_invalid",
            "damaged",
        ),
        (
            edited("/Type /Page\n", &nested),
            "append_invalid",
            "damaged",
        ),
        (bomb, "append_invalid", "expands"),
        (
            edited("/Length 5 0 R", "/Filter /FlateDecode /Length 5 0 R"),
            "append_invalid",
            "damaged",
        ),
        (
            foreign_pdf(TERMS, "", &["--encrypt", "user", "owner", "256", "--"]),
            "append_invalid",
            "password",
        ),
        (two_pages.bytes(), "page_limit", "--max-pages"),
    ];
    for (index, (file, code, cause)) in cases.into_iter().enumerate() {
        let error = request_pdf(&app, with_appended(&file, json!({})))
            .await
            .json["error"]
            .take();
        assert_eq!(error["code"], code, "case {index}: {error}");
        assert!(
            text(&error["message"]).contains(cause),
            "case {index}: {error}"
        );
    }
    let not_a_pdf = app
        .post("/v1/pdf", with_appended(b"<html>", json!({})))
        .await;
    not_a_pdf.expect_error(400, "invalid_request");
    assert_eq!(
        Pdf::render(
            &app,
            with_appended(&edited("/Helvetica", "/Times-Roman"), json!({}))
        )
        .await
        .words(),
        "Invoice Terms"
    );
}
