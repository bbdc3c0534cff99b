//! `renderhook sign` and `renderhook verify`.

use super::shell::*;
use crate::harness::*;

const BODY: &[u8] = br#"{"id":"evt_1","note":"a \"b c"}"#;

async fn signed() -> (Shell, String) {
    let mut shell = Shell::new();
    let header = shell
        .set("WEBHOOK_SECRET", SECRET)
        .pipe(BODY, "sign --timestamp 1800000000")
        .await
        .ok();
    (shell, header.trim().to_owned())
}

#[tokio::test]
async fn what_sign_makes_verifies_now_and_during_a_rotation() {
    let mut shell = Shell::new();
    shell.write("body.json", BODY);
    let header = shell
        .set("WEBHOOK_SECRET", "new,old\n")
        .run("sign body.json")
        .await
        .ok();
    assert_eq!(header.matches("v1=").count(), 2);
    let verdict = shell
        .set("WEBHOOK_SECRET", "old")
        .json(&format!("verify body.json --header {}", header.trim()))
        .await;
    assert_eq!(
        verdict,
        json!({"valid": true, "cause": null, "message": null})
    );
}

#[tokio::test]
async fn verify_names_the_clock_and_by_how_much() {
    let (shell, header) = signed().await;
    let at = async |now: u64, body| {
        shell
            .pipe(body, &format!("verify --header {header} --now {now}"))
            .await
    };
    at(1_800_000_300, BODY).await.says(&["valid"]);
    at(1_800_003_601, BODY)
        .await
        .fails("3601 s (1h 1s) behind")
        .fails("The signature itself matches");
    at(1_799_999_000, b"{}")
        .await
        .fails("1000 s (16m 40s) ahead of")
        .fails("Besides, no v1 signature matches");
}

#[tokio::test]
async fn verify_names_each_other_cause() {
    let (mut shell, header) = signed().await;
    let spaced = b"{\n  \"id\": \"evt_1\",\n  \"note\": \"a \\\"b c\"\n}";
    let upper_case = format!("{}{}", &header[..16], header[16..].to_uppercase());
    for (secret, header, body, cause, needle) in [
        (SECRET, "v1=abc", BODY, "header", "no t= part"),
        (
            SECRET,
            &format!("{header},{header}"),
            BODY,
            "header",
            "more than one t=",
        ),
        (SECRET, &upper_case, BODY, "header", "upper case"),
        ("", &header, BODY, "secret", "is empty"),
        (
            &format!("{SECRET}\n"),
            &header,
            BODY,
            "secret",
            "stray whitespace",
        ),
        (&format!("\"{SECRET}\""), &header, BODY, "secret", "quotes"),
        ("thirds_sk_v1_abc", &header, BODY, "secret", "an API key"),
        (
            SECRET,
            &header,
            &[BODY, b"\r\n"].concat(),
            "body",
            "added at its end",
        ),
        (
            SECRET,
            &header,
            &[b"\xef\xbb\xbf", BODY].concat(),
            "body",
            "byte-order mark",
        ),
        (SECRET, &header, spaced, "body", "formatted again"),
        ("another", &header, BODY, "no_match", "likely causes"),
    ] {
        let line = format!("verify --json --now 1800000000 --header {header}");
        let ended = shell
            .set("WEBHOOK_SECRET", secret)
            .pipe(body, &line)
            .await
            .fails(needle);
        assert_eq!(
            serde_json::from_str::<Value>(&ended.stdout).unwrap()["cause"],
            cause,
            "{needle}"
        );
        assert!(!ended.stderr.contains(SECRET));
    }
}

#[tokio::test]
async fn a_secret_can_come_from_a_file_as_an_editor_saved_it() {
    let (_, header) = signed().await;
    let mut shell = Shell::new();
    shell.write("secret", format!("\u{feff}{SECRET}\r\n"));
    shell
        .set("WEBHOOK_SECRET_FILE", "secret")
        .set("TIMESTAMP", "1800000000");
    assert_eq!(shell.pipe(BODY, "sign").await.ok().trim(), header);
    shell
        .set("WEBHOOK_SECRET", SECRET)
        .run("sign")
        .await
        .fails("both");
}
