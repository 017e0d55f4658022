//! The passes that llc runs for a target and options, learnt by compiling a tiny module.

use rustc_hash::FxHashMap;

use super::schedule::{Scheduled, Unit, scheduled};
use super::{
    Action, Dump, DumpReader, Format, ListSyntax, Pass, PassKind, PassList, PassRole, Side,
};

/// These are registered as analyses, so LLVM prints nothing after them, and yet they edit the IR.
const EDITING_ANALYSES: [&str; 2] = ["amdgpu-perf-hint", "stack-protector"];

#[derive(Debug, Default)]
pub struct Pipeline {
    pub passes: Vec<Pass>,
    /// Where the passes are a test's own list, and not llc's.
    pub list: Option<PassList>,
}

/// The run that reveals a pipeline.
pub struct Probe;

impl Probe {
    /// Has a loop and a region, so that every kind of pass prints something.
    pub const MODULE: &str = "define void @probe(ptr addrspace(1) %out, i32 %count) {
entry:
  br label %loop
loop:
  %index = phi i32 [ 0, %entry ], [ %next, %loop ]
  store volatile i32 %index, ptr addrspace(1) %out
  %next = add i32 %index, 1
  %again = icmp ult i32 %next, %count
  br i1 %again, label %loop, label %exit
exit:
  ret void
}
";
    /// For options under which LLVM fails on that one.
    pub const PLAINEST_MODULE: &str = "define amdgpu_kernel void @probe() {\n  ret void\n}\n";
    pub const OPTIONS: [&str; 3] =
        ["-debug-pass=Structure", "-print-after-all", "-opt-bisect-limit=-1"];
}

impl Pipeline {
    /// Reads what the [`Probe`] printed.
    pub fn from_log(log: &str) -> Self {
        let asked_to_run: Vec<&str> = log
            .lines()
            .filter_map(|line| Some(line.strip_prefix("BISECT: running pass")?.split_once(") ")?.1))
            .collect();
        let mut dumps: Vec<Dump> = Vec::new();
        let mut reader = DumpReader::new(|dump| dumps.push(dump));
        for line in log.lines() {
            reader.read(line);
        }
        reader.finish();
        let names = dumps.iter().map(|dump| (dump.title.as_str(), dump.pass.as_str())).collect();
        let formats: FxHashMap<&str, Format> =
            dumps.iter().map(|dump| (dump.title.as_str(), dump.format)).collect();
        let mut pipeline = Self::default();
        for pass in scheduled(log, &names) {
            pipeline.add(&pass, formats.get(pass.title).copied(), &asked_to_run);
        }
        pipeline
    }

    pub fn from_list(list: PassList) -> Self {
        let mut pipeline = Self::default();
        for (name, _) in list.list_passes() {
            let format = list.get_format();
            let pass = Pass {
                reads: format,
                writes: format,
                is_optional: true,
                ..pipeline.next_pass(name, name)
            };
            pipeline.passes.push(pass);
        }
        Self { list: Some(list), ..pipeline }
    }

    pub fn reaches_machine_code(&self) -> bool {
        self.passes.last().is_some_and(|last| last.writes == Format::Mir)
    }

    /// `pass` and no other, on code in the form that it reads.
    pub fn get_isolated_action(&self, pass: &Pass) -> Action {
        match (&self.list, pass.reads) {
            (Some(list), _) => Action::List(list.slice(pass.index..pass.index + 1)),
            (None, Format::Mir) => Action::List(PassList::parse(ListSyntax::RunPass, &pass.name)),
            (None, Format::Ir) => Action::Compile {
                start: Some(pass.get_point(Side::Before)),
                stop: Some(pass.get_point(Side::After)),
            },
        }
    }

    /// A pass's parameters, as the options that mean the same in llc's pipeline.
    pub fn get_pass_options(&self, pass: &Pass) -> Vec<String> {
        let parameters = self
            .list
            .iter()
            .filter_map(|list| list.list_passes().nth(pass.index))
            .flat_map(|pass| pass.1);
        parameters.map(|parameter| format!("-{}-{parameter}", pass.name)).collect()
    }

    fn next_pass(&self, name: &str, title: &str) -> Pass {
        let earlier_runs = self.passes.iter().filter(|pass| pass.name == name).count();
        let format = self.passes.last().map_or(Format::Ir, |last| last.writes);
        Pass {
            id: if earlier_runs == 0 { name.to_owned() } else { format!("{name},{earlier_runs}") },
            name: name.to_owned(),
            title: title.to_owned(),
            index: self.passes.len(),
            reads: format,
            writes: format,
            is_optional: false,
            kind: PassKind::Module,
        }
    }

    fn add(&mut self, pass: &Scheduled, dumped: Option<Format>, asked_to_run: &[&str]) {
        let reads = self.passes.last().map_or(Format::Ir, |last| last.writes);
        let writes = if dumped == Some(Format::Mir) { Format::Mir } else { reads };
        let kind = match (dumped, pass.unit, pass.name) {
            (Some(_), Unit::Function, _) => PassKind::Function,
            // Among the machine passes, a module pass prints the IR, which no longer matters.
            (Some(_), Unit::Module, _) if writes == Format::Ir => PassKind::Module,
            (Some(_), ..) => PassKind::NoDump,
            (None, _, None) if writes == Format::Ir => PassKind::NoDump,
            (None, _, Some(name)) if EDITING_ANALYSES.contains(&name) => PassKind::NoDump,
            (None, ..) => PassKind::Analysis,
        };
        let name =
            pass.name.map_or_else(|| pass.title.to_lowercase().replace(' ', "-"), str::to_owned);
        // Instruction selection asks too, but only to lower its effort.
        let asks = |name: &str| {
            asked_to_run
                .iter()
                .filter_map(|line| line.strip_prefix(name))
                .any(|rest| rest.starts_with(" on "))
        };
        let is_optional = reads == writes && (asks(&name) || asks(pass.title));
        self.passes.push(Pass { writes, is_optional, kind, ..self.next_pass(&name, pass.title) });
    }

    /// All but the analyses, at which LLVM neither starts nor stops.
    pub fn list_transforms(&self) -> impl DoubleEndedIterator<Item = &Pass> + Clone {
        self.passes.iter().filter(|pass| pass.kind != PassKind::Analysis)
    }

    pub fn runs_once(&self, pass: &Pass) -> bool {
        self.passes.iter().filter(|other| other.name == pass.name).count() == 1
    }

    /// The first pass from `index` on that is no analysis.
    pub fn find_transform_from(&self, index: usize) -> Option<&Pass> {
        self.list_transforms().find(|pass| pass.index >= index)
    }

    /// `id` is `P`, `P,0` or `P,N`, where P is the name of the pass in any release.
    pub fn find(&self, id: &str) -> Option<&Pass> {
        let id = id.strip_suffix(",0").unwrap_or(id);
        self.passes.iter().find(|pass| pass.id == id).or_else(|| {
            let (name, instance): (&str, &str) = id.split_once(',').unwrap_or((id, "0"));
            self.passes.iter().filter(|pass| pass.has_any_name(&[name])).nth(instance.parse().ok()?)
        })
    }

    /// The first pass with `role`.
    pub fn find_role(&self, role: PassRole) -> Option<&Pass> {
        self.passes.iter().find(|pass: &&Pass| pass.has_role(role))
    }

    /// Says that no pass has `role`, or returns `None` if one does.
    pub fn describe_missing_role(&self, role: PassRole) -> Option<String> {
        self.find_role(role).is_none().then(|| {
            let names: String = role.get_pass_names().join(", ");
            format!("no pass of this pipeline is recognised as {role} ({names})")
        })
    }

    /// Whether it copies attributes from callers to callees, as LLVM 19's does.
    pub fn propagates_attributes(&self) -> bool {
        self.passes.iter().any(|pass: &Pass| pass.name == "amdgpu-attributor")
    }

    pub fn find_assembly_printer(&self) -> Option<&Pass> {
        self.passes
            .iter()
            .rfind(|pass| pass.title.ends_with("Assembly Printer"))
            .or(self.passes.last())
    }

    pub fn find_vgpr_allocator(&self) -> Option<&Pass> {
        self.passes.iter().rfind(|pass| pass.has_role(PassRole::Allocator))
    }

    /// From the pass that makes the coalescer's input to the last allocator, and frame lowering.
    pub fn list_allocation_passes(&self) -> Vec<&Pass> {
        let first = self.find_role(PassRole::Coalescer).or(self.find_role(PassRole::Allocator));
        let (Some(first), Some(last)) = (first, self.find_vgpr_allocator()) else {
            return Vec::new();
        };
        let start = self.list_transforms().rfind(|pass| pass.index < first.index).unwrap_or(first);
        let is_selected = |pass: &&Pass| {
            (start.index..=last.index).contains(&pass.index)
                || pass.has_role(PassRole::FrameLowering)
        };
        self.list_transforms().filter(is_selected).collect()
    }
}
