//! Choosing the engine: the one that the user named, or the best one on this machine.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;

use regex::regex;

use super::process::run_to_completion;
use super::toolchain::find_linked_library;
use super::{Error, Toolchain};
use crate::cancel::CancellationToken;

pub const HOW_TO_GET_LLC: &str = "get one with `rustup component add llvm-tools`, or install LLVM 19 or newer (Debian and Ubuntu: `apt install llvm-22`)";

pub const HOW_TO_GET_NEWER: &str = "name a newer llc or libLLVM with --llvm (apt.llvm.org and conda-forge have the latest, and `rustup update` renews `embedded`)";

const ROCM_LLVM_DIRECTORIES: [&str; 3] =
    ["/opt/rocm/lib/llvm/bin", "/usr/lib/rocm/llvm/bin", "/opt/rocm/llvm/bin"];

/// `choice` is `embedded`, the name or path of an `llc` or a libLLVM, or an LLVM's directory. `worker` is this program.
pub fn find(
    choice: Option<&str>,
    worker: &Path,
    cancel: &CancellationToken,
) -> Result<Toolchain, Error> {
    let found = match choice {
        Some("embedded") => find_embedded(worker, cancel),
        Some(choice) => return find_named(choice, worker, cancel),
        None => find_newest_llc(worker, cancel).or_else(|| find_embedded(worker, cancel)),
    };
    if cancel.is_cancelled() {
        return Err(Error::Cancelled);
    }
    found.ok_or_else(|| {
        let lack = if choice.is_some() { "" } else { "no llc from 19 on has the AMDGPU target, and " };
        Error::Unavailable(format!(
            "found no LLVM: {lack}no Rust toolchain here has a libLLVM to embed. gfxstep needs an llc: {HOW_TO_GET_LLC}"
        ))
    })
}

fn find_named(choice: &str, worker: &Path, cancel: &CancellationToken) -> Result<Toolchain, Error> {
    let path = Path::new(choice);
    if is_library(path) {
        // A bare name is left for the loader to find, unless it is a file in this directory.
        let library = std::path::absolute(path)
            .ok()
            .filter(|file| file.exists())
            .unwrap_or_else(|| path.to_owned());
        return Toolchain::from_library(&library, &file_name(path), worker, cancel);
    }
    let in_directory =
        ["bin/llc", "llc", "lib/llvm/bin/llc", "llvm/bin/llc"].map(|llc| path.join(llc));
    let in_directory = in_directory.into_iter().find(|llc| llc.is_file());
    let llc = which::which(choice).ok().or(in_directory).ok_or_else(|| {
        Error::Unavailable(format!("found no LLVM called `{choice}`: --llvm takes `embedded`, an llc, a libLLVM or a directory with a bin/llc; {HOW_TO_GET_LLC}"))
    })?;
    Toolchain::from_llc(&llc, worker, cancel)
}

/// A clang that the user named.
pub fn named_clang(name: &str) -> Result<PathBuf, String> {
    which::which(name)
        .ok()
        .and_then(|path: PathBuf| std::path::absolute(path).ok())
        .or_else(|| find_installed_clang(name, Path::new("")))
        .ok_or_else(|| format!("found no compiler called `{name}`; --clang names another"))
}

/// The installed clang or hipcc that `name` refers to. A relative path starts in `directory`.
///
/// The result is always a path in an installation, even if `name` is a link to it from elsewhere:
/// clang and hipcc look for configuration files and programs beside the path that they are run by.
pub fn find_installed_clang(name: &str, directory: &Path) -> Option<PathBuf> {
    let is_compiler = |path: &PathBuf| -> bool {
        regex!(r"^((\w+-){3,4}|amd)?clang(\+\+)?(-[0-9.]+)?$|^hipcc$").is_match(&file_name(path))
            && path.is_file()
    };
    let mut compilers = list_installed_directories()
        .into_iter()
        .flat_map(|directory: PathBuf| list_entries(&directory))
        .filter(is_compiler);
    if !name.contains('/') {
        return compilers.find(|compiler: &PathBuf| file_name(compiler) == name);
    }
    let path: PathBuf = directory.join(name);
    let real_path: PathBuf = path.canonicalize().ok()?;
    // All the names of clang are links to one file, and the name selects C or C++.
    let is_cxx = |path: &Path| -> bool { file_name(path).contains("++") };
    compilers
        .filter(|compiler: &PathBuf| {
            compiler.canonicalize().is_ok_and(|path: PathBuf| path == real_path)
        })
        .min_by_key(|candidate: &PathBuf| {
            (
                *candidate != path,
                candidate.file_name() != path.file_name(),
                is_cxx(candidate) != is_cxx(&path),
            )
        })
}

/// Whether `root` is a ROCm whose programs count as installed.
pub fn is_installed_rocm(root: &Path) -> bool {
    let is_same_directory = |installed: &PathBuf| -> bool {
        installed
            .canonicalize()
            .is_ok_and(|path: PathBuf| root.canonicalize().is_ok_and(|root: PathBuf| root == path))
    };
    let hipcc_roots = list_path_directories()
        .into_iter()
        .filter(|directory: &PathBuf| directory.join("hipcc").is_file());
    root.is_absolute()
        && list_rocm_roots()
            .into_iter()
            .chain(hipcc_roots.map(|directory: PathBuf| directory.join("..")))
            .any(|directory: PathBuf| is_same_directory(&directory))
}

/// The program that `clang` is to run for `--offload-arch=native`. The path may not exist.
pub(super) fn find_gpu_detector(clang: &Path) -> PathBuf {
    let own_directory: PathBuf = clang.canonicalize().unwrap_or_default().with_file_name("");
    std::iter::once(own_directory)
        .chain(list_installed_directories())
        .flat_map(|directory: PathBuf| {
            ["offload-arch", "amdgpu-arch"].map(|name: &str| directory.join(name))
        })
        .find(|path: &PathBuf| path.is_absolute() && path.is_file())
        .unwrap_or_else(|| PathBuf::from("/opt/rocm/llvm/bin/amdgpu-arch"))
}

/// The directories on the PATH, then ROCm's.
fn list_installed_directories() -> Vec<PathBuf> {
    let rocm = list_rocm_roots().into_iter().flat_map(|root: PathBuf| {
        ["bin", "lib/llvm/bin", "llvm/bin"].map(|name: &str| root.join(name))
    });
    list_path_directories().into_iter().chain(rocm).collect()
}

fn list_rocm_roots() -> Vec<PathBuf> {
    let under_opt = list_entries(Path::new("/opt"))
        .into_iter()
        .filter(|path: &PathBuf| file_name(path).starts_with("rocm"));
    let configured: Vec<PathBuf> = list_absolute_directories("ROCM_PATH");
    configured.into_iter().chain(under_opt).chain([PathBuf::from("/usr/lib/rocm")]).collect()
}

fn list_path_directories() -> Vec<PathBuf> {
    list_absolute_directories("PATH")
}

/// The search path in the environment `variable`. A relative entry could be inside a project.
pub(super) fn list_absolute_directories(variable: &str) -> Vec<PathBuf> {
    let value: OsString = std::env::var_os(variable).unwrap_or_default();
    std::env::split_paths(&value).filter(|directory: &PathBuf| directory.is_absolute()).collect()
}

/// The clang beside `engine`, else ROCm's, else the newest on the PATH.
pub fn find_clang(engine: Option<&Toolchain>) -> Result<PathBuf, String> {
    let release = |file: &PathBuf| file_name(file).strip_prefix("clang-")?.parse::<u32>().ok();
    let newest = || {
        list_path_directories()
            .into_iter()
            .flat_map(|directory| list_entries(&directory))
            .filter(|path| release(path).is_some())
            .max_by_key(release)
    };
    engine
        .and_then(|engine| engine.find_tool("clang"))
        .or_else(|| ROCM_LLVM_DIRECTORIES.iter().map(|directory| Path::new(directory).join("clang")).find(|directory| directory.is_file()))
        .or_else(newest)
        .or_else(|| ["clang", "amdclang", "hipcc"].iter().find_map(|name| which::which(name).ok()))
        .ok_or_else(|| "compiling source takes clang or hipcc, and there is none here: install ROCm or clang 19 or newer (Debian and Ubuntu: `apt install clang-22`), or name one with --clang".to_owned())
}

/// The llc that was installed with `clang`, else the libLLVM that it links.
pub fn llvm_of(clang: &Path, cancel: &CancellationToken) -> Option<PathBuf> {
    let clang = clang.canonicalize().ok()?;
    let beside = |name: String| Some(clang.with_file_name(name)).filter(|llc| llc.is_file());
    beside(file_name(&clang).replacen("clang", "llc", 1))
        .filter(|llc| *llc != clang)
        .or_else(|| beside("llc".to_owned()))
        .or_else(|| find_linked_library(&clang, cancel))
}

fn find_newest_llc(worker: &Path, cancel: &CancellationToken) -> Option<Toolchain> {
    let rust_tools = list_rust_toolchains()
        .flat_map(|sysroot| list_entries(&sysroot.join("lib/rustlib")))
        .map(|target| target.join("bin"));
    let directories = list_path_directories()
        .into_iter()
        .chain(ROCM_LLVM_DIRECTORIES.map(PathBuf::from))
        .chain(rust_tools);
    let (mut versioned, mut unversioned, mut seen) = (Vec::new(), Vec::new(), Vec::new());
    for file in directories
        .flat_map(|directory| list_entries(&directory))
        .filter(|file| file_name(file).starts_with("llc"))
    {
        let Some(real) = file.canonicalize().ok().filter(|real| !seen.contains(real)) else {
            continue;
        };
        match file_name(&file).strip_prefix("llc-").map(str::parse::<u32>) {
            Some(Ok(release)) => versioned.push((release, file)),
            None if file_name(&file) == "llc" => unversioned.push(file),
            _ => continue,
        }
        seen.push(real);
    }
    versioned.sort_by_key(|(release, _)| std::cmp::Reverse(*release));

    // Only running a plain `llc` tells its age, so those are all tried, at the same time.
    let probe = |llc: &Path| Toolchain::from_llc(llc, worker, cancel).ok();
    std::thread::scope(|threads| {
        let probes: Vec<_> = unversioned.iter().map(|llc| threads.spawn(|| probe(llc))).collect();
        let best_versioned = versioned.iter().find_map(|(_, llc)| probe(llc));
        let engines = best_versioned
            .into_iter()
            .chain(probes.into_iter().filter_map(|probe| probe.join().ok()?));
        engines.min_by_key(|engine| std::cmp::Reverse(engine.release))
    })
}

fn find_embedded(worker: &Path, cancel: &CancellationToken) -> Option<Toolchain> {
    let active = std::iter::once_with(|| find_active_sysroot(cancel)).flatten();
    let mut libraries =
        list_rust_toolchains().chain(active).flat_map(|sysroot| list_entries(&sysroot.join("lib")));
    libraries.find_map(|file| {
        // `libLLVM-NN-rust-*.so` is only a linker script.
        let is_loadable = file_name(&file).starts_with("libLLVM.");
        is_loadable.then(|| Toolchain::from_library(&file, "embedded", worker, cancel).ok())?
    })
}

/// The toolchain that built this program, then those that rustup manages.
fn list_rust_toolchains() -> impl Iterator<Item = PathBuf> {
    let builder = option_env!("CARGO")
        .and_then(|cargo| Path::new(cargo).ancestors().nth(2))
        .map(Path::to_owned);
    let rustup = std::env::var_os("RUSTUP_HOME")
        .map(PathBuf::from)
        .or_else(|| Some(std::env::home_dir()?.join(".rustup")));
    builder.into_iter().chain(
        rustup
            .into_iter()
            .flat_map(|home| list_entries(&home.join("toolchains")).into_iter().rev()),
    )
}

fn find_active_sysroot(cancel: &CancellationToken) -> Option<PathBuf> {
    let mut command = Command::new("rustc");
    // Away from any `rust-toolchain.toml`, which could start a download.
    command.args(["--print", "sysroot"]).current_dir("/").env("RUSTUP_AUTO_INSTALL", "0");
    run_to_completion(command, cancel)
        .ok()
        .filter(|answer| answer.succeeded)
        .map(|answer| answer.output.trim_end().into())
}

fn list_entries(directory: &Path) -> Vec<PathBuf> {
    let mut paths: Vec<_> =
        directory.read_dir().into_iter().flatten().flatten().map(|entry| entry.path()).collect();
    paths.sort_unstable_by(|a, b| a.as_os_str().cmp(b.as_os_str()));
    paths
}

fn is_library(path: &Path) -> bool {
    file_name(path).split('.').skip(1).any(|part| part == "so" || part == "dylib")
}

fn file_name(path: &Path) -> std::borrow::Cow<'_, str> {
    path.file_name().unwrap_or_default().to_string_lossy()
}
