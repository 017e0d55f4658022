//! Having LLVM read a module, and reporting why it cannot.

use std::sync::Arc;

use super::command::ModuleText;
use super::driver::Driver;
use super::request::Request;
use crate::cancel::CancellationToken;
use crate::compile::error::Error;
use crate::input::newer_release_needed;
use crate::llvm::{Action, Format, HOW_TO_GET_NEWER, Invocation, ModuleBuffer, Target, Toolchain};

pub fn read_bitcode(
    driver: &Driver,
    request: &Request,
    engine: &Arc<Toolchain>,
    bytes: Arc<[u8]>,
    cancel: &CancellationToken,
) -> Result<ModuleText, Error> {
    let bitcode = ModuleBuffer::new(Format::Ir, bytes);
    let run = Invocation {
        toolchain: Arc::clone(engine),
        input: bitcode.clone(),
        target: Target::default(),
        action: Action::Disassemble,
        options: Vec::new(),
        use_worker: true,
        timeout: request.timeout,
    };
    let finished = driver.invocations.run(&run, cancel)?;
    if let Some(failure) = &finished.output.failure {
        return Err(describe_rejection(&request.source.name(), &failure.message, "", engine));
    }
    Ok(ModuleText {
        format: Format::Ir,
        text: finished.get_module(Format::Ir).get_text(),
        bitcode: Some(bitcode),
    })
}

/// LLVM's rejection of the file, under the file's name.
pub fn describe_rejection(name: &str, message: &str, text: &str, engine: &Toolchain) -> Error {
    let line = message
        .split_once("<stdin>:")
        .and_then(|(_, location)| location.split(':').next()?.parse().ok());
    let needed =
        [message, text].into_iter().find_map(|text| newer_release_needed(text, engine.release));
    let mut message = if message.starts_with("<stdin>") {
        message.to_owned()
    } else {
        format!("<stdin>: {} refuses it:\n{message}", engine.get_label())
    };
    message = message.replace("<stdin>", name);
    if let Some(needed) = needed {
        message = format!(
            "{message}\nthis IR is newer than {}: use LLVM {needed} or newer: {HOW_TO_GET_NEWER}",
            engine.get_label()
        );
    }
    Error::Input { message, line }
}
