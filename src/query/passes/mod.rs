//! `passes`: each function's timeline, with the peak register pressure after each pass.

pub mod text;

use std::sync::Arc;

use super::registers::{Peak, PeakMeter, compute_peaks};
use crate::compile::{Compilation, Error, for_each_timeline};
use crate::timeline::Timeline;

/// Calls `consume` for `function`, or for every function. It gets one peak for each timeline entry.
pub fn for_each_pass_list<E: From<Error>>(
    compilation: &Compilation,
    function: Option<&str>,
    mut consume: impl FnMut(&str, &Timeline, &[Option<Peak>]) -> Result<(), E>,
) -> Result<(), E> {
    let function: &str = match (function, &compilation.module.functions[..]) {
        (Some(function), _) => function,
        (None, [only]) => only,
        (None, _) => {
            return for_each_timeline(compilation, |function, timeline| {
                consume(function, &timeline, &compute_peaks(compilation, &timeline)?)
            });
        }
    };
    // Pressure is measured while LLVM is still running.
    let mut meter: PeakMeter = PeakMeter::default();
    let measure = |partial: &Timeline| drop(meter.measure_timeline(compilation, partial));
    let timeline: Arc<Timeline> = compilation.stream_timeline(function, measure)?;
    consume(function, &timeline, &meter.measure_timeline(compilation, &timeline)?)
}
