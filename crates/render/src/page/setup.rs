//! The conditions under which a page is laid out. Each command costs time, so only changes are sent.

use serde::de::IgnoredAny;
use serde_json::json;

use super::Page;
use crate::{Viewport, failure::RenderError};

/// Animations jump to their end, so that a file does not depend on the moment of its capture. Not for a page with
/// scripts, which may wait for a transition.
pub(super) const NO_ANIMATION: &str = "*, ::before, ::after { animation-duration: 0s !important; \
    animation-delay: 0s !important; transition: none !important; caret-color: transparent !important }";

#[derive(Clone, Default, PartialEq)]
pub(crate) struct Setup {
    /// `None` in a new tab.
    pub viewport: Option<Viewport>,
    pub print_media: bool,
    pub transparent: bool,
    /// Our own style sheet, which lasts as long as the `Document` object.
    pub style: String,
}

impl Page<'_> {
    pub(super) async fn apply(&mut self, setup: &Setup) -> Result<(), RenderError> {
        let old = std::mem::replace(&mut self.tab.state.setup, setup.clone());
        if let Some(viewport) = setup.viewport.filter(|_| old.viewport != setup.viewport) {
            let Viewport {
                width,
                height,
                device_scale_factor: scale,
            } = viewport;
            let params = json!({"width": width, "height": height, "deviceScaleFactor": scale, "mobile": false});
            self.call::<IgnoredAny, _>("Emulation.setDeviceMetricsOverride", params)
                .await?;
        }
        if old.transparent != setup.transparent {
            let params = match setup.transparent {
                true => json!({"color": {"r": 0, "g": 0, "b": 0, "a": 0}}),
                false => json!({}),
            };
            self.call::<IgnoredAny, _>("Emulation.setDefaultBackgroundColorOverride", params)
                .await?;
        }
        if old.print_media != setup.print_media {
            let params = json!({"media": if setup.print_media { "print" } else { "" }});
            self.call::<IgnoredAny, _>("Emulation.setEmulatedMedia", params)
                .await?;
        }
        if old.style != setup.style {
            self.run::<()>(include_str!("scripts/adopt-style.js"), json!(setup.style))
                .await?;
        }
        Ok(())
    }

    pub(super) async fn change_setup(
        &mut self,
        change: impl FnOnce(&mut Setup),
    ) -> Result<(), RenderError> {
        let mut setup = self.tab.state.setup.clone();
        change(&mut setup);
        self.apply(&setup).await
    }
}
