//! One child process: fed, drained, timed and reaped. None outlives this program.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::os::unix::process::CommandExt;
use std::process::{ChildStderr, Command, ExitStatus, Stdio};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use rustix::process::{Pid, Resource, Rlimit, Signal};

use super::Error;
use super::limiter::Limiter;
use crate::cancel::{CancellationToken, Priority};
use crate::parallel::get_core_count;

const CANCEL_LATENCY: Duration = Duration::from_millis(10);
/// How long an LLVM that is out of time gets to say which pass it is in.
const ABORT_GRACE_PERIOD: Duration = Duration::from_secs(1);

/// LLVM writes each dump by itself. Waking for every one costs both sides more than reading it.
const MIN_READ_BYTES: usize = 1 << 15;
const READ_DELAY: Duration = Duration::from_millis(2);

/// A stepper may run only while LLVM runs the same pass, so one core still gets two processes.
const MIN_PROCESS_LIMIT: usize = 2;

static LIMITER: Limiter = Limiter::new();
/// The process group of every running child.
static GROUPS: Mutex<Vec<Pid>> = Mutex::new(Vec::new());

pub(super) struct ProcessExit {
    pub status: ExitStatus,
    pub timed_out: bool,
    pub stdout: Vec<u8>,
}

/// Runs `command` on `stdin`, and hands over each line of its standard error as it comes.
pub(super) fn run(
    mut command: Command,
    stdin: &[u8],
    time_limit: Duration,
    cancel: &CancellationToken,
    on_line: &mut (dyn FnMut(&str) + Send),
) -> Result<ProcessExit, Error> {
    let program = command.get_program().to_string_lossy().into_owned();
    let cannot_run =
        |error: io::Error| Error::Unavailable(format!("cannot run {program}: {error}"));
    let _permit =
        LIMITER.acquire(get_core_count().max(MIN_PROCESS_LIMIT), cancel).ok_or(Error::Cancelled)?;
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    command.env("LLVM_DISABLE_SYMBOLIZATION", "1").process_group(0);
    configure_child(&mut command, cancel.get_priority());
    let mut child = {
        let mut groups = GROUPS.lock();
        let child = command.spawn().map_err(cannot_run)?;
        groups.push(Pid::from_child(&child));
        child
    };
    let group = Pid::from_child(&child);
    let (input, output, errors) = (child.stdin.take(), child.stdout.take(), child.stderr.take());

    errors.iter().for_each(widen_pipe);

    let mut stdout = Vec::new();
    let timed_out = std::thread::scope(|threads| {
        // Nothing is sent: the channel closes once both pipes have been read to their end.
        let (reading_errors, drained) = mpsc::channel::<()>();
        let (reading_output, stdout) = (reading_errors.clone(), &mut stdout);
        // A child that stops reading has failed, and says why itself.
        threads.spawn(move || input.map(|mut pipe| pipe.write_all(stdin)));
        threads.spawn(move || {
            let _ = output.map(|mut pipe| pipe.read_to_end(stdout));
            drop(reading_output);
        });
        threads.spawn(move || {
            let _ = errors.map(|pipe| for_each_line(pipe, on_line));
            drop(reading_errors);
        });
        wait_with_timeout(group, &drained, time_limit, cancel)
    });
    let status = child.wait();
    GROUPS.lock().retain(|&running| running != group);
    if cancel.is_cancelled() {
        return Err(Error::Cancelled);
    }
    Ok(ProcessExit { status: status.map_err(cannot_run)?, timed_out, stdout })
}

/// Waits for the child's pipes to close. Returns whether it ran out of time.
fn wait_with_timeout(
    group: Pid,
    drained: &mpsc::Receiver<()>,
    time_limit: Duration,
    cancel: &CancellationToken,
) -> bool {
    let started = Instant::now();
    let mut timed_out = false;
    while drained.recv_timeout(CANCEL_LATENCY) == Err(RecvTimeoutError::Timeout) {
        if cancel.is_cancelled()
            || started.elapsed() > time_limit.saturating_add(ABORT_GRACE_PERIOD)
        {
            signal(group, Signal::KILL);
        } else if started.elapsed() > time_limit && !timed_out {
            // LLVM's crash handler flushes its dumps and names the running pass.
            signal(group, Signal::ABORT);
            timed_out = true;
        }
    }
    timed_out
}

fn for_each_line(pipe: impl Read, on_line: &mut dyn FnMut(&str)) -> io::Result<()> {
    let mut reader = BufReader::with_capacity(1 << 16, pipe);
    let mut lines = Vec::new();
    // Decoding what has come all at once is several times faster than a line at a time.
    while !reader.fill_buf()?.is_empty() {
        lines.clear();
        lines.extend_from_slice(reader.buffer());
        reader.consume(lines.len());
        if !lines.ends_with(b"\n") {
            reader.read_until(b'\n', &mut lines)?;
        }
        if lines.len() < MIN_READ_BYTES {
            std::thread::sleep(READ_DELAY);
        }
        lines.pop_if(|last| *last == b'\n');
        let (text, mut start) = (encoding_rs::UTF_8.decode_without_bom_handling(&lines).0, 0);
        for end in memchr::memchr_iter(b'\n', text.as_bytes()).chain([text.len()]) {
            on_line(&text[std::mem::replace(&mut start, end + 1)..end]);
        }
    }
    Ok(())
}

/// Kills every running child with all that it started. For the way out of the program.
pub fn kill_children() {
    for &group in GROUPS.lock().iter() {
        signal(group, Signal::KILL);
    }
}

fn signal(group: Pid, signal: Signal) {
    // It fails only if the group has already ended.
    let _ = rustix::process::kill_process_group(group, signal);
}

/// Lets LLVM print on while a large dump is being filed. A refusal only leaves the pipe as it was.
fn widen_pipe(pipe: &ChildStderr) {
    #[cfg(target_os = "linux")]
    let _ = rustix::pipe::fcntl_setpipe_size(pipe, 1 << 20);
}

/// Has the child leave no core file. On Linux it also dies with us even if we are killed outright,
/// and gets fixed addresses: LLVM names some values in the order of their pointers.
#[allow(unsafe_code)]
fn configure_child(command: &mut Command, priority: Priority) {
    let niceness: i32 = match priority {
        Priority::Background => 15,
        Priority::Normal => 7,
        Priority::Command | Priority::Interactive => 0,
    };
    // SAFETY: the calls are async-signal-safe, and the closure allocates nothing.
    unsafe {
        command.pre_exec(move || {
            // A sandbox may refuse any of these, and LLVM runs well enough without.
            let _ = rustix::process::nice(niceness);
            let _ = rustix::process::setrlimit(
                Resource::Core,
                Rlimit { current: Some(0), maximum: Some(0) },
            );
            #[cfg(target_os = "linux")]
            {
                let _ = rustix::process::set_parent_process_death_signal(Some(Signal::KILL));
                libc::personality(libc::ADDR_NO_RANDOMIZE as libc::c_ulong);
            }
            Ok(())
        });
    }
}

/// Everything that a short, helpful program prints, if it can be run.
pub(super) fn run_to_completion(
    command: Command,
    cancel: &CancellationToken,
) -> Result<CommandOutput, Error> {
    let mut errors = String::new();
    let exit = run(command, b"", Duration::from_secs(20), cancel, &mut |line| {
        errors.extend([line, "\n"]);
    })?;
    Ok(CommandOutput {
        succeeded: exit.status.success(),
        output: String::from_utf8_lossy(&exit.stdout).into_owned(),
        errors,
    })
}

pub(super) struct CommandOutput {
    pub succeeded: bool,
    pub output: String,
    pub errors: String,
}
