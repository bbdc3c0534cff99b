//! The way in: keeps a browser alive, and bounds each render.

use std::{path::PathBuf, sync::Arc, time::Duration};

use bytes::Bytes;
use renderhook_egress::Egress;
use tokio_util::{sync::CancellationToken, task::TaskTracker};

use crate::{
    AssetProblem, Category, Failure, ImageFormat, OnAssetError, Options, Output, Script,
    browser::{Browser, sandbox_is_possible},
    failure::Stop,
    fonts,
    page::Page,
    pdf, png,
    pool::Pool,
};

#[derive(Debug, Clone)]
pub struct Config {
    pub browser: PathBuf,
    pub sandbox: bool,
    /// Where the browser's profile goes.
    pub scratch: PathBuf,
    /// How many idle tabs to keep, over all accounts.
    pub warm_tabs: usize,
    /// How long the browser may take to start or to answer before it is replaced.
    pub patience: Duration,
    pub limits: Limits,
}

/// Each is for one render.
#[derive(Debug, Clone, Copy)]
pub struct Limits {
    pub time: Duration,
    pub pages: u32,
    pub file_bytes: usize,
    pub memory_bytes: u64,
    /// Requests for assets, redirects included.
    pub assets: usize,
    /// For one asset; all of them together may be five times this.
    pub asset_bytes: usize,
    pub asset_time: Duration,
}

#[derive(Debug)]
pub struct Rendered {
    pub bytes: Bytes,
    /// What is missing from the file, under `assets.on_error: ignore`.
    pub skipped_assets: Vec<AssetProblem>,
    /// The first exception that no script caught. Many pages throw one that does them no harm, so it fails no job.
    pub script_error: Option<String>,
}

pub struct Renderer {
    config: Config,
    egress: Egress,
    pool: tokio::sync::Mutex<Option<Arc<Pool>>>,
    stop: CancellationToken,
    browsers: TaskTracker,
}

impl Config {
    pub fn new(browser: PathBuf) -> Self {
        Self {
            browser,
            sandbox: sandbox_is_possible(),
            scratch: std::env::temp_dir(),
            warm_tabs: 32,
            patience: Duration::from_secs(20),
            limits: Limits::default(),
        }
    }
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            time: Duration::from_secs(30),
            pages: 100,
            file_bytes: 25 << 20,
            memory_bytes: 1 << 30,
            assets: 200,
            asset_bytes: 10 << 20,
            asset_time: Duration::from_secs(10),
        }
    }
}

impl Renderer {
    /// Assets are fetched through `egress`. The browser starts when it is first needed.
    pub fn new(config: Config, egress: Egress) -> Self {
        Self {
            config,
            egress,
            pool: Default::default(),
            stop: CancellationToken::new(),
            browsers: TaskTracker::new(),
        }
    }

    /// Starts the browser if it is not running, and gives its name and version.
    pub async fn start(&self) -> Result<String, Failure> {
        Ok(self.pool().await?.browser.version.clone())
    }

    /// Ends the browser, and waits until its processes and profile have gone.
    pub async fn stop(&self) {
        self.stop.cancel();
        self.browsers.close();
        self.browsers.wait().await;
    }

    /// Renders of one `account` may share a tab; those of two never do. Dropping the future cancels the render.
    pub async fn render(
        &self,
        account: &str,
        html: &str,
        options: &Options,
    ) -> Result<Rendered, Failure> {
        options.validate().map_err(|error| {
            Failure::new(Category::InvalidInput, "invalid_option", error.to_string())
        })?;
        let captured = match self.try_capture(account, html, options).await {
            Err(stop) if stop.is_worth_another_try() => {
                tracing::warn!(?stop, "trying a render once more");
                self.try_capture(account, html, options).await
            }
            first => first,
        }?;
        let bytes = self.finish(captured.bytes, &options.output).await?;
        Ok(Rendered { bytes, ..captured })
    }

    /// The writing systems that this machine's fonts cannot draw.
    pub async fn missing_scripts(&self) -> Result<Vec<&'static Script>, Failure> {
        let pool = self.pool().await?;
        let mut tab = pool.take("", false).await?;
        let mut page = Page::new(
            &mut tab,
            &self.egress,
            self.config.limits,
            OnAssetError::Fail,
        );
        let missing =
            tokio::time::timeout(self.config.limits.time, fonts::missing_scripts(&mut page)).await;
        Ok(missing.map_err(|_| self.timed_out("The font check"))??)
    }

    async fn try_capture(
        &self,
        account: &str,
        html: &str,
        options: &Options,
    ) -> Result<Rendered, Stop> {
        let pool = self.pool().await?;
        let capture = async {
            let mut tab = pool.take(account, options.runs_scripts()).await?;
            let mut page = Page::new(
                &mut tab,
                &self.egress,
                self.config.limits,
                options.assets.on_error,
            );
            let Ok(captured) =
                tokio::time::timeout(self.config.limits.time, page.capture(html, &options.output))
                    .await
            else {
                let mut failure = self.timed_out(page.activity());
                failure.message.extend(
                    page.script_error
                        .iter()
                        .map(|error| format!(" A script had thrown {error}")),
                );
                drop(tab);
                // A browser that hangs is to blame, not the document.
                pool.browser.check().await?;
                return Err(failure.into());
            };
            let rendered = Rendered {
                bytes: captured?.into(),
                script_error: page.script_error.take(),
                skipped_assets: page.into_problems(),
            };
            pool.give_back(account, tab);
            Ok(rendered)
        };
        tokio::select! {
            captured = capture => captured,
            lost = pool.browser.watch() => Err(lost),
        }
    }

    async fn finish(&self, captured: Bytes, output: &Output) -> Result<Bytes, Failure> {
        let Limits {
            pages, file_bytes, ..
        } = self.config.limits;
        let finished = match output {
            Output::Pdf { pdf: options, .. } => {
                if pdf::count_pages(&captured) > pages as usize {
                    let message =
                        format!("The PDF has more than {pages} pages. Split the document.");
                    return Err(Failure::new(Category::ResourceLimit, "page_limit", message));
                }
                // One that is already too large is not worth parsing.
                match pdf::Finish::of(options).filter(|_| captured.len() <= file_bytes) {
                    Some(finish) => off_thread(move || finish.apply(&captured)).await?,
                    None => captured,
                }
            }
            Output::Image(image) if image.format == ImageFormat::Png => {
                off_thread(|| png::shrink(captured)).await?
            }
            Output::Image(_) => captured,
        };
        if finished.len() > file_bytes {
            return Err(Failure::file_too_large());
        }
        Ok(finished)
    }

    async fn pool(&self) -> Result<Arc<Pool>, Stop> {
        let mut current = self.pool.lock().await;
        if let Some(pool) = current
            .as_ref()
            .filter(|pool| !pool.browser.pipe.is_closed())
        {
            return Ok(pool.clone());
        }
        let browser = Browser::start(&self.config, self.stop.child_token(), &self.browsers).await?;
        Ok(current
            .insert(Pool::new(browser, self.config.warm_tabs))
            .clone())
    }

    fn timed_out(&self, activity: &str) -> Failure {
        let message = format!(
            "{activity} did not finish within the limit of {:?}.",
            self.config.limits.time
        );
        Failure::new(Category::Timeout, "render_timeout", message)
    }
}

async fn off_thread<E: std::error::Error + Send + 'static>(
    work: impl FnOnce() -> Result<Bytes, E> + Send + 'static,
) -> Result<Bytes, Failure> {
    let failed = |error: &dyn std::error::Error| {
        Failure::new(
            Category::InternalFailure,
            "finishing_failed",
            format!("The file could not be finished: {error}"),
        )
    };
    tokio::task::spawn_blocking(work)
        .await
        .map_err(|error| failed(&error))?
        .map_err(|error| failed(&error))
}
