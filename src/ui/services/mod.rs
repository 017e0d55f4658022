//! Components that have no area on the screen.

mod reload;
mod reproducer;

use super::component::Component;
use crate::session::TaskQueue;

pub fn create_services(tasks: &TaskQueue) -> Vec<Box<dyn Component>> {
    vec![Box::new(reload::Reloader::new(tasks)), Box::new(reproducer::ReproducerWriter::new(tasks))]
}
