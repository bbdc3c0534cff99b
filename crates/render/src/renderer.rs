//! The entry point: keeps a browser running, bounds each render, and retries one that was not at fault.

use std::{
    collections::HashMap,
    convert::Infallible,
    sync::Arc,
    time::{Duration, Instant},
};

use bytes::Bytes;
use parking_lot::Mutex;
use renderhook_egress::Egress;
use tokio::time::timeout;
use tokio_util::{sync::CancellationToken, task::TaskTracker};

use crate::{
    AssetProblem, Category, Config, Failure, ImageFormat, Options, Output, Script,
    browser::{Browser, Tenancy},
    failure::RenderError,
    fonts::SCRIPTS,
    page::{Capture, Page},
    pdf::{Finishing, worker},
    png,
    pool::Pool,
};

/// How long an account's jobs get browsers of their own, after one of them would have harmed others.
const QUARANTINE: Duration = Duration::from_secs(600);
/// A browser that would not start is not tried again by [`Renderer::start`] for this long.
const RESTART_PAUSE: Duration = Duration::from_secs(2);

#[derive(Debug)]
pub struct Rendered {
    pub bytes: Bytes,
    /// What the page asked for and did not get, where that does not fail the job.
    pub skipped_assets: Vec<AssetProblem>,
    /// The first exception that no script caught, where that does not fail the job.
    pub script_error: Option<String>,
}

pub struct Renderer {
    config: Config,
    egress: Egress,
    shared: tokio::sync::Mutex<Option<Arc<Pool>>>,
    failed_start: Mutex<Option<(Instant, Failure)>>,
    /// Accounts, and when each last had a harmful job.
    quarantined: Arc<Mutex<HashMap<String, Instant>>>,
    stop: CancellationToken,
    browsers: TaskTracker,
}

struct Job<'a> {
    account: &'a str,
    html: &'a str,
    options: &'a Options,
}

struct Captured {
    capture: Capture,
    skipped_assets: Vec<AssetProblem>,
    script_error: Option<String>,
}

impl Renderer {
    /// Assets are fetched through `egress`. The browser starts when it is first needed.
    pub fn new(config: Config, egress: Egress) -> Self {
        Self {
            config,
            egress,
            shared: Default::default(),
            failed_start: Mutex::default(),
            quarantined: Arc::default(),
            stop: CancellationToken::new(),
            browsers: TaskTracker::new(),
        }
    }

    /// Starts the browser if it is not running, and gives its name and version.
    pub async fn start(&self) -> Result<String, Failure> {
        let failed = self.failed_start.lock().clone();
        if let Some((_, failure)) = failed.filter(|(when, _)| when.elapsed() < RESTART_PAUSE) {
            return Err(failure);
        }
        let pool = self.shared_pool().await.map_err(Failure::from);
        let pool = pool.inspect_err(|failure| {
            *self.failed_start.lock() = Some((Instant::now(), failure.clone()))
        })?;
        Ok(pool.browser.version.clone())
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
        let job = Job {
            account,
            html,
            options,
        };
        let captured = if self.is_quarantined(account) {
            self.capture_alone(&job).await?
        } else {
            match self.capture_shared(&job).await {
                Err(error) if error.is_retryable() => {
                    tracing::warn!(?error, "trying a render again, in a browser of its own");
                    self.capture_alone(&job).await?
                }
                first => first?,
            }
        };
        Ok(Rendered {
            bytes: self.finish(captured.capture, &options.output).await?,
            skipped_assets: captured.skipped_assets,
            script_error: captured.script_error,
        })
    }

    /// The writing systems that this machine's fonts cannot draw.
    pub async fn missing_scripts(&self) -> Result<Vec<&'static Script>, Failure> {
        let pool = self.shared_pool().await?;
        let mut tab = pool.take("", false).await?;
        let options = Output::Pdf {
            pdf: Box::default(),
            viewport: Default::default(),
        }
        .into();
        let mut page = Page::new(&mut tab, &self.egress, self.config.limits, &options);
        let samples: String = SCRIPTS.iter().map(|script| script.sample).collect();
        let Ok(missing) = timeout(self.config.limits.time, page.missing_glyphs(&samples)).await
        else {
            return Err(page.timed_out());
        };
        let missing = missing?;
        Ok(SCRIPTS
            .iter()
            .filter(|script| missing.contains(&script.sample))
            .collect())
    }

    async fn capture_shared(&self, job: &Job<'_>) -> Result<Captured, RenderError> {
        let pool = self.shared_pool().await?;
        let captured = self.capture_in(&pool, job).await;
        if matches!(&captured, Err(RenderError::Failed(failure)) if failure.category == Category::Timeout)
        {
            // The time may have gone on waiting for a process that another job had blocked.
            pool.browser.watchdog.require_progress().await?;
        }
        captured
    }

    /// In a browser with no other work, so that whatever passes a limit there is this job's doing.
    async fn capture_alone(&self, job: &Job<'_>) -> Result<Captured, Failure> {
        let quarantined = self.quarantined.clone();
        let account = job.account.to_owned();
        let on_harm = move || {
            tracing::warn!(
                account,
                "a job overloaded the browser, so this account's jobs run apart for a while"
            );
            let mut quarantined = quarantined.lock();
            quarantined.retain(|_, since| since.elapsed() < QUARANTINE);
            quarantined.insert(account.clone(), Instant::now());
        };
        let pool = Pool::new(
            self.start_browser(Tenancy::Private(Box::new(on_harm)))
                .await?,
            0,
        );
        self.capture_in(&pool, job).await.map_err(|error| {
            if error.is_retryable() && pool.browser.watchdog.blames_memory(&error) {
                Failure::out_of_memory(self.config.limits.memory_bytes)
            } else {
                error.into()
            }
        })
    }

    async fn capture_in(&self, pool: &Pool, job: &Job<'_>) -> Result<Captured, RenderError> {
        let _watched = pool.browser.watchdog.watch_job();
        let mut tab = pool.take(job.account, job.options.runs_scripts()).await?;
        let mut page = Page::new(&mut tab, &self.egress, self.config.limits, job.options);
        let Ok(capture) = timeout(self.config.limits.time, page.capture(job.html)).await else {
            return Err(page.timed_out().into());
        };
        let captured = Captured {
            capture: capture?,
            script_error: page.script_error().map(String::from),
            skipped_assets: page.into_problems(),
        };
        pool.give_back(job.account, tab);
        Ok(captured)
    }

    async fn finish(&self, capture: Capture, output: &Output) -> Result<Bytes, Failure> {
        let finished = match (capture, output) {
            (Capture::Pdf(file), Output::Pdf { pdf: options, .. }) => {
                let finishing = Finishing {
                    options: (**options).clone(),
                    max_pages: self.config.limits.pages,
                };
                if options.append.is_empty() {
                    off_thread(move || Ok::<_, Infallible>(file.finish(&finishing))).await??
                } else {
                    worker::finish(&self.config, file.into_bytes(), &finishing).await?
                }
            }
            (Capture::Image(bytes), Output::Image(image)) if image.format == ImageFormat::Png => {
                off_thread(|| png::shrink(bytes)).await?
            }
            (Capture::Image(bytes), _) => bytes,
            (Capture::Pdf(_), Output::Image(_)) => unreachable!("a page is printed only for a PDF"),
        };
        if finished.len() > self.config.limits.file_bytes {
            return Err(Failure::file_too_large());
        }
        Ok(finished)
    }

    async fn shared_pool(&self) -> Result<Arc<Pool>, RenderError> {
        let mut shared = self.shared.lock().await;
        if let Some(pool) = shared
            .as_ref()
            .filter(|pool| !pool.browser.pipe.is_closed())
        {
            return Ok(pool.clone());
        }
        let browser = self.start_browser(Tenancy::Shared).await?;
        tracing::info!(
            version = browser.version,
            sandbox = self.config.sandbox,
            "browser started"
        );
        Ok(shared
            .insert(Pool::new(browser, self.config.warm_tabs))
            .clone())
    }

    async fn start_browser(&self, tenancy: Tenancy) -> Result<Browser, RenderError> {
        Browser::start(
            &self.config,
            tenancy,
            self.stop.child_token(),
            &self.browsers,
        )
        .await
    }

    fn is_quarantined(&self, account: &str) -> bool {
        self.quarantined
            .lock()
            .get(account)
            .is_some_and(|since| since.elapsed() < QUARANTINE)
    }
}

/// For work on a whole file. A panic in it fails that job alone.
pub(crate) async fn off_thread<T: Send + 'static, E: std::error::Error + Send + 'static>(
    work: impl FnOnce() -> Result<T, E> + Send + 'static,
) -> Result<T, Failure> {
    tokio::task::spawn_blocking(work)
        .await
        .map_err(Failure::finishing_failed)?
        .map_err(Failure::finishing_failed)
}
