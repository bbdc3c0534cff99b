//! HTML and options to bytes, in a supervised Chromium that has no network of its own.
//!
//! [`Renderer`] is the way in. `browser` runs the process, `tab` and `pool` keep accounts apart and tabs warm,
//! `page` takes one document from HTML to a capture, and `pdf` and `png` finish the file.

mod browser;
mod failure;
mod fonts;
mod options;
mod page;
mod pdf;
mod png;
mod pool;
mod renderer;
mod tab;

pub use browser::{INSTALL_ADVICE, find_browser, sandbox_is_possible};
pub use failure::{AssetProblem, Category, Failure};
pub use fonts::Script;
pub use options::*;
pub use renderer::{Config, Limits, Rendered, Renderer};
