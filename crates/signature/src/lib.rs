//! Sign and verify Thirds-Signature webhook headers.
