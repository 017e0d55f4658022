//! Dominators, loops and cycles in all three languages, against what real LLVM prints of them.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;
use std::process::Command;
use std::time::Duration;

use cranelift_entity::EntityRef;
use fastrand::Rng;
use gfxstep::analysis::graph::depth_first;
use gfxstep::analysis::{Cycles, Dominators, PostDominators};
use gfxstep::cancel::CancellationToken;
use gfxstep::code::cfg::Cfg;
use gfxstep::code::{asm, ir, mir};
use gfxstep::llvm::{Action, Format, Invocation, ModuleBuffer, Purpose, Target};
use regex::regex;

use crate::support::{EMBEDDED, PROGRAM, TempDir, list_llvms, require_llc, run, run_llc};

const TARGET: [&str; 2] = ["-mtriple=amdgcn-amd-amdhsa", "-mcpu=gfx900"];

/// The successors of each block.
type Edges = Vec<Vec<usize>>;

/// A depth, a header, the entries and the blocks.
type Nest = (u32, usize, BTreeSet<usize>, BTreeSet<usize>);

/// What is known of one function. Blocks go by their positions.
#[derive(Debug, Default, PartialEq)]
struct Facts {
    dominators: BTreeMap<usize, usize>,
    post_dominators: BTreeMap<usize, usize>,
    loops: BTreeSet<Nest>,
    cycles: BTreeSet<Nest>,
}

impl Facts {
    fn of<G: Cfg>(cfg: &G) -> Self {
        let (dominators, post_dominators) =
            (Dominators::compute(cfg), PostDominators::compute(cfg));
        let tree = |parent: &dyn Fn(G::Block) -> Option<G::Block>| {
            cfg.blocks().filter_map(|block| Some((block.index(), parent(block)?.index()))).collect()
        };
        let nests = |cycles: Cycles<G::Block>| {
            let nest = |id| {
                let entries = &cycles[id].entries;
                let all = entries.iter().map(|entry| entry.index()).collect();
                let blocks = cycles.blocks(id).map(EntityRef::index).collect();
                (cycles[id].depth, entries[0].index(), all, blocks)
            };
            cycles.ids().map(nest).collect()
        };
        Self {
            dominators: tree(&|block| dominators.parent(block)),
            post_dominators: tree(&|block| post_dominators.parent(block)),
            loops: nests(Cycles::natural_loops(cfg, &dominators)),
            cycles: nests(Cycles::compute(cfg)),
        }
    }

    /// Of each function. Its four printouts follow each other, the dominator tree first.
    fn printed(text: &str) -> Vec<Self> {
        let read = |text: &str| {
            let (above, below) = text.split_once("Inorder PostDominator Tree").unwrap();
            let loops = regex!(r"Loop at depth (\d+) containing: ([^<]*)(.*)");
            Self {
                dominators: printed_tree(above),
                post_dominators: printed_tree(below),
                loops: printed_nests(loops, below),
                cycles: printed_cycles(below),
            }
        };
        text.split("Inorder Dominator Tree").skip(1).map(read).collect()
    }
}

/// `pattern` captures a depth, the entries and the other blocks.
fn printed_nests(pattern: &regex::Regex, text: &str) -> BTreeSet<Nest> {
    let nest = |found: regex::Captures| {
        let entries: Vec<_> = blocks_in(&found[2]).collect();
        let blocks = blocks_in(&found[3]).chain(entries.clone()).collect();
        (found[1].parse().unwrap(), entries[0], entries.into_iter().collect(), blocks)
    };
    pattern.captures_iter(text).map(nest).collect()
}

fn printed_cycles(text: &str) -> BTreeSet<Nest> {
    printed_nests(regex!(r"depth=(\d+): entries\((.*)\)(.*)"), text)
}

/// The N of each `bb.N`.
fn blocks_in(text: &str) -> impl Iterator<Item = usize> {
    regex!(r"bb\.(\d+)").captures_iter(text).map(|found| found[1].parse().unwrap())
}

fn printed_tree(text: &str) -> BTreeMap<usize, usize> {
    let (mut parents, mut path) = (BTreeMap::new(), Vec::new());
    for found in regex!(r"(?m)^ *\[(\d+)\] (.*)").captures_iter(text) {
        path.truncate(found[1].parse::<usize>().unwrap() - 1);
        let block = blocks_in(&found[2]).next();
        parents.extend(block.zip(path.last().copied().flatten()));
        path.push(block);
    }
    parents
}

/// Graphs with dead blocks, endless loops, double edges and any number of ends.
fn random_graphs(seed: u64) -> Vec<Edges> {
    let mut random = Rng::with_seed(seed);
    let graph = |_| {
        let size = random.usize(2..24);
        let targets = |block: usize| {
            let count = random.choice([0, 1, 1, 1, 1, 2, 2, 2, 2, 2, 2, 3]).unwrap();
            let near = block.saturating_sub(2).max(1)..size.min(block + 4);
            let target = |_| {
                let range = if random.bool() { near.clone() } else { 1..size };
                random.usize(range)
            };
            (0..count).map(target).collect()
        };
        (0..size).map(targets).collect()
    };
    (0..400).map(graph).collect()
}

fn cut_dead_edges(edges: &mut Edges) {
    let live = depth_first(0, |block: usize| edges[block].clone()).preorder;
    (0..edges.len()).filter(|block| !live.contains(block)).for_each(|block| edges[block].clear());
}

fn as_ir(index: usize, edges: &Edges) -> String {
    let mut text = format!("define void @f{index}(i1 %c, i32 %n) {{\n");
    for (block, targets) in edges.iter().enumerate() {
        let labels: Vec<_> = targets.iter().map(|target| format!("label %bb.{target}")).collect();
        let terminator = match &labels[..] {
            [] => "ret void".to_owned(),
            [only] => format!("br {only}"),
            [a, b] => format!("br i1 %c, {a}, {b}"),
            [a, b, c, ..] => format!("switch i32 %n, {a} [\n    i32 0, {b}\n    i32 1, {c}\n  ]"),
        };
        writeln!(text, "bb.{block}:\n  {terminator}").unwrap();
    }
    text + "}\n"
}

/// As one writes it by hand: without `successors:`, and falling through where it can.
fn as_mir(index: usize, edges: &Edges) -> String {
    let mut text = format!("---\nname: f{index}\nbody: |\n");
    for (block, targets) in edges.iter().enumerate() {
        writeln!(text, "  bb.{block}:\n    S_NOP 0").unwrap();
        if let [first, _, ..] = targets[..] {
            writeln!(text, "    S_CBRANCH_SCC1 %bb.{first}, implicit undef $scc").unwrap();
        }
        match targets.last().filter(|&last| targets.len() == 1 || *last != targets[0]) {
            None if targets.is_empty() => text.push_str("    S_ENDPGM 0\n"),
            Some(&last) if last == block + 1 => {}
            last => writeln!(text, "    S_BRANCH %bb.{}", last.unwrap_or(&block)).unwrap(),
        }
    }
    text + "...\n"
}

#[track_caller]
fn assert_agree(texts: &[String], printout: &str, actual: impl Fn(&str) -> Facts) {
    let expected = Facts::printed(printout);
    assert_eq!(expected.len(), texts.len());
    for (text, expected) in texts.iter().zip(&expected) {
        assert_eq!(&actual(text), expected, "{text}");
    }
    let mut cycles = expected.iter().flat_map(|facts| &facts.cycles);
    assert!(cycles.any(|(depth, _, entries, _)| *depth > 2 && entries.len() > 1));
}

/// What opt's `passes` print for `module`.
fn run_ir_printers(llvm: &str, passes: &str, module: String) -> String {
    let cancel = CancellationToken::default();
    let invocation = Invocation {
        toolchain: gfxstep::llvm::find(Some(llvm), PROGRAM.as_ref(), &cancel).unwrap().into(),
        input: ModuleBuffer::from_text(Format::Ir, module),
        target: Target {
            triple: "amdgcn-amd-amdhsa".into(),
            cpu: "gfx900".into(),
            features: String::new(),
        },
        action: Action::IrPasses(passes.to_owned(), Purpose::Printout),
        options: Vec::new(),
        use_worker: true,
        timeout: Duration::from_mins(2),
    };
    let output = invocation.execute(&cancel).unwrap();
    assert!(output.failure.is_none(), "{}", output.log);
    output.log
}

#[apply(test!)]
fn ir_agrees_with_every_release() {
    for (release, llvm) in list_llvms() {
        let mut graphs = random_graphs(release.into());
        // LLVM 19 takes an edge from a dead block for an entry of a cycle.
        if release == 19 {
            graphs.iter_mut().for_each(cut_dead_edges);
        }
        let texts: Vec<_> = graphs.iter().enumerate().map(|(at, graph)| as_ir(at, graph)).collect();
        let passes = "print<domtree>,print<postdomtree>,print<loops>,print<cycles>";
        assert_agree(&texts, &run_ir_printers(&llvm, passes, texts.concat()), |text| {
            Facts::of(&ir::Function::parse(text, &ir::Module::default()).unwrap())
        });
    }
}

#[apply(test!)]
fn mir_agrees_with_llvm() {
    let llc = require_llc(22);
    let directory = TempDir::new();
    let texts: Vec<_> =
        random_graphs(1).iter().enumerate().map(|(at, graph)| as_mir(at, graph)).collect();
    let passes = "-passes=print<machine-dom-tree>,print<machine-post-dom-tree>,\
        print<machine-loops>,print<machine-cycles>";
    let file = directory.write("graphs.mir", texts.concat());
    let output = run(Command::new(llc).args([&file, passes]).args(TARGET).args(["-o", "-"]));
    assert_agree(&texts, &output.expect_status(0).stderr, |text| {
        Facts::of(&mir::Function::parse(text).unwrap())
    });
}

/// The other printers of MIR exist only in llc's new pass manager.
#[apply(test!)]
fn mir_cycles_agree_with_the_embedded_llvm() {
    let directory = TempDir::new();
    let texts: Vec<_> =
        random_graphs(2).iter().enumerate().map(|(index, edges)| as_mir(index, edges)).collect();
    let file = directory.write("graphs.mir", texts.concat());
    let arguments = [&[&file, "-run-pass=print-machine-cycles"], &TARGET[..]].concat();
    let printout = run_llc(EMBEDDED, &arguments).expect_status(0).stderr;
    let sections: Vec<_> = printout.split("MachineCycleInfo for function").skip(1).collect();
    assert_eq!(sections.len(), texts.len());
    for (text, section) in texts.iter().zip(sections) {
        let actual = Facts::of(&mir::Function::parse(text).unwrap());
        assert_eq!(actual.cycles, printed_cycles(section), "{text}");
    }
}

/// The header and depth of the innermost loop around each numbered block, from llc's comments.
fn commented_loops(lines: &[&str]) -> BTreeMap<u32, (u32, u32)> {
    let (mut loops, mut block) = (BTreeMap::new(), 0);
    for line in lines {
        let number = |found: &regex::Captures, group: usize| found[group].parse().unwrap();
        if let Some(found) = regex!(r"^(?:\.LBB\d+_|; %bb\.)(\d+):").captures(line) {
            block = number(&found, 1);
        }
        if let Some(found) = regex!(r"in Loop: Header=BB\d+_(\d+) Depth=(\d+)").captures(line) {
            loops.insert(block, (number(&found, 1), number(&found, 2)));
        } else if let Some(found) = regex!(r"Loop Header: Depth=(\d+)").captures(line) {
            loops.insert(block, (block, number(&found, 1)));
        }
    }
    loops
}

#[apply(test!)]
fn the_loops_of_assembly_are_those_in_llcs_comments() {
    let directory = TempDir::new();
    for (release, llc) in list_llvms() {
        let graphs = random_graphs(release.into());
        let text: String =
            graphs[..20].iter().enumerate().map(|(at, graph)| as_ir(at, graph)).collect();
        let busy = text.replace(":\n", ":\n  store volatile i32 %n, ptr addrspace(3) poison\n");
        let file = directory.write("graphs.ll", busy);
        let output = run_llc(&llc, &[&[&file, "-amdgpu-s-branch-bits=5"], &TARGET[..]].concat());
        let text = output.expect_status(0).stdout;
        assert!(text.contains("post_getpc"));
        assert!(text.contains("Depth=2"));
        let lines: Vec<_> = text.lines().collect();
        for function in asm::functions(&text) {
            let blocks = asm::Blocks::new(&function);
            let loops = Cycles::natural_loops(&blocks, &Dominators::compute(&blocks));
            let around = |block| {
                let around = &loops[loops.innermost(block)?];
                Some((blocks[block].number?, (blocks[around.entries[0]].number?, around.depth)))
            };
            let own = &lines[*function.span.start()..*function.span.end()];
            let actual: BTreeMap<_, _> = blocks.ids().filter_map(around).collect();
            assert_eq!(actual, commented_loops(own), "{}", own.join("\n"));
        }
    }
}

/// At this length a quadratic method would take minutes, and a recursive one the whole stack.
#[apply(test!)]
fn long_chains_need_little_time_and_no_stack() {
    const LENGTH: usize = 32_000;
    /// Where each block goes besides the next, and how deep the loops then nest.
    type Shape = (fn(usize) -> usize, usize);
    let shapes: [Shape; 4] = [
        (|_| LENGTH, 0),
        (|_| 1, 1),
        (|block| block.saturating_sub(1).max(1), LENGTH - 2),
        (|block| (block + 1).min(LENGTH - block), LENGTH / 2),
    ];
    for (other, depth) in shapes {
        let edges = (0..LENGTH).map(|block| vec![block + 1, other(block)]).chain([vec![]]);
        let func =
            ir::Function::parse(&as_ir(0, &edges.collect()), &ir::Module::default()).unwrap();
        let deepest = move || {
            let dominators = Dominators::compute(&func);
            assert!(PostDominators::compute(&func).parent(func.entry()).is_some());
            [Cycles::compute(&func), Cycles::natural_loops(&func, &dominators)]
                .map(|cycles| cycles.ids().map(|id| cycles[id].depth as usize).max().unwrap_or(0))
        };
        let thread = std::thread::Builder::new().stack_size(96 << 10).spawn(deepest);
        assert_eq!(thread.unwrap().join().unwrap(), [depth; 2]);
    }
}
