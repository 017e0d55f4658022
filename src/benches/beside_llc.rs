//! gfxstep beside plain llc, in one run: `cargo bench --bench beside-llc [-- WIDE MANY MANY_TIMES_TEN]`.
//!
//! With no files it generates the three modules. `--ui` times only the UI.
//! `--searches KERNEL[@GPU]...` times only `tune` and `compare`, on those files.
//! `LLC` names the llc, and `AGAINST` the other side for `compare`: `llc-22` and `llc-21` by default.
//! `GFXSTEP` names another build to time.
#![allow(clippy::unwrap_used, clippy::panic)]

mod given;
#[path = "../tests/generators/large_modules.rs"]
mod large_modules;
#[path = "../tests/support/terminal.rs"]
#[allow(dead_code, reason = "the tests use more of it")]
mod terminal;

use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use gfxstep::input::Hints;
use terminal::Terminal;
use wait4::Wait4;

const ANY_STEP: &str = "\n step ";
const SMALL_KERNEL: &str = include_str!("../../examples/byte-loop.ll");

#[derive(Clone, Copy)]
struct Cost {
    seconds: f64,
    /// User and system seconds, with those of its children.
    processor: f64,
    /// Of the largest process.
    mebibytes: f64,
}

impl Cost {
    fn median(costs: &[Self]) -> Self {
        Self {
            seconds: median(costs.iter().map(|cost| cost.seconds)),
            processor: median(costs.iter().map(|cost| cost.processor)),
            mebibytes: median(costs.iter().map(|cost| cost.mebibytes)),
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Depth {
    Full,
    /// Leaves out, or runs just once, what takes minutes.
    Brief,
}

struct Bench {
    gfxstep: String,
    llc: String,
}

fn main() {
    let folder = tempfile::tempdir().unwrap();
    let write = |name: &str, text: &str| {
        let path = folder.path().join(name).display().to_string();
        std::fs::write(&path, text).unwrap();
        path
    };
    let given: Vec<String> =
        std::env::args().skip(1).filter(|word| !word.starts_with('-')).collect();
    let setting = |name: &str, default: &str| std::env::var(name).unwrap_or(default.to_owned());
    let bench = Bench {
        gfxstep: setting("GFXSTEP", env!("CARGO_BIN_EXE_gfxstep")),
        llc: setting("LLC", "llc-22"),
    };
    if std::env::args().any(|word| word == "--searches") {
        return given.iter().for_each(|kernel| bench.searches(kernel));
    }
    let [wide, many, tenfold] = given.try_into().unwrap_or_else(|_| {
        let shapes =
            [("wide.ll", 1, 140, 13), ("many.ll", 100, 3, 1), ("many-times-ten.ll", 1000, 3, 1)];
        shapes.map(|(name, kernels, loops, rounds)| {
            write(name, &large_modules::module(kernels, loops, rounds))
        })
    });

    if !std::env::args().any(|word| word == "--ui") {
        bench.commands("wide", &wide, Depth::Full);
        let once = bench.commands("many", &many, Depth::Full);
        let ten_times = bench.commands("many x10", &tenfold, Depth::Brief);
        println!(
            "check, x10 against x1: {:.1} x the time, {:.1} x the memory",
            ten_times.seconds / once.seconds,
            ten_times.mebibytes / once.mebibytes
        );
    }
    let small = write("small.ll", SMALL_KERNEL);
    if !std::env::args().any(|word| word == "--ui") {
        bench.searches(&small);
        bench.past_the_limit(&write("chain.ll", &large_modules::abandoned_chain(300)));
    }
    let [frame, code, steps, _, timeline] = bench.opening(&tenfold);
    println!(
        "UI on many x10: first frame {frame:.0?}, code {code:.0?}, steps {steps:.0?}, timeline too {timeline:.0?}"
    );
    bench.opening_beside_llc(&wide);
    for pass in ["lro", "structurize", "fold", "uniformity", "waits"] {
        bench.stepping(&wide, pass);
    }
    for pass in ["uniformity", "fold"] {
        bench.pressing_with_every_pane(&wide, pass);
    }
    bench.editing(&small);
}

impl Bench {
    /// Prints each command's cost beside llc's, and returns that of `check`.
    fn commands(&self, name: &str, file: &str, depth: Depth) -> Cost {
        println!("{name}: {} lines", std::fs::read_to_string(file).unwrap().lines().count());
        let ours = |command: &'static str, option: &'static str| {
            vec![&self.gfxstep, command, file, option, "--llvm", &self.llc]
        };
        let runs = |full: usize, brief: usize| if depth == Depth::Full { full } else { brief };
        let rows = [
            ("emit --asm", ours("emit", "--asm"), runs(5, 1)),
            ("passes", ours("passes", "--json"), runs(5, 0)),
            ("report", ours("report", "--json"), runs(3, 0)),
            ("check --pass fold", ours("check", "--pass=fold"), runs(3, 0)),
            ("check", ours("check", "--json"), runs(5, 1)),
        ];
        // Each run is set against the runs of llc on either side, since the machine's speed drifts.
        let (mut plain, mut costs) = (vec![self.plain(file)], rows.clone().map(|_| Vec::new()));
        for round in 0..rows[0].2 {
            for ((_, words, _), costs) in rows.iter().zip(&mut costs).filter(|(it, _)| round < it.2)
            {
                let (ours, before) = (cost(words), plain[plain.len() - 1]);
                plain.push(self.plain(file));
                costs.push((
                    ours,
                    ours.seconds / before.seconds.midpoint(plain[plain.len() - 1].seconds),
                ));
            }
        }
        let plain = Cost::median(&plain);
        println!("  {:<20}{:>7.2} s{:>19.0} MiB", "llc", plain.seconds, plain.mebibytes);
        let mut last = plain;
        for ((label, _, runs), costs) in rows.iter().zip(costs).filter(|(row, _)| row.2 > 0) {
            let (costs, ratios): (Vec<Cost>, Vec<f64>) = costs.into_iter().unzip();
            last = Cost::median(&costs);
            let (Cost { seconds, mebibytes, processor }, ratio) =
                (last, median(ratios.into_iter()));
            println!(
                "  {label:<20}{seconds:>7.2} s{ratio:>7.2} x llc{mebibytes:>6.0} MiB{:>6.2} x its CPU  median of {runs}",
                processor / plain.processor
            );
        }
        last
    }

    fn plain(&self, file: &str) -> Cost {
        cost(&[&self.llc, file, "-mcpu=gfx90a", "-o=-"])
    }

    fn past_the_limit(&self, file: &str) {
        let words = [&self.gfxstep, "trace", file, "--pass=lro", "--llvm", &self.llc];
        let Cost { seconds, mebibytes, .. } = Cost::median(&[(); 3].map(|()| cost(&words)));
        println!("a trace past its limit: refused after {seconds:.2} s and {mebibytes:.0} MiB");
    }

    /// The commands that run LLVM dozens of times. The processor's time does not depend on the cores.
    fn searches(&self, kernel: &str) {
        let (file, gpu) = given::file_and_gpu(kernel);
        let own = Hints::from_module(&std::fs::read_to_string(file).unwrap()).cpu;
        let gpu = format!("-mcpu={}", gpu.or(own.as_deref()).unwrap_or_default());
        let against = std::env::var("AGAINST").unwrap_or_else(|_| "llc-21".to_owned());
        let plain = || [(); 3].map(|()| cost(&[&self.llc, file, &gpu, "-o=-"]));
        for command in [&["tune"][..], &["compare", "--against", &against]] {
            let before = plain();
            let ours =
                cost(&[&[&*self.gfxstep], command, &[file, &gpu, "--llvm", &self.llc]].concat());
            let llc = Cost::median(&[before, plain()].concat());
            let (clock, processor) = (ours.seconds / llc.seconds, ours.processor / llc.processor);
            println!(
                "{file}: {:<8}{:>6.2} s{clock:>7.1} x llc{processor:>7.1} x its processor time",
                command[0], ours.seconds
            );
        }
    }

    fn ui(&self, file: &str, options: &[&str]) -> Terminal {
        let arguments = [&[file, "--llvm", &self.llc], options].concat();
        Terminal::start(terminal::command(&self.gfxstep, &arguments), (200, 50))
    }

    fn opening_beside_llc(&self, file: &str) {
        let mut before = self.plain(file).seconds;
        let rounds = [(); 5].map(|()| {
            let (times, after) = (self.opening(file), self.plain(file).seconds);
            (times, std::mem::replace(&mut before, after).midpoint(after))
        });
        for (sign, name) in
            ["first frame", "code", "steps", "assembly", "timeline too"].iter().enumerate()
        {
            let seconds = rounds.iter().map(|(times, llc)| (times[sign].as_secs_f64(), llc));
            let ratio = median(seconds.clone().map(|(ours, llc)| ours / llc));
            let seconds = median(seconds.map(|(ours, _)| ours));
            println!("UI on wide: {name:<13}{seconds:>7.3} s{ratio:>7.2} x llc  median of 5");
        }
    }

    /// The times to the first frame, the code, the steps, the assembly, and the timeline too.
    fn opening(&self, file: &str) -> [Duration; 5] {
        let started = Instant::now();
        let mut screen = self.ui(file, &[]);
        let mut times = [None; 5];
        let signs: [&[&str]; 5] =
            [&["quit"], &[" = "], &[ANY_STEP], &["  occupancy "], &[ANY_STEP, "changed it"]];
        while times.contains(&None) {
            let is_newly_shown = |text: &str, sign: usize| {
                times[sign].is_none() && signs[sign].iter().all(|word| text.contains(word))
            };
            let text = screen.wait_until("progress", |screen| {
                (0..signs.len()).any(|sign| is_newly_shown(&screen.text(), sign))
            });
            for sign in
                (0..signs.len()).filter(|&sign| is_newly_shown(&text, sign)).collect::<Vec<_>>()
            {
                times[sign] = Some(started.elapsed());
            }
        }
        times.map(Option::unwrap)
    }

    /// From a key to the whole frame that shows its step.
    fn stepping(&self, file: &str, pass: &str) {
        let mut screen = self.ui(file, &["--pass", pass]);
        let text = screen.wait_until_idle("step 1/");
        let count: usize =
            text.split("step 1/").nth(1).unwrap().split(' ').next().unwrap().parse().unwrap();
        let mut random = fastrand::Rng::with_seed(1);
        let mut times: Vec<Duration> = Vec::new();
        for target in std::iter::repeat_with(|| random.usize(2..count)).take(40) {
            for (keys, step) in [
                (format!("#{target}\r"), target),
                ("s".to_owned(), target + 1),
                ("p".to_owned(), target),
            ] {
                let pressed = Instant::now();
                screen.press(&keys).wait_for(&format!("step {step}/"));
                times.push(pressed.elapsed());
            }
        }
        times.sort();
        let busy = processor_ticks(screen.process_id());
        std::thread::sleep(Duration::from_secs(2));
        let idle = processor_ticks(screen.process_id()) - busy;
        let (median, worst) = (times[times.len() / 2], times[times.len() - 1]);
        println!(
            "UI on wide, {pass}, {count} steps: a step or jump {median:.1?} (worst {worst:.1?}); {idle} CPU ticks in 2 idle s"
        );
    }

    /// From a key to its frame, with pressure, divergence, details, the source, the live values and the CFG.
    fn pressing_with_every_pane(&self, file: &str, pass: &str) {
        let mut screen = self.ui(file, &["--pass", pass]);
        screen.wait_until_idle(ANY_STEP);
        // Each pane in turn gets the focus and is moved in, between steps.
        let panes = ["2", "3", "4", "5", "6", "7", "8"].into_iter();
        let keys = panes.flat_map(|pane| [pane, "j", "j", " ", "l", "k", "s", "]", "d", "p"]);
        let opening = ["~", "t", "8", "7", "^"].into_iter();
        // Then the whole diff, and the passes on either side.
        let closing = ["v", "2", "j", "G", "v", "1", "j", "k", ".", ","];
        let mut times: Vec<(Duration, &str)> = Vec::new();
        for key in opening.chain(keys.cycle().take(350)).chain(closing) {
            let pressed = Instant::now();
            screen.next_frame_after(key);
            times.push((pressed.elapsed(), key));
            screen.wait_until_idle("Passes");
        }
        times.sort();
        let (median, slowest) = (times[times.len() / 2].0, &times[times.len() - 3..]);
        println!("UI on wide, {pass}, every pane: a key {median:.1?}; the slowest {slowest:.1?}");
    }

    fn editing(&self, file: &str) {
        let mut screen = self.ui(file, &[]);
        screen.wait_until_idle(ANY_STEP);
        let mut times: Vec<Duration> = Vec::new();
        for mask in 0..9 {
            // Each save changes a constant that both the code and the assembly show.
            let constant = 20 + mask;
            let saved = Instant::now();
            std::fs::write(
                file,
                SMALL_KERNEL.replace("add i32 %y, 1", &format!("add i32 %y, {constant}")),
            )
            .unwrap();
            screen.wait_until("the save", |screen| {
                [format!("%y, {constant}"), format!("s0, {constant}")]
                    .iter()
                    .all(|word| screen.text().contains(word))
            });
            times.push(saved.elapsed());
            screen.wait_until_idle(ANY_STEP);
        }
        times.sort();
        println!(
            "UI on a small kernel: from a save to its steps and assembly {:.0?} (worst {:.0?})",
            times[4], times[8]
        );
    }
}

impl Terminal {
    fn next_frame_after(&mut self, key: &str) -> &mut Self {
        let before = self.bytes.len();
        self.press(key).wait_until("a frame", |screen| screen.bytes.len() > before);
        self
    }
}

fn median(figures: impl Iterator<Item = f64>) -> f64 {
    let mut figures: Vec<f64> = figures.collect();
    figures.sort_by(f64::total_cmp);
    figures[figures.len() / 2]
}

fn cost(words: &[&str]) -> Cost {
    let started = Instant::now();
    let ended = Command::new(words[0])
        .args(&words[1..])
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn()
        .unwrap()
        .wait4()
        .unwrap();
    let is_expected = words.contains(&"compare") && ended.status.code() == Some(1)
        || words.contains(&"trace") && ended.status.code() == Some(2);
    assert!(ended.status.success() || is_expected, "{words:?} ended with {}", ended.status);
    Cost {
        seconds: started.elapsed().as_secs_f64(),
        processor: (ended.rusage.utime + ended.rusage.stime).as_secs_f64(),
        mebibytes: ended.rusage.maxrss as f64 / f64::from(1 << 20),
    }
}

/// User and system time so far.
fn processor_ticks(process: u32) -> u64 {
    let status = std::fs::read_to_string(format!("/proc/{process}/stat")).unwrap();
    status
        .rsplit(") ")
        .next()
        .unwrap()
        .split(' ')
        .skip(11)
        .take(2)
        .map(|ticks| ticks.parse::<u64>().unwrap())
        .sum()
}
