//! A team that runs its customers on Renderhook.

mod event_types;
mod ids_and_keys;
mod import;
mod operational;
mod portal;
mod proxy;
mod svix_stub;
