//! Which writing systems the machine's fonts cover, as the browser itself sees it.

use serde_json::json;

use crate::{failure::Stop, page::Page};

#[derive(Debug, PartialEq, Eq)]
pub struct Script {
    pub name: &'static str,
    sample: char,
    pub debian_package: &'static str,
    pub fedora_package: &'static str,
}

const fn script(
    name: &'static str,
    sample: char,
    [debian_package, fedora_package]: [&'static str; 2],
) -> Script {
    Script {
        name,
        sample,
        debian_package,
        fedora_package,
    }
}

const CJK: [&str; 2] = ["fonts-noto-cjk", "google-noto-sans-cjk-fonts"];

static SCRIPTS: [Script; 11] = [
    script(
        "accented Latin",
        'ő',
        ["fonts-liberation", "liberation-sans-fonts"],
    ),
    script("Greek", 'λ', ["fonts-liberation", "liberation-sans-fonts"]),
    script(
        "Cyrillic",
        'ж',
        ["fonts-liberation", "liberation-sans-fonts"],
    ),
    script(
        "Arabic",
        'ش',
        ["fonts-noto-core", "google-noto-sans-arabic-fonts"],
    ),
    script(
        "Hebrew",
        'ש',
        ["fonts-noto-core", "google-noto-sans-hebrew-fonts"],
    ),
    script(
        "Devanagari",
        'क',
        ["fonts-noto-core", "google-noto-sans-devanagari-fonts"],
    ),
    script(
        "Thai",
        'ก',
        ["fonts-noto-core", "google-noto-sans-thai-fonts"],
    ),
    script("Chinese", '汉', CJK),
    script("Japanese", 'あ', CJK),
    script("Korean", '한', CJK),
    script(
        "emoji",
        '🧾',
        ["fonts-noto-color-emoji", "google-noto-color-emoji-fonts"],
    ),
];

pub(crate) async fn missing_scripts(page: &mut Page<'_>) -> Result<Vec<&'static Script>, Stop> {
    let samples: Vec<_> = SCRIPTS.iter().map(|script| script.sample).collect();
    let drawable: Vec<bool> = page
        .run(include_str!("page/scripts/can-draw.js"), json!(samples))
        .await?;
    Ok(SCRIPTS
        .iter()
        .zip(drawable)
        .filter(|(_, drawable)| !drawable)
        .map(|(script, _)| script)
        .collect())
}
