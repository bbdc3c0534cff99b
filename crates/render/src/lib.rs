//! HTML and options to bytes, in a supervised Chromium that has no network of its own.
//!
//! [`Renderer`] is the entry point. `browser` runs and watches the processes, `tab` and `pool` keep accounts apart and
//! tabs warm, `page` takes one document from HTML to a capture, and `pdf` and `png` finish the file.

mod browser;
mod canvas;
mod config;
mod factur_x;
mod failure;
mod fonts;
mod html;
mod options;
mod origin;
mod page;
mod pdf;
mod png;
mod pool;
mod renderer;
mod tab;

pub use browser::{INSTALL_ADVICE, SANDBOX_ADVICE, find_browser};
pub use config::{Config, Limits};
pub use factur_x::factur_x_faults;
pub use failure::{AssetProblem, Category, Failure};
pub use fonts::Script;
pub use html::default_brand_kit;
pub use options::*;
pub use pdf::worker as pdf_worker;
pub use renderer::{Rendered, Renderer};
