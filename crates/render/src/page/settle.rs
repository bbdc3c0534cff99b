//! Waits until a page has stopped changing: its scripts have finished, and its assets have loaded.

use serde::Deserialize;

use super::{Page, function};
use crate::{OnError, failure::RenderError, tab::Document};

const DRIVER: &str = "window[Symbol.for('renderhook')]";
/// A page that has thrown and has had nothing left to do for this many looks, 250 ms apart, will never be ready.
const IDLE_LOOKS: u32 = 8;

/// As `scripts/settle.js` reports it.
#[derive(Deserialize, PartialEq)]
#[serde(rename_all = "snake_case")]
enum Progress {
    Changing,
    Settled,
    /// These three are for a page with the ready attribute.
    NotReady,
    NotReadyAndIdle,
    Ready,
}

/// What runs in each frame of a tab with scripts, before the page's own.
pub(crate) fn script_hooks() -> String {
    format!(
        "{}({}, {})",
        function(include_str!("scripts/settle.js")),
        function(include_str!("scripts/clock.js")),
        function(include_str!("scripts/pending-work.js")),
    )
}

impl Page<'_> {
    /// Lets the page's scripts finish, then holds them still. `scrolls` also shows them every part of the page.
    pub(super) async fn finish_scripts(&mut self, scrolls: bool) -> Result<(), RenderError> {
        if !self.tab.runs_scripts {
            return Ok(());
        }
        self.activity = "Running the page's scripts";
        let advance = format!("{DRIVER}.advance({{scrolls: {scrolls}}})");
        let mut idle_looks = 0;
        let mut was_settled = false;
        loop {
            let loads = self.assets.loads();
            let progress: Progress = self.evaluate(&advance, None).await?;
            match progress {
                Progress::Ready => {
                    self.declared_ready = true;
                    break;
                }
                Progress::NotReady | Progress::NotReadyAndIdle => {
                    self.activity = "Waiting for data-thirds-render-ready to be \"true\"";
                    let is_idle = progress == Progress::NotReadyAndIdle && !self.is_loading();
                    idle_looks = if is_idle { idle_looks + 1 } else { 0 };
                    let has_thrown = self.script_error().is_some()
                        && self.options.javascript.on_error == OnError::Fail;
                    if has_thrown && idle_looks >= IDLE_LOOKS {
                        self.require_no_problems()?;
                    }
                }
                Progress::Changing | Progress::Settled => {
                    let frames: Vec<Progress> =
                        self.evaluate_in_frames(|_, _| advance.clone()).await?;
                    let is_settled =
                        progress == Progress::Settled && !frames.contains(&Progress::Changing);
                    // The clock must not skip past a timeout while a request is in progress.
                    if is_settled {
                        self.load_assets().await?;
                    } else {
                        self.finish_requests().await?;
                    }
                    let is_settled = is_settled && self.assets.loads() == loads;
                    // Twice in a row, because a font's or a style sheet's arrival wakes scripts too.
                    if is_settled && was_settled {
                        break;
                    }
                    was_settled = is_settled;
                }
            }
        }
        let workers: Vec<bool> = self
            .evaluate_everywhere(|_, _| format!("{DRIVER}.stop()"))
            .await?;
        if workers.contains(&true) {
            self.tab.state.document = Document::Tainted;
        }
        Ok(())
    }

    /// Waits until laying the page out asks for nothing more.
    pub(super) async fn load_assets(&mut self) -> Result<(), RenderError> {
        let activity = std::mem::replace(
            &mut self.activity,
            "Laying out the page and loading its assets",
        );
        let lay_out = format!(
            "{}({})",
            function(include_str!("scripts/lay-out.js")),
            !self.declared_ready
        );
        loop {
            self.finish_requests().await?;
            let requests = self.assets.requests();
            self.evaluate_everywhere::<()>(|_, _| lay_out.clone())
                .await?;
            if self.assets.requests() == requests {
                self.activity = activity;
                return Ok(());
            }
        }
    }

    async fn finish_requests(&mut self) -> Result<(), RenderError> {
        while self.is_loading() {
            self.step().await?;
        }
        Ok(())
    }

    fn is_loading(&self) -> bool {
        self.assets.is_busy() || !self.loading_frames.is_empty()
    }
}
