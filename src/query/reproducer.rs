//! A file and an llc command that reproduce a pass or a what-if without gfxstep.

use std::hash::BuildHasher;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::compile::{Compilation, Error};
use crate::llvm::{Format, Invocation, Pass, Side, Tool};

#[derive(Clone, Debug)]
pub struct Reproducer {
    pub file_name: String,
    /// Its first line is `command`, in a comment.
    pub input: String,
    /// To run in the directory of the file.
    pub command: String,
    /// `command` gives the assembly under the what-if, and not the output of the pass.
    pub gives_assembly: bool,
}

/// Reproduces `pass` on its input, or the failure of LLVM that `pass` causes. If the what-if changes
/// that pass or a later one, LLVM would not do what is shown, so this gives the what-if's assembly.
pub fn build_reproducer(
    compilation: &Compilation,
    function: &str,
    pass: &Pass,
) -> Result<Reproducer, Error> {
    let (module, cancel) = (&compilation.module, &compilation.cancel);
    let gives_assembly: bool = compilation.has_override_from(pass);
    let (text, run): (Arc<str>, Invocation) = if gives_assembly {
        // llc cannot apply a flip or a rule, so its input is the code after the last of them.
        let run: Invocation = compilation.get_assembly_invocation()?;
        let text: Option<Arc<str>> = run.input.as_text().map(Arc::from);
        (text.map_or_else(|| module.disassemble_with_use_order(cancel), Ok)?, run)
    } else if let Some(run) = compilation.find_failing_invocation(pass)? {
        (run.input.as_text().unwrap_or_default().into(), run)
    } else {
        let before = compilation.capture_module(pass, Side::Before)?;
        (
            before.get_text(),
            module
                .create_invocation(before.get_buffer(), module.pipeline.get_isolated_action(pass)),
        )
    };
    let (extension, comment) =
        if run.input.format == Format::Ir { ("ll", ';') } else { ("mir", '#') };
    let tool: &str = if run.get_tool() == Tool::Opt { "opt" } else { "llc" };
    let program: String =
        run.toolchain.find_tool(tool).map_or(tool.into(), |path| path.display().to_string());
    let (arguments, topic) =
        (run.get_arguments(), if gives_assembly { "what-if" } else { &pass.id });

    // The hash gives reproducers of different code different names.
    let hash: u16 = rustc_hash::FxBuildHasher.hash_one((&text, &program, &arguments)) as u16;
    let is_unsafe = |c: char| !c.is_ascii_alphanumeric() && c != '-';
    let stem: String = format!("{function:.60}-{topic}").replace(is_unsafe, "_");
    let file_name: String = format!("{}-{hash:04x}.{extension}", stem.trim_start_matches('-'));
    let operands: [String; 3] = [&file_name, "-o", "-"].map(str::to_owned);
    let command: String = shell_words::join([program].into_iter().chain(arguments).chain(operands));
    let input: String = format!("{comment} {command}\n{text}");
    Ok(Reproducer { file_name, input, command, gives_assembly })
}

impl Reproducer {
    /// Never overwrites a file with other content.
    pub fn write(&self, directory: &Path) -> io::Result<PathBuf> {
        let path: PathBuf = directory.join(&self.file_name);
        if !std::fs::read(&path).is_ok_and(|existing| existing == self.input.as_bytes()) {
            std::fs::File::create_new(&path)?.write_all(self.input.as_bytes())?;
        }
        Ok(path)
    }
}
