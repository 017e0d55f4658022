//! Opening the two sides of a comparison, one of which may be too old for the other's IR.

use std::sync::Arc;

use super::driver::Driver;
use super::module::LoadedModule;
use super::open::open_module;
use super::request::Request;
use crate::cancel::CancellationToken;
use crate::code::Language;
use crate::compile::error::Error;
use crate::input::{
    Build, Content, Source, Translated, downgrade_triple, find_outdated_attributes, translate_code,
};
use crate::llvm::{Target, Toolchain};
use crate::parallel::join;

/// One side of a comparison.
#[derive(Clone)]
pub struct Opened {
    pub module: Arc<LoadedModule>,
    /// What was done to the file so that this side's LLVM reads it.
    pub note: Option<String>,
}

pub fn open_pair(
    driver: &Driver,
    requests: [&Request; 2],
    cancel: &CancellationToken,
) -> Result<[Opened; 2], Error> {
    let open = |side: usize| open_checked(driver, requests[side], cancel);
    let (left, right) = join(|| open(0), || open(1));
    let left: Opened = match &right {
        Ok(right) => translate_if_needed(driver, requests[0], left, right, cancel)?,
        Err(_) => Opened { module: left?, note: None },
    };
    let right: Opened = finish_other_side(driver, requests[1], right, &left.module, cancel)?;
    Ok([left, right])
}

/// The other side of a comparison with `open`.
pub fn open_other_side(
    driver: &Driver,
    request: &Request,
    open: &LoadedModule,
    cancel: &CancellationToken,
) -> Result<Opened, Error> {
    finish_other_side(driver, request, open_checked(driver, request, cancel), open, cancel)
}

/// Where that side has an LLVM of its own, `--llvm` would not change it, so no error says so.
fn finish_other_side(
    driver: &Driver,
    request: &Request,
    attempt: Result<Arc<LoadedModule>, Error>,
    open: &LoadedModule,
    cancel: &CancellationToken,
) -> Result<Opened, Error> {
    let mut opened = translate_if_needed(driver, request, attempt, open, cancel);
    if let Err(Error::Input { message, .. } | Error::Unavailable(message)) = &mut opened
        && request.llvm != open.request.llvm
    {
        *message = message.replace(" --llvm", " --against");
    }
    opened
}

/// A large module is not read by LLVM when it is opened.
fn open_checked(
    driver: &Driver,
    request: &Request,
    cancel: &CancellationToken,
) -> Result<Arc<LoadedModule>, Error> {
    let module = open_module(driver, request, cancel)?;
    module.read_module(&module.full_module, cancel)?;
    Ok(module)
}

/// `attempt` is the result of opening `request` as it is. It stands, unless the IR is in the
/// syntax of `other`'s LLVM, which this side's LLVM rejects or would misread.
fn translate_if_needed(
    driver: &Driver,
    request: &Request,
    attempt: Result<Arc<LoadedModule>, Error>,
    other: &LoadedModule,
    cancel: &CancellationToken,
) -> Result<Opened, Error> {
    let engine: Arc<Toolchain> = match &attempt {
        Ok(module) => Arc::clone(&module.base.toolchain),
        Err(Error::Input { .. }) => driver.find_toolchain(request, cancel)?,
        Err(error) => return Err(error.clone()),
    };
    let is_older: bool = engine.release < other.get_toolchain_release();
    let has_outdated_attribute = |module: &Arc<LoadedModule>| {
        !find_outdated_attributes(
            &module.source_module.get_text(),
            other.get_toolchain_release(),
            engine.release,
        )
        .is_empty()
    };
    let needs_translation: bool = is_older || attempt.as_ref().is_ok_and(has_outdated_attribute);
    let translated: Option<(Request, Translated)> = if needs_translation {
        translate_request(request, other, engine.release, cancel)?
    } else {
        None
    };
    let is_needed =
        |(_, code): &(Request, Translated)| attempt.is_err() || code.has_ignored_construct;
    let Some((request, code)) = translated.filter(is_needed) else {
        return attempt.map(|module| Opened { module, note: None });
    };
    match open_checked(driver, &request, cancel) {
        Ok(module) => {
            let changes: String = code.labels.join(", ");
            let note: String =
                format!("the IR was translated for {}: {changes}", engine.get_label());
            Ok(Opened { module, note: Some(note) })
        }
        Err(Error::Input { message, line }) => {
            let (target, source): (String, String) =
                (engine.get_label(), other.get_toolchain_label());
            let message: String = format!(
                "{message}\ncannot compare: {source} reads this IR, and gfxstep cannot translate it for {target}"
            );
            Err(Error::Input { message, line })
        }
        Err(error) => Err(error),
    }
}

/// `request` with its IR in the syntax of `release`, or `None` if its input is not IR.
fn translate_request(
    request: &Request,
    other: &LoadedModule,
    release: u32,
    cancel: &CancellationToken,
) -> Result<Option<(Request, Translated)>, Error> {
    let mut request: Request = request.clone();
    let is_same_file = request.source.name() == other.name && other.language == Language::Ir;
    let target: &Target = &other.base.target;
    let triple: String = downgrade_triple(&target.triple);
    let is_self_contained: bool =
        !is_same_file || other.provenance.triton.is_none() && triple == target.triple;
    let original: Arc<str> =
        match request.get_source_file().is_none().then(|| request.source.read()) {
            Some(Ok(Content::Ir(text))) if is_self_contained => text.into(),
            // Only the other side can read the input, and knows the target and options that came with it.
            _ if is_same_file => {
                let given = std::mem::take(&mut request.llvm_args);
                request.triple = Some(request.triple.as_deref().map_or(triple, downgrade_triple));
                request.cpu.get_or_insert_with(|| target.cpu.clone());
                request.features.get_or_insert_with(|| target.features.clone());
                let implied = other
                    .base
                    .options
                    .iter()
                    .filter(|option| !other.request.llvm_args.contains(option));
                request.add_llvm_args(implied.cloned().chain(given))?;
                other.disassemble_with_use_order(cancel)?
            }
            _ => return Ok(None),
        };
    let code: Translated = translate_code(&original, other.get_toolchain_release(), release);
    request.build = Build::default();
    request.source =
        Source::Memory { name: request.source.name(), bytes: code.text.as_bytes().into() };
    Ok(Some((request, code)))
}
