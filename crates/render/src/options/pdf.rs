use renderhook_model::string_enum;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{
    AppendedPdf, Attachment, DEFAULT_HEIGHT, DEFAULT_WIDTH, FacturX, InvalidOption, Length,
    Standard, require, within,
};

const MAX_TEMPLATE_BYTES: usize = 1 << 20;
const MAX_METADATA_CHARACTERS: usize = 1000;
/// PDF readers ignore whatever follows.
const MAX_PASSWORD_BYTES: usize = 127;
const SMALLEST_SIDE_INCHES: f64 = 0.1;
const LARGEST_SIDE_INCHES: f64 = 200.0;

/// Without `format`, `width`, `height` or `landscape`, the page has the size in the document's `@page` rule, or A4.
#[derive(Clone, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct PdfOptions {
    pub format: Option<PaperFormat>,
    /// With `height`, in place of `format`.
    pub width: Option<Length>,
    pub height: Option<Length>,
    #[serde(deserialize_with = "renderhook_model::json::object")]
    pub margins: Margins,
    pub landscape: Option<bool>,
    pub print_background: bool,
    #[schema(minimum = 0.1, maximum = 2)]
    pub scale: f64,
    /// What happens to content that is wider than the paper.
    pub overflow: Overflow,
    /// True if there is a header or a footer, unless given. With neither, it shows page numbers.
    pub display_header_footer: Option<bool>,
    /// HTML for the top margin. Elements of class `pageNumber`, `totalPages`, `title` and `date` are filled in.
    /// With `data`, it is a template.
    pub header_template: Option<String>,
    /// HTML for the bottom margin, as `header_template`.
    pub footer_template: Option<String>,
    #[schema(max_length = 1000)]
    pub title: Option<String>,
    #[schema(max_length = 1000)]
    pub author: Option<String>,
    #[schema(max_length = 1000)]
    pub subject: Option<String>,
    /// Needed to open the file, which is encrypted with AES-256.
    #[schema(min_length = 1, max_length = 127)]
    pub password: Option<String>,
    /// The standards that the file must meet. A document that cannot fails with `standard_not_met`.
    #[schema(example = json!(["pdf/a-3b", "pdf/ua-1"]))]
    pub standards: Vec<Standard>,
    /// Adds a structure tree, for screen readers. `pdf/ua-1` and `outline` imply it.
    pub tagged: bool,
    /// Adds bookmarks from the headings.
    pub outline: bool,
    /// Up to 20 files and 10 MiB.
    pub attachments: Vec<Attachment>,
    /// Implies `pdf/a-3b`.
    pub factur_x: Option<FacturX>,
    /// Up to 20 files and 10 MiB.
    pub append: Vec<AppendedPdf>,
}

string_enum! {
    pub enum PaperFormat {
        A0 = "A0",
        A1 = "A1",
        A2 = "A2",
        A3 = "A3",
        A4 = "A4",
        A5 = "A5",
        A6 = "A6",
        Letter = "Letter",
        Legal = "Legal",
        Ledger = "Ledger",
        Tabloid = "Tabloid",
    }
}

string_enum! {
    #[derive(Default)]
    pub enum Overflow {
        #[default]
        Fit = "fit",
        Clip = "clip",
    }
}

/// Each is 0 unless given, or as much as the header or footer in it needs.
#[derive(Debug, Clone, Default, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Margins {
    pub top: Option<Length>,
    pub right: Option<Length>,
    pub bottom: Option<Length>,
    pub left: Option<Length>,
}

/// The window that scripts see before the page is printed.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Viewport {
    #[schema(minimum = 320, maximum = 7680)]
    pub width: u32,
    #[schema(minimum = 200, maximum = 4320)]
    pub height: u32,
    #[schema(minimum = 1, maximum = 3)]
    pub device_scale_factor: f64,
}

/// A page in inches, as it is read: `landscape` has turned it.
#[derive(Clone, Copy)]
pub(crate) struct Paper {
    pub width: f64,
    pub height: f64,
    /// Top, right, bottom, left.
    pub margins: [f64; 4],
}

impl Paper {
    /// The width and height inside the margins.
    pub fn content_size(&self) -> [f64; 2] {
        let [top, right, bottom, left] = self.margins;
        [self.width - left - right, self.height - top - bottom]
    }

    pub fn has_content_area(&self) -> bool {
        self.content_size()
            .iter()
            .all(|side| *side >= SMALLEST_SIDE_INCHES)
    }
}

impl Default for PdfOptions {
    fn default() -> Self {
        Self {
            format: None,
            width: None,
            height: None,
            margins: Margins::default(),
            landscape: None,
            print_background: true,
            scale: 1.0,
            overflow: Overflow::default(),
            display_header_footer: None,
            header_template: None,
            footer_template: None,
            title: None,
            author: None,
            subject: None,
            password: None,
            standards: Vec::new(),
            tagged: false,
            outline: false,
            attachments: Vec::new(),
            factur_x: None,
            append: Vec::new(),
        }
    }
}

impl PdfOptions {
    pub(super) fn validate(&self) -> Result<(), InvalidOption> {
        self.paper()?;
        self.validate_document()?;
        within(self.scale, 0.1..=2.0, "pdf.scale")?;
        for (field, html) in self.margin_html() {
            require(
                html.len() <= MAX_TEMPLATE_BYTES,
                field,
                "must be 1 MiB at most",
            )?;
        }
        for (field, text) in [
            ("pdf.title", &self.title),
            ("pdf.author", &self.author),
            ("pdf.subject", &self.subject),
        ] {
            let fits = text
                .as_ref()
                .is_none_or(|text| text.chars().count() <= MAX_METADATA_CHARACTERS);
            require(fits, field, "must be 1000 characters at most")?;
        }
        // Some readers normalise a password and some do not, so it must be one that normalising leaves alone.
        let usable = |password: &str| {
            (1..=MAX_PASSWORD_BYTES).contains(&password.len())
                && stringprep::saslprep(password).is_ok_and(|prepared| prepared == password)
        };
        let problem = "must be 1 to 127 bytes of text that every PDF reader accepts: no control characters, emoji, \
                       special spaces, separate accents, or variant forms such as º, ² and full-width letters";
        require(
            self.password.as_deref().is_none_or(usable),
            "pdf.password",
            problem,
        )
    }

    pub(crate) fn paper(&self) -> Result<Paper, InvalidOption> {
        let (width, height) = if self.width.is_none() && self.height.is_none() {
            self.format.unwrap_or(PaperFormat::A4).inches()
        } else {
            require(
                self.format.is_none(),
                "pdf.format",
                "cannot be given with pdf.width and pdf.height",
            )?;
            (
                side(&self.width, "pdf.width")?,
                side(&self.height, "pdf.height")?,
            )
        };
        let margins = [
            inches(&self.margins.top, "pdf.margins.top")?,
            inches(&self.margins.right, "pdf.margins.right")?,
            inches(&self.margins.bottom, "pdf.margins.bottom")?,
            inches(&self.margins.left, "pdf.margins.left")?,
        ];
        let (width, height) = if self.landscape == Some(true) {
            (height, width)
        } else {
            (width, height)
        };
        let paper = Paper {
            width,
            height,
            margins,
        };
        require(
            paper.has_content_area(),
            "pdf.margins",
            "must leave room on the page",
        )?;
        Ok(paper)
    }

    /// With the default that depends on other fields written out, so that equal requests look the same.
    pub fn settled(self) -> Self {
        Self {
            display_header_footer: Some(self.shows_margins()),
            ..self
        }
    }

    /// The header and the footer, where given, each with its field's name.
    pub fn margin_html(&self) -> impl Iterator<Item = (&'static str, &str)> {
        let given = [&self.header_template, &self.footer_template];
        (super::MARGIN_FIELDS.into_iter().zip(given))
            .filter_map(|(field, html)| Some((field, html.as_deref()?)))
    }

    pub(crate) fn shows_margins(&self) -> bool {
        self.display_header_footer
            .unwrap_or(self.header_template.is_some() || self.footer_template.is_some())
    }

    pub(crate) fn leaves_size_to_css(&self) -> bool {
        self.format.is_none() && self.width.is_none() && self.landscape.is_none()
    }
}

fn inches(length: &Option<Length>, field: &'static str) -> Result<f64, InvalidOption> {
    let problem = "must be a length in px, in, cm or mm, such as 20mm";
    length
        .as_ref()
        .map_or(Some(0.0), Length::inches)
        .ok_or_else(|| InvalidOption {
            field,
            problem: problem.into(),
        })
}

fn side(length: &Option<Length>, field: &'static str) -> Result<f64, InvalidOption> {
    require(
        length.is_some(),
        field,
        "is needed too: give both pdf.width and pdf.height",
    )?;
    let inches = inches(length, field)?;
    require(
        (SMALLEST_SIDE_INCHES..=LARGEST_SIDE_INCHES).contains(&inches),
        field,
        "must be from 0.1in to 200in",
    )?;
    Ok(inches)
}

impl PaperFormat {
    fn inches(self) -> (f64, f64) {
        let millimetres = |width: f64, height: f64| (width / 25.4, height / 25.4);
        match self {
            Self::A0 => millimetres(841.0, 1189.0),
            Self::A1 => millimetres(594.0, 841.0),
            Self::A2 => millimetres(420.0, 594.0),
            Self::A3 => millimetres(297.0, 420.0),
            Self::A4 => millimetres(210.0, 297.0),
            Self::A5 => millimetres(148.0, 210.0),
            Self::A6 => millimetres(105.0, 148.0),
            Self::Letter => (8.5, 11.0),
            Self::Legal => (8.5, 14.0),
            Self::Ledger => (17.0, 11.0),
            Self::Tabloid => (11.0, 17.0),
        }
    }
}

impl Default for Viewport {
    fn default() -> Self {
        Self {
            width: DEFAULT_WIDTH,
            height: DEFAULT_HEIGHT,
            device_scale_factor: 1.0,
        }
    }
}

impl Viewport {
    pub(super) fn validate(&self) -> Result<(), InvalidOption> {
        within(self.width, 320..=7680, "viewport.width")?;
        within(self.height, 200..=4320, "viewport.height")?;
        within(
            self.device_scale_factor,
            1.0..=3.0,
            "viewport.device_scale_factor",
        )
    }
}
