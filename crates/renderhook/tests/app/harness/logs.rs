//! Every server in the suite logs at its lowest level, and each line is searched for what no log may hold.

use std::{
    io::{self, Write},
    sync::Once,
};

use tracing_subscriber::{filter::LevelFilter, prelude::*};

use super::{OPERATOR_KEY, PUBLISH_KEY};

/// Signatures, links, bodies, documents and destinations' paths. Our keys and tokens are found by their 64 hex digits.
const SIGNS: [&str; 10] = [
    OPERATOR_KEY,
    PUBLISH_KEY,
    "v1=",
    "v1,",
    "/v1/downloads/",
    "sign-in#",
    "portal#",
    "\"data\"",
    "</",
    "/hook",
];

fn holds_a_secret(line: &str) -> bool {
    let line = line.replace("/v1/downloads/{token}", "");
    SIGNS.iter().any(|sign| line.contains(sign))
        || line
            .split(|c: char| !c.is_ascii_hexdigit())
            .any(|run| run.len() >= 64)
}

/// Ends the whole run, since a panic in the task that logged would fail no test.
pub(super) fn check_log_line(line: &str) {
    if holds_a_secret(line) {
        writeln!(io::stderr(), "a server logged a secret: {line}").ok();
        std::process::exit(1);
    }
}

/// For the servers that run in this process.
pub(super) fn check_own_logs() {
    static ONCE: Once = Once::new();
    ONCE.call_once(|| {
        let lines = tracing_subscriber::fmt::layer()
            .with_ansi(false)
            .with_writer(|| Checked);
        tracing_subscriber::registry()
            .with(renderhook::log_filter(LevelFilter::TRACE))
            .with(lines)
            .init();
    });
}

struct Checked;

impl Write for Checked {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        check_log_line(&String::from_utf8_lossy(line));
        Ok(line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

#[test]
fn the_search_knows_each_kind_of_secret() {
    let key = renderhook_service::random_secret("thirds_whsec_");
    for line in [
        &key,
        "t=1,v1=ab",
        "GET /v1/downloads/AbC",
        r#"{"data":{}}"#,
        "<p>Hello</p>",
    ] {
        assert!(holds_a_secret(line), "{line}");
    }
    assert!(!holds_a_secret(
        r#"route="/v1/downloads/{token}" event=evt_0123456789abcdef0123456789abcdef"#
    ));
}
