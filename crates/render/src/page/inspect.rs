//! Checks, after a capture, that the browser drew all that the page asked for.

use serde::Deserialize;
use serde_json::json;

use super::{Page, function, problems::Severity};
use crate::{failure::RenderError, fonts, tab::Document};

const MISSING_GLYPHS: &str = include_str!("scripts/missing-glyphs.js");

/// Elements whose effect on the `Document` object outlasts them, such as a content security policy.
/// Unknown `<meta>` elements count too.
const LASTING_ELEMENTS: &str = "base, iframe, frame, object, embed, video, audio, link, style[title], [autofocus], \
    body:is([link], [vlink], [alink]), \
    meta[http-equiv]:not([http-equiv=content-type i], [http-equiv=x-ua-compatible i]), \
    meta[name]:not([name=viewport i], [name=description i], [name=author i], [name=keywords i], [name=generator i])";

/// Of one frame.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Inspection {
    /// The page is hidden, and has something that is a problem only if it shows.
    needs_layout: bool,
    broken_images: Vec<String>,
    /// Videos and embedded files that are not images or pages.
    media: Vec<String>,
    has_failed_font: bool,
    missing_glyphs: Vec<u32>,
    is_lasting: bool,
    is_right_to_left: bool,
    may_scroll: bool,
}

impl Page<'_> {
    /// Once this has returned, every request that the page made before it has been seen.
    pub(super) async fn inspect(&mut self) -> Result<(), RenderError> {
        let mut frames = self.inspect_frames().await?;
        if frames.iter().any(|frame| frame.needs_layout) {
            self.change_setup(|setup| setup.print_media = true).await?;
            self.load_assets().await?;
            frames = self.inspect_frames().await?;
        }
        self.is_right_to_left = frames.first().is_some_and(|page| page.is_right_to_left);
        self.may_scroll = frames.first().is_some_and(|page| page.may_scroll)
            || (self.assets.style_sheets()).any(|(_, css)| css.contains("overflow"));
        for frame in &frames {
            self.note_problems(frame);
        }
        // A document remembers its assets, even failed ones, and would not ask for them again.
        let is_spent = frames.iter().any(|frame| frame.is_lasting)
            || self.tab.runs_scripts
            || self.assets.requests() > 0
            || self.assets.problems.any();
        self.tab.state.document = match self.tab.state.document {
            Document::Tainted => Document::Tainted,
            // A frame has an origin of its own, whose storage and workers a navigation does not end.
            _ if self.tab.runs_scripts && self.had_frames => Document::Tainted,
            _ if is_spent => Document::Spent,
            _ => Document::Replaceable,
        };
        Ok(())
    }

    /// The characters of `text` that the machine's fonts cannot draw.
    pub async fn missing_glyphs(&mut self, text: &str) -> Result<Vec<char>, RenderError> {
        self.run(MISSING_GLYPHS, text.into()).await
    }

    async fn inspect_frames(&mut self) -> Result<Vec<Inspection>, RenderError> {
        let expression = |page: &Self, frame_id: &str| {
            let request = json!({
                "images": page.assets.images_in(frame_id),
                "svgFiles": page.assets.svgs_with_text().collect::<Vec<_>>(),
                "hasOtherStyles": page.tab.runs_scripts || page.assets.style_sheets().next().is_some(),
                "isHidden": page.is_hidden(),
                "lasting": LASTING_ELEMENTS,
            });
            format!(
                "{}({request}, {}, {})",
                function(include_str!("scripts/inspect.js")),
                function(include_str!("scripts/broken-images.js")),
                function(MISSING_GLYPHS),
            )
        };
        self.evaluate_everywhere(expression).await
    }

    fn note_problems(&mut self, frame: &Inspection) {
        let problems = &mut self.assets.problems;
        for url in &frame.broken_images {
            problems.unavailable(
                url,
                "It is not an image that the browser can read, or it is cut short.",
            );
        }
        for url in &frame.media {
            problems.unavailable(
                url,
                "A video or an embedded PDF cannot be drawn. Use an image, or a video's poster.",
            );
        }
        if frame.has_failed_font {
            problems.confirm_fonts();
        }
        for character in frame
            .missing_glyphs
            .iter()
            .copied()
            .filter_map(char::from_u32)
        {
            let reason = format!(
                "No font has the character {character}. {}",
                fonts::advice(character)
            );
            problems.note(
                Severity::MissingGlyph,
                &format!("U+{:04X}", u32::from(character)),
                &reason,
            );
        }
    }
}
