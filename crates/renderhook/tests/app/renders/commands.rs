use tokio::process::Command;

use super::*;

fn renderhook(folder: &Path, subcommand: &str) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_renderhook"));
    command.arg(subcommand).current_dir(folder);
    command
}

/// Whether it succeeded, and all that it printed.
async fn finish(command: &mut Command) -> (bool, String) {
    let output = command.output().await.unwrap();
    (
        output.status.success(),
        String::from_utf8([output.stdout, output.stderr].concat()).unwrap(),
    )
}

fn verdict<'a>(report: &'a str, subject: &str) -> &'a str {
    let line = report
        .lines()
        .find(|line| line.split_whitespace().nth(1) == Some(subject));
    line.and_then(|line| line.split(' ').next())
        .unwrap_or_else(|| panic!("no {subject} in:\n{report}"))
}

#[tokio::test(flavor = "multi_thread")]
async fn the_demo_shows_a_verified_event_saves_an_invoice_and_leaves_nothing_else() {
    let folder = tempfile::tempdir().unwrap();
    let (succeeded, shown) =
        finish(renderhook(folder.path(), "demo").env("TMPDIR", folder.path())).await;
    assert!(succeeded, "{shown}");
    for needle in [
        "Thirds-Signature: t=",
        "render.succeeded",
        "The signature verifies",
        "Try next",
    ] {
        assert!(shown.contains(needle), "{shown}");
    }
    assert!(
        text_of_pdf(&folder.path().join("demo-invoice.pdf"))
            .to_lowercase()
            .contains("invoice")
    );
    assert_eq!(folder.path().read_dir().unwrap().count(), 1);
}

#[tokio::test(flavor = "multi_thread")]
async fn the_doctor_passes_beside_a_server_and_sees_a_clock_that_went_back() {
    let app = TestApp::start().await;
    let doctor = async || {
        finish(
            renderhook(app.site.folder.path(), "doctor")
                .args(app.site.flags(&["--no-browser-sandbox"])),
        )
        .await
    };
    let (succeeded, report) = doctor().await;
    assert!(succeeded, "{report}");
    assert_eq!(
        ["browser", "sandbox", "fonts", "store"].map(|subject| verdict(&report, subject)),
        ["ok", "warn", "ok", "ok"]
    );

    app.clock.advance(std::time::Duration::from_secs(3600));
    app.publish(json!({})).await;
    let (succeeded, report) = doctor().await;
    assert!(
        !succeeded && verdict(&report, "clock") == "FAIL" && report.contains("NTP"),
        "{report}"
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn the_doctor_says_how_to_fix_a_browser_and_a_store() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(
        folder.path().join("renderhook.db"),
        "These are not the bytes of a database.",
    )
    .unwrap();
    let (succeeded, report) =
        finish(renderhook(folder.path(), "doctor").args(["--browser=./none", "--data=."])).await;
    assert!(
        !succeeded && report.contains("Fix: Install Chromium"),
        "{report}"
    );
    assert_eq!(
        [verdict(&report, "browser"), verdict(&report, "store")],
        ["FAIL"; 2]
    );
}

/// Only Linux takes its fonts from fontconfig.
#[cfg(target_os = "linux")]
#[tokio::test(flavor = "multi_thread")]
async fn the_doctor_names_the_fonts_that_are_missing_and_makes_no_store() {
    let folder = tempfile::tempdir().unwrap();
    let (_, latin_font) =
        finish(Command::new("fc-match").args(["--format=%{file}", "Liberation Sans"])).await;
    std::fs::copy(latin_font, folder.path().join("latin.ttf")).unwrap();
    let settings = folder.path().join("fonts.conf");
    std::fs::write(
        &settings,
        format!(
            "<fontconfig><dir>{}</dir></fontconfig>",
            folder.path().display()
        ),
    )
    .unwrap();

    let mut doctor = renderhook(folder.path(), "doctor");
    let (succeeded, report) = finish(
        doctor
            .arg("--no-browser-sandbox")
            .env("FONTCONFIG_FILE", settings),
    )
    .await;
    assert!(succeeded && verdict(&report, "fonts") == "warn", "{report}");
    assert!(
        report.contains("Chinese, Japanese, Korean, emoji") && report.contains("fonts-noto-cjk"),
        "{report}"
    );
    assert!(
        !report.contains("accented Latin") && !folder.path().join("renderhook-data").exists(),
        "{report}"
    );
}
