//! HTML and options to bytes, in a supervised Chromium.
