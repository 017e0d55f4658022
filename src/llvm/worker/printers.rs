//! Printing the module at several points of one compile, each to a stream of its own.
//!
//! For machine code, LLVM's MIR printer is inserted beside the pass. For IR, see `checkpoints`.

use std::ffi::c_int;
use std::io::Read;
use std::os::fd::IntoRawFd;
use std::ptr::null_mut;
use std::thread::JoinHandle;

use super::library::{Handle, call};
use super::pass_manager::{add_pass, create_mir_printer, find_pass_info, get_pass_info};
use crate::llvm::{Format, PassPoint, PrinterPoint, Side};

pub struct Printers(Vec<Printer>);

struct Printer {
    location: PrinterPoint,
    pass_info: Handle,
    /// How many instances of its pass have been added.
    instance_count: usize,
    stream: Handle,
    reader: JoinHandle<Vec<u8>>,
}

impl Printers {
    pub fn new(locations: &[PrinterPoint]) -> Result<Self, String> {
        locations.iter().map(Printer::new).collect::<Result<_, _>>().map(Self)
    }

    /// Adds `pass` to `manager`, with a MIR printer on each side that has one.
    pub fn add_pass(&mut self, manager: Handle, pass: Handle) -> Result<(), String> {
        let info: Handle = get_pass_info(pass)?;
        let mut passes: Vec<Handle> = vec![pass];
        for printer in self.0.iter_mut().filter(|printer| printer.pass_info == info) {
            let PrinterPoint { point, format } = &printer.location;
            if *format == Format::Mir
                && !info.is_null()
                && point.split_instance().1 == printer.instance_count
            {
                let index: usize = if point.side == Side::Before { 0 } else { passes.len() };
                passes.insert(index, create_mir_printer(printer.stream)?);
            }
            printer.instance_count += 1;
        }
        passes.into_iter().try_for_each(|pass: Handle| add_pass(manager, pass))
    }

    /// The points whose code is IR, each with its stream.
    pub fn list_ir_points(&self) -> Vec<(PassPoint, Handle)> {
        let printers = self.0.iter().filter(|printer| printer.location.format == Format::Ir);
        printers.map(|printer: &Printer| (printer.location.point.clone(), printer.stream)).collect()
    }

    /// What was written to each stream, once the passes have run.
    pub fn finish(self) -> Result<Vec<Vec<u8>>, String> {
        let outputs = self.0.into_iter().map(|printer: Printer| {
            call!("_ZN4llvm14raw_fd_ostream5closeEv", (printer.stream => Handle))?;
            let mut output: Vec<u8> = printer.reader.join().unwrap_or_default();
            // A child that crashed while printing has left no terminator.
            let is_complete: bool = printer.location.format == Format::Mir
                || output.pop_if(|last: &mut u8| *last == 0).is_some();
            Ok(if is_complete { output } else { Vec::new() })
        });
        outputs.collect()
    }
}

impl Printer {
    fn new(location: &PrinterPoint) -> Result<Self, String> {
        let pass_info: Handle = find_pass_info(location.point.split_instance().0)?;
        let (mut pipe, writer) = std::io::pipe().map_err(|error| error.to_string())?;
        // Several times the size of a `raw_fd_ostream`.
        let stream: Handle = vec![null_mut::<()>(); 64].leak().as_mut_ptr().cast();
        let (closes, is_unbuffered, kind): (bool, bool, c_int) = (true, false, 0);
        call!(
            "_ZN4llvm14raw_fd_ostreamC1EibbNS_11raw_ostream11OStreamKindE",
            (stream => Handle, writer.into_raw_fd() => c_int, closes => bool, is_unbuffered => bool, kind => c_int)
        )?;
        let reader: JoinHandle<Vec<u8>> = std::thread::spawn(move || {
            let mut output: Vec<u8> = Vec::new();
            pipe.read_to_end(&mut output).map_or(Vec::new(), |_| output)
        });
        Ok(Self { location: location.clone(), pass_info, instance_count: 0, stream, reader })
    }
}
