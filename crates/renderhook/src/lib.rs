//! HTML to PDFs and images, with signed webhooks.
