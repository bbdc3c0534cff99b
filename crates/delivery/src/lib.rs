//! One lane a destination: attempts, pacing and results.
