//! Bounded Jinja evaluation, data schemas and the design gallery.
