//! The terminal UI. Imports point down this list.
//!
//! - `event_loop` owns the terminal and sleeps until a key, signal, save or finished task wakes it.
//! - `app` dispatches events and commands to the components, and draws them by `layout`.
//! - `panes` and `overlays` hold one directory for each, and none imports another. `services` are
//!   components with no area, and `bars` the lines around the panes.
//! - `component` has their traits, and `widgets` what they draw with.
//! - `model` is the selection and the results that components share.
//! - `navigation` and `text` are pure helpers.
//!
//! The UI thread never waits for LLVM, and nothing here names a pass.

mod app;
mod bars;
mod component;
mod event_loop;
mod layout;
mod model;
mod navigation;
mod overlays;
mod panes;
mod search;
mod services;
mod terminal;
mod text;
mod widgets;

pub use event_loop::{Launch, run};
pub use navigation::Breakpoint;
