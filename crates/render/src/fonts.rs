//! Writing systems, and the packages whose fonts draw them.

#[derive(Debug, PartialEq, Eq)]
pub struct Script {
    pub name: &'static str,
    pub(crate) sample: char,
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

pub(crate) static SCRIPTS: [Script; 11] = [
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

/// What to do about a character that no font has.
pub(crate) fn advice(character: char) -> String {
    let package = match u32::from(character) {
        0xE000..=0xF8FF | 0xF0000.. => {
            return "It is a private-use character, such as an icon, so the document must load the font that defines it."
                .into();
        }
        ..0x0530 | 0x1E00..=0x20FF => "fonts-liberation or fonts-noto-core",
        0x2600..=0x27BF | 0x1F000..=0x1FAFF => "fonts-noto-color-emoji",
        0x1100..=0x11FF | 0x2E80..=0x9FFF | 0xAC00..=0xD7FF | 0xF900..=0xFAFF | 0xFF00..=0xFFEF => {
            CJK[0]
        }
        0x20000..=0x2FFFF => "fonts-hanazono",
        0x30000..=0x3FFFF => "fonts-babelstone-han",
        _ => "fonts-noto-core or fonts-noto-extra",
    };
    format!("Install a font that has it, such as Debian's {package}, or load one with @font-face.")
}
