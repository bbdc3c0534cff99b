use renderhook_render::Category;
use serde_json::json;

use crate::support::*;

fn pages(count: usize) -> String {
    (1..=count)
        .map(|number| format!("<p style='break-before: page'>Sheet {number}</p>"))
        .collect()
}

#[tokio::test]
async fn the_page_has_the_size_asked_for() {
    let rig = Rig::new();
    let a5_in_css = "<style>@page { size: A5 landscape }</style>x";
    let cases = [
        ("x", json!({}), [210.0, 297.0]),
        ("", json!({"landscape": true}), [297.0, 210.0]),
        ("x", json!({"format": "Letter"}), [216.0, 279.0]),
        ("x", json!({"format": "A0"}), [841.0, 1189.0]),
        ("x", json!({"format": "Ledger"}), [432.0, 279.0]),
        (
            "x",
            json!({"width": "8cm", "height": "960px"}),
            [80.0, 254.0],
        ),
        (a5_in_css, json!({}), [210.0, 148.0]),
        (a5_in_css, json!({"landscape": false}), [210.0, 297.0]),
        (
            "<style>@page { size: A5 }</style>x",
            json!({"landscape": true}),
            [297.0, 210.0],
        ),
        (
            "<style>@page { size: A5 }</style>x",
            json!({"format": "A3"}),
            [297.0, 420.0],
        ),
    ];
    for (html, options, size) in cases {
        assert_eq!(
            rig.pdf(html, &pdf(options.clone())).await.millimetres(),
            size,
            "{options}"
        );
    }
}

#[tokio::test]
async fn margins_scale_and_backgrounds_apply() {
    let rig = Rig::new();
    let html =
        "<body style='margin: 0'><div style='width: 100px; height: 100px; background: red'></div>";
    let plain = rig.pdf(html, &a4()).await.page(1);
    assert_eq!([plain.at(1, 1), plain.at(110, 50)], [RED, WHITE]);

    let moved = rig
        .pdf(
            html,
            &pdf(json!({"margins": {"top": "1in", "left": "48px"}, "scale": 2})),
        )
        .await
        .page(1);
    assert_eq!(
        [
            moved.at(44, 100),
            moved.at(52, 92),
            moved.at(52, 100),
            moved.at(240, 290)
        ],
        [WHITE, WHITE, RED, RED]
    );

    assert!(
        !rig.pdf(html, &pdf(json!({"print_background": false})))
            .await
            .page(1)
            .has(RED)
    );
}

#[tokio::test]
async fn headers_and_footers_repeat_and_never_show_the_made_up_address() {
    let rig = Rig::new();
    let footer = "<p style='font-size: 10px'>Seite <i class=pageNumber></i> für <i class=totalPages></i></p>";
    let mut options =
        json!({"display_header_footer": true, "margins": {"top": "2cm", "bottom": "2cm"}});
    let numbered = rig.pdf(&pages(2), &pdf(options.clone())).await.text();
    assert!(
        numbered.contains("2/2") || numbered.contains("2 / 2"),
        "{numbered}"
    );

    options["footer_template"] = footer.into();
    options["display_header_footer"] = false.into();
    assert!(
        !rig.pdf(&pages(2), &pdf(options.clone()))
            .await
            .text()
            .contains("Seite")
    );
    options
        .as_object_mut()
        .unwrap()
        .remove("display_header_footer");
    let text = rig.pdf(&pages(2), &pdf(options)).await.text();
    assert_eq!(
        text.split_whitespace().collect::<Vec<_>>().join(" "),
        "Sheet 1 Seite 1 für 2 Sheet 2 Seite 2 für 2"
    );
}

#[tokio::test]
async fn metadata_is_written_as_text() {
    let options =
        pdf(json!({"title": "Ré) /Author (x\\", "author": "山田", "subject": "(a) \\ b"}));
    let file = Rig::new()
        .pdf("<title>From the page</title>Hello", &options)
        .await;
    assert_eq!(
        ["Title", "Author", "Subject"].map(|key| file.info(key)),
        ["Ré) /Author (x\\", "山田", "(a) \\ b"]
    );
    assert_eq!(file.text(), "Hello");
    file.ask("qpdf", &["--check"]);
}

#[tokio::test]
async fn a_password_locks_the_file_with_aes_256() {
    let options = pdf(json!({"password": "sésame 1", "title": "Payslip of June"}));
    let bytes = Rig::new().render("Salary", &options).await.unwrap().bytes;
    let file = Pdf::new(&bytes);
    assert!(!String::from_utf8_lossy(&bytes).contains("Payslip"));
    file.ask("qpdf", &["--requires-password"]);
    let report = file.ask("qpdf", &["--password=sésame 1", "--check"]);
    assert!(
        report.contains("R = 6") && report.contains("stream encryption method: AESv3"),
        "{report}"
    );

    let open = Pdf::new(&run(
        "qpdf",
        &["--password=sésame 1", "--decrypt", file.path(), "-"],
    ));
    assert_eq!(
        [open.text(), open.info("Title")],
        ["Salary", "Payslip of June"]
    );
}

#[tokio::test]
async fn every_script_is_drawn_without_a_charset() {
    let rig = Rig::new();
    assert_eq!(
        rig.renderer.missing_scripts().await.unwrap(),
        [] as [&renderhook_render::Script; 0]
    );
    let file = rig
        .pdf(
            "\u{feff}<!doctype html><p>Crème brûlée<p>請求書 한국어<p>مرحبا<p>🧾",
            &a4(),
        )
        .await;
    let text = file.text();
    for word in ["Crème brûlée", "請求書", "한국어", "م", "🧾"] {
        assert!(text.contains(word), "{word} is not in {text}");
    }
    let [red, _, blue, _] = rig
        .picture("<body style='margin: 0; font-size: 150px'>🟥", &small_png())
        .await
        .at(90, 90);
    assert!(red > 200 && blue < 100, "emoji are drawn in colour");
}

#[tokio::test]
async fn printing_without_a_screen_layout_gives_the_same_page() {
    let rig = Rig::new();
    let logo = data_url("image/png", &swatch(BLUE));
    let html = format!(
        "<!doctype html><style>
        @keyframes appear {{ from {{ opacity: 0 }} }} h1 {{ animation: appear 9s both; background: red }}
        section {{ container-type: inline-size; content-visibility: auto }}
        @container (min-width: 300px) {{ p {{ background: lime; width: 50vw }} }}
        </style><h1>Title</h1><section><p>Text</p></section><img src='{logo}' loading=lazy><details open>More</details>
        <input value=typed><textarea>area</textarea><select><option>one</select><svg><text y=20>vector</text></svg>"
    );
    let quick = rig.pdf(&html, &a4()).await.page(1);
    assert!(quick.has(RED) && quick.has(GREEN) && quick.has(BLUE));
    assert!(
        quick
            == rig
                .pdf(&format!("{html}<!-- url( -->"), &a4())
                .await
                .page(1)
    );
}

#[tokio::test]
async fn too_many_pages_or_bytes_fail_and_the_next_job_works() {
    let rig = Rig::new();
    assert_eq!(rig.pdf(&pages(100), &a4()).await.info("Pages"), "100");
    for count in [101, 2000] {
        let failure = rig.failure(&pages(count), &a4()).await;
        assert_eq!(
            (failure.category, failure.code),
            (Category::ResourceLimit, "page_limit")
        );
    }
    assert_eq!(rig.pdf("next", &a4()).await.text(), "next");

    let rig = Rig::with(|config| config.limits.file_bytes = 3000);
    let noise = "<canvas width=1000 height=1000></canvas><script>
        const dots = new ImageData(1000, 1000);
        for (let at = 0; at < 4e6; at += 4e4) crypto.getRandomValues(dots.data.subarray(at, at + 4e4));
        document.querySelector('canvas').getContext('2d').putImageData(dots, 0, 0)</script>";
    for html in [noise, "Some text"] {
        let failure = rig.failure(html, &with_scripts(a4())).await;
        assert_eq!(
            (failure.category, failure.code),
            (Category::ResourceLimit, "file_size_limit")
        );
    }
    assert_eq!(rig.pdf("", &a4()).await.info("Pages"), "1");
}
