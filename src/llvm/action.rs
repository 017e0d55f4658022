//! What an invocation of LLVM does.

use serde::{Deserialize, Serialize};

use super::buffer::Format;
use super::pass_list::PassList;

/// Every target's pipeline has this pass at every level. Starting and stopping before it runs nothing.
pub(super) const ANY_PASS: &str = "unreachableblockelim";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Side {
    Before,
    After,
}

/// A point in the pipeline. `pass` is `P` or `P,N`.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct PassPoint {
    pub side: Side,
    pub pass: String,
}

/// A point at which the module is printed, and the form that its code has there.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct PrinterPoint {
    pub point: PassPoint,
    pub format: Format,
}

impl PassPoint {
    /// The name of the pass, and the number of its instance from 0.
    pub(super) fn split_instance(&self) -> (&str, usize) {
        let (name, instance): (&str, &str) = self.pass.split_once(',').unwrap_or((&self.pass, "0"));
        (name, instance.parse().unwrap_or_default())
    }

    pub(super) fn format_option(&self, verb: &str) -> String {
        let side = if self.side == Side::Before { "before" } else { "after" };
        format!("-{verb}-{side}={}", self.pass)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Action {
    /// Gives assembly, or with a `stop`, a MIR file.
    Compile { start: Option<PassPoint>, stop: Option<PassPoint> },
    /// Stops at an IR pass, and gives the IR with the order of each value's uses. Before LLVM 22
    /// only the worker can; an llc then gives the IR without that order.
    OrderedIr { start: Option<PassPoint>, stop: PassPoint },
    /// As `Compile`, but with `leading_passes` in front, and also giving the module at each of
    /// `printers`. Only the worker can.
    Instrumented {
        start: Option<PassPoint>,
        leading_passes: Vec<String>,
        printers: Vec<PrinterPoint>,
        stop: Option<PassPoint>,
    },
    /// Parses and verifies, and gives a MIR file of what was read.
    Normalize,
    /// Gives bitcode as IR text, or as a MIR file, with the module's own target.
    Disassemble,
    /// Gives IR text or a MIR file, whichever it was given.
    List(PassList),
    /// opt's `-passes`.
    IrPasses(String, Purpose),
}

impl Action {
    /// Reads the module, and gives it as IR text with the order of each value's uses.
    pub fn print_with_use_order() -> Self {
        let point: PassPoint = PassPoint { side: Side::Before, pass: ANY_PASS.to_owned() };
        Self::OrderedIr { start: Some(point.clone()), stop: point }
    }
}

/// Why IR passes are run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Purpose {
    /// For what they print.
    Printout,
    /// For the module that they leave.
    Module,
    /// The same, starting from the module without its debug information.
    StrippedModule,
}
