//! Empty kernels that claim registers and LDS, so that LLVM says what it would make of those.

use std::fmt::Write;

use regex::regex;
use rustc_hash::FxHashMap;

/// The VGPRs that a constraint of inline assembly can name.
const INLINE_ASM_VGPRS: u32 = 256;

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct ProbeKernel {
    /// Its calling convention.
    pub convention: String,
    pub attributes: Vec<(&'static str, String)>,
    pub vgprs: u32,
    pub agprs: u32,
    /// Numbered ones. With any, it claims VCC too.
    pub sgprs: u32,
    pub lds_bytes: u32,
    /// It claims every register up to those counts and not just the last, and so LLVM warns of each
    /// that is past the budget.
    pub claims_each: bool,
}

impl ProbeKernel {
    pub fn name(index: usize) -> String {
        format!("probe{index}")
    }

    pub fn with(&self, key: &'static str, value: &str) -> Self {
        let mut changed = self.without(key);
        changed.attributes.push((key, value.to_owned()));
        changed
    }

    pub fn without(&self, key: &str) -> Self {
        let mut changed = self.clone();
        changed.attributes.retain(|(other, _)| *other != key);
        changed
    }

    pub fn attribute(&self, key: &str) -> Option<&str> {
        self.attributes.iter().find(|(other, _)| *other == key).map(|(_, value)| value.as_str())
    }

    pub fn module(kernels: &[Self]) -> String {
        let mut text = String::new();
        for (index, kernel) in kernels.iter().enumerate() {
            let lds =
                (kernel.lds_bytes > 0).then(|| ("amdgpu-lds-size", kernel.lds_bytes.to_string()));
            let attributes = kernel.attributes.iter().chain(&lds);
            let attributes: Vec<String> =
                attributes.map(|(key, value)| format!("\"{key}\"=\"{value}\"")).collect();
            let _ = writeln!(
                text,
                "define {} void @{}() {} {{\n{}  call void asm sideeffect \"; probe\", \"{}\"(), !srcloc !{{i64 {}}}\n  ret void\n}}",
                kernel.convention,
                Self::name(index),
                attributes.join(" "),
                kernel.format_live_values(),
                kernel.clobbers().join(","),
                index + 1,
            );
        }
        text
    }

    /// Whether it claims VGPRs that inline assembly cannot name. Then it keeps more values live than
    /// there are VGPRs, and the count that LLVM allocates is the budget.
    pub fn claims_by_pressure(&self) -> bool {
        self.claims_each && self.vgprs > INLINE_ASM_VGPRS
    }

    fn format_live_values(&self) -> String {
        let values = 0..if self.claims_by_pressure() { self.vgprs + 1 } else { 0 };
        let loads = values
            .clone()
            .map(|index| format!("  %v{index} = load volatile i32, ptr addrspace(1) poison\n"));
        let stores = values
            .map(|index| format!("  store volatile i32 %v{index}, ptr addrspace(1) poison\n"));
        loads.chain(stores).collect()
    }

    fn clobbers(&self) -> Vec<String> {
        let vgprs: u32 = if self.claims_by_pressure() { 0 } else { self.vgprs };
        let banks = [('v', vgprs), ('a', self.agprs), ('s', self.sgprs)].into_iter();
        let numbered = banks.flat_map(|(bank, count)| {
            let first = if self.claims_each { 0 } else { count.saturating_sub(1) };
            (first..count).map(move |number| format!("~{{{bank}{number}}}"))
        });
        numbered.chain((self.sgprs > 0).then(|| "~{vcc}".to_owned())).collect()
    }

    /// For each kernel's index, how many of the VGPRs, AGPRs and SGPRs that it claims are reserved.
    pub fn reserved_in(log: &str) -> FxHashMap<usize, [u32; 3]> {
        let warnings = regex!(r"clobber list contains reserved registers: (.*) at line (\d+)")
            .captures_iter(log);
        let read = |found: regex::Captures| {
            let count = |bank: char| {
                let numbers = found[1].split(", ").filter_map(|name| name.strip_prefix(bank));
                numbers.filter(|number| number.parse::<u32>().is_ok()).count() as u32
            };
            Some((found[2].parse::<usize>().ok()?.checked_sub(1)?, ['v', 'a', 's'].map(count)))
        };
        warnings.filter_map(read).collect()
    }
}
