//! `renderhook batch`, and `renderhook batches`.

use super::*;
use crate::{receiving::shell::Shell, renders::text_of_pdf};

const RUN: &str = "batch --template invoice rows.csv -o out/";

async fn shell_of(app: &TestApp) -> (Shell, TestAccount) {
    let account = metered(&app.operator, 100).await;
    let mut shell = Shell::of(app);
    shell.set("API_KEY", &account.api_key);
    save_template(&account).await;
    (shell, account)
}

#[tokio::test(flavor = "multi_thread")]
async fn a_second_run_renders_only_what_failed_or_changed() {
    let app = TestApp::start().await;
    let (shell, account) = shell_of(&app).await;
    let file = |css: &str, total: &str| {
        format!(
            "\u{feff}Month end\r\nNumber;Client.Name;Total;CSS\r\n00123;Ana;1,5;\r\n;;;\r\n00124;Bo;2;{css}\r\n00125;Cy;{total};\r\n"
        )
    };
    shell.write("rows.csv", file("", "many"));
    shell
        .run(RUN)
        .await
        .fails("line 6, column 3 (Total): \"many\" is not a number");
    shell.write("rows.csv", file("", "-1"));
    shell.run(RUN).await.fails("line 6, column 3 (Total): ");
    shell.write("rows.csv", "number,client.name,total\n1,Ana,1.234");
    shell.run(RUN).await.fails("--decimal");
    assert_eq!(credits_used(&account).await, 0);

    shell.write("rows.csv", file(BROKEN_CSS, "3"));
    let stderr = shell.run(RUN).await.fails("line 5: the job failed").stderr;
    assert!(stderr.contains(BROKEN_CSS), "{stderr}");
    assert_eq!(
        shell.files("out"),
        [".renderhook-batch.json", "00123.pdf", "00125.pdf"]
    );
    assert_eq!(
        text_of_pdf(&shell.path("out/00123.pdf")),
        "Invoice 00123 for Ana: 1.5"
    );

    shell.write("rows.csv", file("", "4"));
    shell
        .run(RUN)
        .await
        .says(&["3 files in out/ (1 there already)"]);
    assert_eq!(
        text_of_pdf(&shell.path("out/00125.pdf")),
        "Invoice 00125 for Cy: 4"
    );
    shell.write("out/00123.pdf", "damaged");
    std::fs::remove_file(shell.path("out/00124.pdf")).unwrap();
    shell.run(RUN).await.fails("have changed since: 00123.pdf");
    let again = shell.json(&format!("{RUN} --overwrite")).await;
    assert_eq!(
        column(&again["files"], "was_there"),
        json!([false, false, true])
    );
    assert_eq!(again["batches"], json!([]));
    assert_eq!(credits_used(&account).await, 4);

    let listed = shell.json("batches list").await;
    assert_eq!(
        column(&listed["data"], "state"),
        json!(["complete", "partial"])
    );
    let first = text(&listed["data"][1]["id"]);
    shell
        .run(&format!("batches rows {first} --failed"))
        .await
        .says(&["00124.pdf", "failed"]);
    shell
        .run(&format!("batches cancel {first}"))
        .await
        .says(&["partial"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_run_that_is_killed_resumes_its_batch() {
    let app = TestApp::with(&[ALLOW_ASSETS]).await;
    let (shell, account) = shell_of(&app).await;
    let gate = Gate::shut().await;
    let row = row_with_css(7, &format!("{}/style", gate.url));
    shell.write("rows.csv", format!("{row}\n{row}\n\n{row}\n"));
    let mut first = shell.start(RUN);
    first.remark("Rendering 3 rows").await;
    shell.run(RUN).await.fails("another `renderhook batch`");
    first.kill().await;
    gate.open();
    shell.run(RUN).await.says(&["3 files"]);
    assert_eq!(shell.files("out")[1..], ["001.pdf", "002.pdf", "003.pdf"]);
    assert_eq!(credits_used(&account).await, 3);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_run_replaces_only_its_own_files() {
    let app = TestApp::start().await;
    let (shell, account) = shell_of(&app).await;
    let write = |name, rows: &str| shell.write(name, format!("client.name,number,total\n{rows}"));
    let february = "batch --template invoice feb.csv -o out/";
    write("rows.csv", "Acme,JAN-1,1\nBo,JAN-2,1");
    shell.run(RUN).await.ok();
    write("feb.csv", "Cy,FEB-1,1\nAcme,FEB-2,1");
    let stderr = shell.run(february).await.fails(": Acme.pdf\n").stderr;
    assert!(stderr.contains("--overwrite"), "{stderr}");
    shell.write("out/feb-2.pdf", "mine");
    let named = format!("{february} --filename {{{{number|lower}}}}");
    shell.run(&named).await.fails(": feb-2.pdf\n");
    assert_eq!(credits_used(&account).await, 2);

    write("rows.csv", "Acme,JAN-1,2");
    assert_eq!(shell.json(RUN).await["left_over"], json!(["Bo.pdf"]));
    let acme = || text_of_pdf(&shell.path("out/Acme.pdf"));
    assert_eq!(acme(), "Invoice JAN-1 for Acme: 2");
    shell.run(&format!("{february} --overwrite")).await.ok();
    shell.run(RUN).await.fails(": Acme.pdf\n");
    assert_eq!(acme(), "Invoice FEB-2 for Acme: 1");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_change_to_the_brand_kit_a_layout_or_the_options_changes_every_row() {
    let app = TestApp::start().await;
    let (shell, account) = shell_of(&app).await;
    let create = async |path, body| account.post(path, body).await.expect(201);
    let page = "{% include 'outer' %} {{ brand.name }} {{ n }}";
    for (slug, source) in [
        ("inner", "One"),
        ("outer", "{% include 'inner' %}"),
        ("page", page),
    ] {
        create("/v1/templates", json!({"slug": slug, "source": source})).await;
    }
    let kit = text(&create("/v1/brand-kits", json!({"name": "Old"})).await["id"]);
    shell.write("rows.csv", "n\na");
    let run = async |expected: &str, was_there: bool| {
        let line = format!("batch --template page rows.csv -o out/ --brand-kit {kit}");
        assert_eq!(shell.json(&line).await["files"][0]["was_there"], was_there);
        assert_eq!(text_of_pdf(&shell.path("out/a.pdf")), expected);
    };
    run("One Old a", false).await;
    run("One Old a", true).await;
    account
        .patch(&format!("/v1/brand-kits/{kit}"), json!({"name": "New"}))
        .await
        .expect(200);
    run("One New a", false).await;
    create("/v1/templates/inner/versions", json!({"source": "Two"})).await;
    run("Two New a", false).await;
    let version = json!({"source": page, "options": {"pdf": {"landscape": true}}});
    create("/v1/templates/page/versions", version).await;
    run("Two New a", false).await;
}
