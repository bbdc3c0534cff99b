//! The browser, its sandbox and its fonts, checked by using them.

use std::{collections::BTreeSet, sync::Arc, time::Instant};

use anyhow::Result;
use renderhook::server::RenderOptions;
use renderhook_egress::{Egress, SystemResolver, client_tls};
use renderhook_render::{Config, INSTALL_ADVICE, Output, Renderer, SANDBOX_ADVICE, Script};

use super::Finding::{self, Fault, Good, Warning};

pub struct Started {
    pub renderer: Renderer,
    version: String,
    /// Why the browser runs only without the sandbox that it was to have.
    pub sandbox_failure: Option<String>,
}

/// Starts the browser as configured or, failing that, without its sandbox.
pub async fn start(config: Config) -> Result<Started> {
    let egress = Egress::new(
        Vec::new(),
        Arc::new(SystemResolver::new()?),
        client_tls(None)?,
        0,
    );
    let mut sandbox_failure = None;
    loop {
        let sandbox = config.sandbox && sandbox_failure.is_none();
        let renderer = Renderer::new(
            Config {
                sandbox,
                ..config.clone()
            },
            egress.clone(),
        );
        let failure = match renderer.start().await {
            Ok(version) => {
                return Ok(Started {
                    renderer,
                    version,
                    sandbox_failure,
                });
            }
            Err(failure) => failure,
        };
        renderer.stop().await;
        if !sandbox {
            return Err(failure.into());
        }
        sandbox_failure = Some(failure.message.replace(SANDBOX_ADVICE, ""));
    }
}

pub(super) async fn check(options: &RenderOptions) -> Vec<(&'static str, Finding)> {
    let Some(config) = options.browser_config() else {
        let what = match &options.browser {
            Some(named) => format!("{} is not a program.", named.display()),
            None => "None was found, so nothing can be rendered.".into(),
        };
        return vec![("browser", Fault(what, INSTALL_ADVICE.into()))];
    };
    let path = config.browser.display().to_string();
    let sandbox = config.sandbox;
    let broken = |why: String| Fault(format!("{path}: {why}"), INSTALL_ADVICE.into());
    let Started {
        renderer,
        version,
        sandbox_failure,
    } = match start(config).await {
        Ok(started) => started,
        Err(error) => return vec![("browser", broken(error.to_string()))],
    };

    let began = Instant::now();
    let options = Output::Pdf {
        pdf: Box::default(),
        viewport: Default::default(),
    }
    .into();
    let browser = match renderer.render("", "<p>Renderhook", &options).await {
        Ok(_) => Good(format!(
            "{path} ({version}) made its first PDF in {} ms.",
            began.elapsed().as_millis()
        )),
        Err(failure) => broken(failure.message),
    };
    let fonts = match renderer.missing_scripts().await {
        Ok(missing) => judge_fonts(&missing),
        Err(failure) => broken(failure.message),
    };
    renderer.stop().await;
    vec![
        ("browser", browser),
        ("sandbox", judge_sandbox(sandbox, sandbox_failure)),
        ("fonts", fonts),
    ]
}

fn judge_sandbox(is_wanted: bool, failure: Option<String>) -> Finding {
    let exposed = "so a flaw in the browser would give a hostile document this user's rights.";
    match failure {
        Some(why) => Fault(
            format!("The browser runs only without it. {why}"),
            SANDBOX_ADVICE.into(),
        ),
        None if is_wanted => Good("On.".into()),
        None => Warning(
            format!("Switched off, {exposed}"),
            "Drop --no-browser-sandbox.".into(),
        ),
    }
}

fn judge_fonts(missing: &[&Script]) -> Finding {
    if missing.is_empty() {
        return Good(
            "Latin, Greek, Cyrillic, Arabic, Hebrew, Devanagari, Thai, CJK and emoji are covered."
                .into(),
        );
    }
    let names: Vec<_> = missing.iter().map(|script| script.name).collect();
    let packages = |package: fn(&Script) -> &'static str| {
        Vec::from_iter(
            missing
                .iter()
                .map(|script| package(script))
                .collect::<BTreeSet<_>>(),
        )
        .join(" ")
    };
    let debian = packages(|script| script.debian_package);
    let fedora = packages(|script| script.fedora_package);
    Warning(
        format!(
            "No font has {}: a job with such text would fail.",
            names.join(", ")
        ),
        format!("apt install {debian}, or dnf install {fedora}"),
    )
}
