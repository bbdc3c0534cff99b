#!/usr/bin/env bash
# Installs those of the named tools that this machine lacks, with apt, dnf or brew, after printing the command.
# Where it cannot, it prints the command to run.
set -euo pipefail
cd "$(dirname "$0")/.."

has() { command -v "$1" >/dev/null; }
# Ubuntu's chromium is a snap, whose confinement keeps it from the server's temporary folder. Google Chrome is used there.
is_ubuntu() { grep -qsE '^ID(_LIKE)?=.*ubuntu' /etc/os-release; }
chrome_deb=google-chrome-stable_current_amd64.deb
has_font() { [ "$(uname)" = Darwin ] || [ -n "$(fc-list "$1" 2>/dev/null)" ]; }

is_installed() {
    case $1 in
    browser)
        has chromium-headless-shell || has chrome-headless-shell || is_installed full-browser
        ;;
    full-browser)
        has google-chrome || has microsoft-edge || [ -d "/Applications/Google Chrome.app" ] ||
            { ! is_ubuntu && { has chromium || has chromium-browser; }; }
        ;;
    fonts) has_font "Liberation Sans" ;;
    world-fonts) has_font :lang=ja && has_font :lang=ar && has_font :color=true ;;
    postgres) scripts/postgres.sh bin >/dev/null 2>&1 ;;
    pgbouncer) has pgbouncer || [ -x /usr/sbin/pgbouncer ] ;;
    pdf-tools) has qpdf && has pdftotext ;;
    curl) has curl && has shasum ;;
    deb-tools) has dpkg-shlibdeps ;;
    python) python3 -c 'import ensurepip, venv' 2>/dev/null ;;
    npm) has npm ;;
    openssl) has openssl ;;
    shellcheck) has shellcheck ;;
    *) echo "unknown tool: $1" >&2 && exit 2 ;;
    esac
}

packages_of() {
    if is_ubuntu && [[ $1 = *browser ]]; then echo "./.tools/$chrome_deb" && return; fi
    case $manager:$1 in
    # The headless shell is the faster one, where the distribution has it.
    apt-get:browser) if apt-cache show chromium-headless-shell >/dev/null 2>&1; then echo chromium-headless-shell; else echo chromium; fi ;;
    brew:*browser) echo google-chrome ;;
    *:*browser) echo chromium ;;
    apt-get:fonts) echo fontconfig fonts-liberation ;;
    dnf:fonts) echo fontconfig liberation-fonts ;;
    brew:fonts) echo fontconfig font-liberation ;;
    apt-get:world-fonts) echo fonts-noto-core fonts-noto-cjk fonts-noto-color-emoji ;;
    dnf:world-fonts) echo google-noto-sans-arabic-fonts google-noto-sans-cjk-fonts google-noto-color-emoji-fonts ;;
    brew:world-fonts) echo font-noto-sans-arabic font-noto-sans-cjk font-noto-color-emoji ;;
    apt-get:postgres) echo postgresql ;;
    dnf:postgres) echo postgresql-server ;;
    brew:postgres) echo postgresql@17 ;;
    *:pgbouncer) echo pgbouncer ;;
    brew:npm) echo node ;;
    *:npm) echo npm ;;
    *:openssl) echo openssl ;;
    brew:pdf-tools) echo qpdf poppler ;;
    *:pdf-tools) echo qpdf poppler-utils ;;
    apt-get:curl) echo ca-certificates curl perl ;;
    dnf:curl) echo curl perl-Digest-SHA ;;
    brew:curl) echo curl ;;
    *:deb-tools) echo dpkg-dev ;;
    apt-get:python) echo python3 python3-venv ;;
    *:python) echo python3 ;;
    dnf:shellcheck) echo ShellCheck ;;
    *:shellcheck) echo shellcheck ;;
    esac
}

missing=()
for tool in "$@"; do is_installed "$tool" || missing+=("$tool"); done
[ ${#missing[@]} -gt 0 ] || exit 0
echo "This machine lacks: ${missing[*]}."

if is_ubuntu && [[ "${missing[*]}" = *browser* ]]; then
    [ "$(uname -m)" = x86_64 ] || { echo "Ubuntu has no package of a usable browser for this processor. See docs/browser.md." >&2 && exit 1; }
    scripts/install-tools.sh curl
    echo "Downloading Google Chrome, since Ubuntu has Chromium only as a snap."
    curl --fail --location --create-dirs --output "./.tools/$chrome_deb" "https://dl.google.com/linux/direct/$chrome_deb"
fi

for manager in apt-get dnf brew ""; do [ -n "$manager" ] && has "$manager" && break; done
if [ -z "$manager" ]; then
    manager=apt-get
    echo "It has no apt, dnf or brew. Install your system's equivalents of: $(for tool in "${missing[@]}"; do packages_of "$tool"; done | xargs)" >&2
    exit 1
fi

sudo=""
[ "$(id -u)" = 0 ] || [ "$manager" = brew ] || sudo="sudo "
install_command() {
    local packages
    packages=$(for tool in "${missing[@]}"; do packages_of "$tool"; done | uniq | xargs)
    case $manager in
    apt-get) echo "${sudo}env DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends $packages" ;;
    dnf) echo "${sudo}dnf install -y $packages" ;;
    brew) echo "brew install $packages" ;;
    esac
}
update_command=""
[ "$manager" != apt-get ] || update_command="${sudo}apt-get update"

give_up() {
    printf 'They could not be installed from here. Run this, then try again:\n\n    %s\n\n' "${update_command:+$update_command && }$(install_command)" >&2
    exit 1
}
# sudo can ask for a password only on a terminal.
[ -z "$sudo" ] || { has sudo && { [ -t 0 ] || sudo -n true 2>/dev/null; }; } || give_up
if [ -n "$update_command" ]; then
    echo "Running: $update_command"
    $update_command -qq || give_up
fi
echo "Running: $(install_command)"
eval "$(install_command)" || give_up
