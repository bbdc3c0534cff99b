//! `renderhook render`.

use super::relay::{Fault, Relay};
use super::shell::*;
use crate::harness::*;

fn square(colour: &str) -> String {
    format!(
        "<svg xmlns='http://www.w3.org/2000/svg' width='100' height='100'><path d='M0 0h100v100H0' fill='{colour}'/></svg>"
    )
}

async fn pdf_text(shell: &Shell, file: &str) -> String {
    finish(shell.command("pdftotext").args([file, "-"]), b"")
        .await
        .ok()
}

#[tokio::test(flavor = "multi_thread")]
async fn the_images_and_stylesheets_beside_a_file_are_drawn() {
    let app = TestApp::start().await;
    let shell = Shell::of(&app);
    let page = "\u{feff}<!doctype html>\r\n<link rel=stylesheet href=css/site.css>\r\n<img src='my logo.svg'><div></div>";
    shell.write("site/card.html", page);
    shell.write("site/my logo.svg", square("#f00"));
    shell.write(
        "site/css/site.css",
        "@import 'more.css'; body { margin: 0; display: flex; background: #00f }",
    );
    shell.write(
        "site/css/more.css",
        "div { width: 100px; background: url(../img/é.svg) }",
    );
    shell.write("site/img/é.svg", square("#0f0"));
    shell
        .run("render site/card.html -o card.png --width 320 --height 200")
        .await
        .says(&["Saved card.png", "image_"]);

    let mut reader = png::Decoder::new(std::io::Cursor::new(shell.read("card.png")))
        .read_info()
        .unwrap();
    let mut pixels = vec![0; reader.output_buffer_size().unwrap()];
    let frame = reader.next_frame(&mut pixels).unwrap();
    assert_eq!((frame.width, frame.height), (320, 200));
    let colour = |x: usize| &pixels[50 * frame.line_size + x * frame.color_type.samples()..][..3];
    assert_eq!(
        [colour(50), colour(150), colour(250)],
        [[255, 0, 0], [0, 255, 0], [0, 0, 255]]
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn files_templates_and_standard_input_become_pdfs() {
    let app = TestApp::start().await;
    let shell = Shell::of(&app);
    shell.write("in/hello.html", "<p>Hello {{ name }}");
    shell.write("data.json", "\u{feff}{\"name\": \"Zoë\"}\r\n");
    shell.write(
        "options.json",
        r#"{"pdf": {"title": "Greeting", "format": "A3"}}"#,
    );

    let flags = "--data data.json --options options.json --paper letter --landscape --margin 1cm --reference r7";
    assert_eq!(
        shell.json(&format!("render in/hello.html {flags}")).await["reference"],
        "r7"
    );
    assert!(pdf_text(&shell, "hello.pdf").await.contains("Hello Zoë"));
    finish(shell.command("pdfinfo").arg("hello.pdf"), b"")
        .await
        .says(&["Greeting", "792 x 612"]);

    let template = app
        .post("/v1/templates", json!({"source": "<p>Dear {{ name }}"}))
        .await
        .expect(201);
    let line = format!(
        "render --template {} --template-version 1 --data data.json -o saved.pdf",
        text(&template["id"])
    );
    shell.run(&line).await.ok();
    assert!(pdf_text(&shell, "saved.pdf").await.contains("Dear Zoë"));

    shell
        .pipe(b"<p>Piped", "render - -o photo.JPG --quality 50")
        .await
        .ok();
    assert!(shell.read("photo.JPG").starts_with(b"\xff\xd8"));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_failure_says_why_and_leaves_an_earlier_file_alone() {
    let app = TestApp::start().await;
    let shell = Shell::of(&app);
    shell.write("page.html", "<p>{{ name }}<img src='logo.png'>");
    shell.write("page.pdf", "earlier");
    shell.write("empty.json", "{}");
    shell.write("wide.html", b"\xff\xfe<\0p\0>\0");

    shell
        .run("render page.html -o page.docx")
        .await
        .fails("must end in .pdf");
    shell
        .run("render page.html --width 800")
        .await
        .fails("are for images");
    shell
        .run("render page.html -o missing/page.pdf")
        .await
        .fails("cannot write missing/page.pdf");
    let elsewhere = Shell::of(&app);
    elsewhere.write("folder.pdf/file", "");
    elsewhere
        .pipe(b"<p>", "render - -o folder.pdf")
        .await
        .fails("cannot write folder.pdf: is a directory");
    shell.run("render wide.html").await.fails("not UTF-8");
    shell
        .run("render page.html --data empty.json")
        .await
        .fails("template_missing_data")
        .fails("at line 1");
    assert_eq!(app.get("/v1/pdf").await.json["items"], json!([]));

    shell
        .run("render page.html")
        .await
        .fails("logo.png is left out: there is no such file")
        .fails("\n  logo.png: ");
    assert_eq!(shell.read("page.pdf"), b"earlier");
    assert_eq!(
        shell.files("."),
        ["empty.json", "page.html", "page.pdf", "wide.html"]
    );
    shell
        .run("render page.html --ignore-missing-assets")
        .await
        .ok();
    assert!(shell.read("page.pdf").starts_with(b"%PDF-"));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_lost_response_costs_no_second_job_and_a_slow_job_is_awaited() {
    let app = TestApp::start().await;
    let relay = Relay::to(
        &app.url,
        &[("/v1/pdf", Fault::Cut), ("/v1/pdf/", Fault::Status(503))],
    )
    .await;
    let mut shell = Shell::of(&app);
    let script = "setTimeout(() => document.documentElement.dataset.thirdsRenderReady = document.body.innerText = true, 1000)";
    shell.write(
        "slow.html",
        "<html data-thirds-render-ready=false><body><script src=slow.js></script>",
    );
    shell.write("slow.js", script);
    shell.write("options.json", r#"{"wait": false}"#);

    shell
        .run("render slow.html")
        .await
        .fails("Pass --javascript to run it, or --no-javascript");
    shell
        .set("API", &relay.url)
        .run("render slow.html --javascript --options options.json")
        .await
        .ok();
    assert!(pdf_text(&shell, "slow.pdf").await.contains("true"));
    assert_eq!(
        app.get("/v1/pdf").await.json["items"]
            .as_array()
            .unwrap()
            .len(),
        1
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn flags_add_pages_attachments_standards_and_files_that_only_the_data_names() {
    let app = TestApp::start().await;
    let shell = Shell::of(&app);
    shell.pipe(b"Terms", "render - -o terms.pdf").await.ok();
    shell.write("in/page.html", "<img src='{{ logo }}'>Invoice");
    shell.write("in/img/logo.svg", square("#f00"));
    shell.write("data.json", r#"{"logo": "img/logo.svg"}"#);
    shell.write("hours.csv", "a,b");

    let line = "render in/page.html --data data.json --standard pdf/a-3b --attach hours.csv --append terms.pdf";
    shell.run(line).await.fails("Send it with --include");
    shell
        .run(&format!("{line} --include data.json"))
        .await
        .fails("outside the document's folder");
    shell
        .run(&format!("{line} --include in/img/logo.svg"))
        .await
        .ok();
    assert!(pdf_text(&shell, "page.pdf").await.contains("Terms"));
    finish(shell.command("pdfdetach").args(["-list", "page.pdf"]), b"")
        .await
        .says(&["hours.csv"]);
    finish(shell.command("pdfinfo").args(["-meta", "page.pdf"]), b"")
        .await
        .says(&["<pdfaid:part>3<"]);
}
