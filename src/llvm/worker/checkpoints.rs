//! Printing the whole IR module at a point of the pipeline, without changing the compile.
//!
//! A printer pass would split the function pass manager, and so change which analyses are reused.
//! When the first function reaches the point, the process forks instead. The child takes the other
//! functions to the same point, skips every later pass, and prints the module.

use std::cell::{Cell, RefCell};

use super::hooks::{Observer, ScheduledPass, Unit};
use super::library::Handle;
use super::pass_manager::{find_pass_info, flush_stream, get_pass_info, print_module, write_text};
use crate::llvm::{PassPoint, Side};

struct Checkpoint {
    /// The index of a hooked pass.
    index: usize,
    side: Side,
    stream: Handle,
}

pub struct Checkpoints {
    passes: Vec<ScheduledPass>,
    module: Handle,
    /// Whether LLVM has reported an error, after which a module is not to be relied on.
    has_failed: fn() -> bool,
    pending: RefCell<Vec<Checkpoint>>,
    /// In a child: the index of the first pass to skip, and the stream to print to.
    stop: Cell<Option<(usize, Handle)>>,
}

impl Checkpoints {
    /// A point inside a manager of loop or region passes is left out, and prints nothing.
    pub fn new(
        passes: Vec<ScheduledPass>,
        points: Vec<(PassPoint, Handle)>,
        (module, has_failed): (Handle, fn() -> bool),
    ) -> Self {
        let resolve = |(point, stream): (PassPoint, Handle)| {
            let (name, instance): (&str, usize) = point.split_instance();
            let info: Handle = find_pass_info(name).ok().filter(|info| !info.is_null())?;
            let indices = 0..passes.len();
            let index: usize =
                indices.filter(|&i| get_pass_info(passes[i].handle) == Ok(info)).nth(instance)?;
            let ScheduledPass { unit, parent, .. } = passes[index];
            if unit != Unit::Blocks {
                return Some(Checkpoint { index, side: point.side, stream });
            }
            let neighbor: usize = if point.side == Side::Before { index - 1 } else { index + 1 };
            let is_outermost: bool = passes.get(neighbor).is_none_or(|pass| pass.parent != parent);
            Some(Checkpoint { index: parent.filter(|_| is_outermost)?, side: point.side, stream })
        };
        let pending: RefCell<Vec<Checkpoint>> =
            RefCell::new(points.into_iter().filter_map(resolve).collect());
        Self { passes, module, has_failed, pending, stop: Cell::default() }
    }

    /// Forks for each checkpoint on this side of the pass at `index`, and waits for the child.
    fn take_checkpoints(&self, index: usize, side: Side) {
        let is_here =
            |checkpoint: &mut Checkpoint| (checkpoint.index, checkpoint.side) == (index, side);
        let reached: Vec<Checkpoint> = self.pending.borrow_mut().extract_if(.., is_here).collect();
        for Checkpoint { stream, .. } in reached {
            // SAFETY: the other threads only read pipes, and the child ends in `_exit`.
            unsafe {
                let child: libc::pid_t = libc::fork();
                if child == 0 {
                    // The parent prints the same messages.
                    libc::dup2(
                        libc::open(c"/dev/null".as_ptr(), libc::O_WRONLY),
                        libc::STDERR_FILENO,
                    );
                    self.pending.take();
                    let first_skipped: usize = index + usize::from(side == Side::After);
                    return self.stop.set(Some((first_skipped, stream)));
                }
                if child > 0 {
                    libc::waitpid(child, std::ptr::null_mut(), 0);
                }
            }
        }
    }
}

impl Observer for Checkpoints {
    fn run_pass(&self, index: usize, _: Handle, run: &dyn Fn() -> bool) -> bool {
        self.take_checkpoints(index, Side::Before);
        let has_changed: bool = self.stop.get().is_none_or(|(first, _)| index < first) && run();
        self.take_checkpoints(index, Side::After);
        if let Some((_, stream)) = self.stop.get().filter(|_| self.passes[index].parent.is_none()) {
            let is_printed: bool = !(self.has_failed)()
                && print_module(self.module, stream, false)
                    .and_then(|()| write_text(stream, "\0"))
                    .and_then(|()| flush_stream(stream))
                    .is_ok();
            // SAFETY: `_exit` has no preconditions. It leaves the parent's buffers unwritten.
            unsafe { libc::_exit((!is_printed).into()) }
        }
        has_changed
    }
}
