//! Real documents in real Chromium, checked with poppler, qpdf and pixels.

mod assets;
mod completeness;
mod images;
mod isolation;
mod margins;
mod overflow;
mod pdfs;
mod reuse;
mod scripts;
mod settling;
mod shared_processes;
mod sources;
mod supervision;
mod support;
