//! Ids, events, destinations and the pure delivery rules.
