//! Running the stepper of one pass on given code.

use std::sync::{Arc, mpsc};

use rustc_hash::FxHashMap;

use super::analyses::collect_analyses;
use crate::compile::context::CompileContext;
use crate::compile::error::Error;
use crate::compile::module_state::ModuleState;
use crate::compile::what_if::WhatIf;
use crate::llvm::{Pass, Side};
use crate::parallel::join;
use crate::steppers::{Answers, Job, Need, Stepped, Stepper, Unsteppable};
use crate::trace::{FIRST_STEPS, MAX_STEPS};

/// The longest function that a stepper is given. It takes about 2 kB of memory for each line.
const MAX_LINES: usize = 500_000;

pub struct PassStepper<'a> {
    pub context: &'a CompileContext,
    pub stepper: &'a dyn Stepper,
    pub pass: &'a Pass,
    /// The index of the first pass of the segment that leads up to `pass`.
    pub first_pass: usize,
    /// Gives LLVM's module on one side of a pass.
    pub capture_module: fn(&CompileContext, &Pass, Side) -> Result<Arc<ModuleState>, Error>,
}

impl PassStepper<'_> {
    /// `input` with every function stepped under the rules and flips of `overrides`.
    pub fn step_module(
        &self,
        overrides: &WhatIf,
        input: &ModuleState,
    ) -> Result<Arc<ModuleState>, Error> {
        let mut outputs: FxHashMap<&str, String> = FxHashMap::default();
        for function in input.list_functions() {
            let stepped: Stepped = self.step_function(overrides, input, function)?;
            if let Some(fault) = stepped.trace.fault() {
                let (pass, fault) = (&self.pass.id, &fault.text);
                return Err(Error::Fault(format!(
                    "{pass} ends in a fault on @{function}: {fault}"
                )));
            }
            outputs.extend(stepped.code().map(|code: &str| (function, code.to_owned())));
        }
        Ok(Arc::new(input.replace_functions(&outputs)))
    }

    /// Steps `function` to the end. More than `MAX_STEPS` steps are an error.
    pub fn step_function(
        &self,
        overrides: &WhatIf,
        input: &ModuleState,
        function: &str,
    ) -> Result<Stepped, Error> {
        let (stepped, _) = self.step_truncated(overrides, input, function)?;
        if stepped.trace.is_cut_short {
            return Err(Error::too_many_steps(&self.context.module.name, function, self.pass));
        }
        Ok(stepped)
    }

    /// Steps `function`, truncating the trace at `MAX_STEPS`. Also returns the analyses it was given.
    pub fn step_truncated(
        &self,
        overrides: &WhatIf,
        input: &ModuleState,
        function: &str,
    ) -> Result<(Stepped, Answers), Error> {
        let Self { context, stepper, pass, first_pass, capture_module } = *self;
        let (module, name) = (&context.module, &context.module.name);
        let code =
            input.get_code(function).ok_or_else(|| Error::missing_function(function, pass))?;
        if code.text.lines().count() > MAX_LINES {
            return Err(Error::PastLimit(format!(
                "{name}: {} on @{function} gets more than the limit of {MAX_LINES} lines",
                pass.id
            )));
        }
        let (cpu, features) = module.get_cpu_and_features(function, &input.module);
        let earlier = module.pipeline.passes.get(first_pass..pass.index).unwrap_or_default();
        let job: Job = Job {
            function,
            pass_run: &pass.id,
            input: code,
            cpu,
            features: &features,
            llvm_args: &[
                module.base.options.clone(),
                context.what_if().options.iter().cloned().collect(),
                module.pipeline.get_pass_options(pass),
            ]
            .concat(),
            earlier_passes: &earlier.iter().map(|pass| pass.name.as_str()).collect::<Vec<_>>(),
            settings: &context.get_settings(overrides),
            flips: &overrides.flips,
            kept_steps: FIRST_STEPS,
            cancel: &context.cancel,
        };
        let requests: Vec<Need> = stepper.needs(&job);
        let (sender, receiver) = mpsc::channel();
        let analyses: Answers = Answers::awaited(move || receiver.recv().ok());
        // It owns `sender`, so that the stepper's wait ends however this does.
        let collect = || {
            let sender = sender;
            // The results do not depend on the order of uses, so every what-if shares them.
            let before: Arc<ModuleState> = capture_module(context, pass, Side::Before)?;
            let capture_output = || capture_module(context, pass, Side::After);
            collect_analyses(context, &requests, (&before, &capture_output), function, pass)
                .map(|results: Answers| drop(sender.send(results)))
        };
        let run = |job: &Job| {
            stepper.run(job, &analyses).map_err(|reason: Unsteppable| {
                Error::Unavailable(match reason {
                    Unsteppable::Malformed(_) => format!(
                        "{name}: the stepper cannot read @{function} as LLVM printed it, at {reason}"
                    ),
                    Unsteppable::NotAccepted(_) => {
                        format!("{name}: {} does not accept @{function}: {reason}", pass.id)
                    }
                })
            })
        };
        let (collected, stepped) =
            if requests.is_empty() { (collect(), run(&job)) } else { join(collect, || run(&job)) };
        let mut stepped: Stepped = collected.and(stepped)?;
        if stepped.trace.unkept_steps > 0 && !stepped.trace.is_cut_short {
            stepped = run(&Job { kept_steps: MAX_STEPS, ..job })?;
        }
        if context.cancel.is_cancelled() {
            return Err(Error::Cancelled);
        }
        Ok((stepped, analyses))
    }
}
