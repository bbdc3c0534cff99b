//! Real documents in real Chromium, checked with poppler, qpdf and pixels.

mod assets;
mod images;
mod isolation;
mod pdfs;
mod scripts;
mod supervision;
mod support;
