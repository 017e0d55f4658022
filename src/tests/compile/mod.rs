//! Running LLVM: releases, options, what-ifs and failures.

mod capture;
mod failures;
mod large_modules;
mod late_failures;
mod libllvm;
mod releases;
mod user_options;
mod what_ifs;
