//! A team that runs its customers on Renderhook.

mod ids_and_keys;
mod portal;
