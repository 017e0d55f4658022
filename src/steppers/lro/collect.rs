//! Collecting, from one root, the PHIs to rebuild, the values to pack and the users to rewrite.

use super::{DWORD_BITS, Run, narrow_vector, rules};
use crate::code::ir::{InstId, Value};
use crate::trace::{Fault, Finding, Kind, Question};

static ILLEGAL_ELEMENT: Question =
    Question::new("illegal-element", Kind::Heuristic, "go on", "leave")
        .in_function("LiveRegOptimizer::shouldReplace");
static ELEMENT_WIDTH: Question = Question::new("element-width", Kind::Legality, "go on", "leave");
static PHI_INPUT: Question =
    Question::new("phi-input", Kind::Legality, "go on", "abandon the root");

impl Run<'_> {
    pub(super) fn start_root(&mut self, root: InstId) {
        let name = self.code.name(root);
        self.worklist.push(&mut self.code.trace, root, name.as_str());
        let block = self.code.name(self.code.func.block_of(root));
        self.code.step(&[root], format!("root {name}: a {} in {block}", self.type_name(root)));
    }

    pub(super) fn end_root(&mut self) {
        let trace = &mut self.code.trace;
        self.worklist.clear(trace);
        for set in [&mut self.phi_nodes, &mut self.defs, &mut self.uses] {
            set.clear(trace);
        }
        if self.job.settings.value(&rules::VISITED) == "per-root" {
            self.visited.clear(trace);
        }
    }

    /// Empties the worklist. False if the root is abandoned.
    pub(super) fn collect(&mut self, root: InstId) -> Result<bool, Fault> {
        while let Some(value) = self.worklist.pop(&mut self.code.trace) {
            self.code.trace.may_go_on()?;
            if !self.visit(value, root)
                || !self.has_illegal_element(value)
                || !self.is_profitable(value)
            {
                continue;
            }
            if self.code.func.is_phi(value) && !self.collect_inputs(value, root) {
                return Ok(false);
            }
            self.collect_users(value);
        }
        Ok(true)
    }

    fn visit(&mut self, value: InstId, root: InstId) -> bool {
        let name = self.code.name(value);
        if self.visited.insert(&mut self.code.trace, value, name.as_str()) {
            self.marked_by.insert(value, root);
            let is_out = self.flipped_out.contains(&value);
            let outcome = if is_out { ", and leave it as it was flipped" } else { "" };
            self.code.step(&[value], format!("pop {name} and mark it Visited{outcome}"));
            return !is_out;
        }
        self.code.step(&[value], format!("pop {name} and drop it: {}", self.who_marked(value)));
        false
    }

    fn who_marked(&self, value: InstId) -> String {
        let root = self.marked_by.get(&value).copied().unwrap_or(value);
        let fate = if self.abandoned.contains_key(&root) { ", which was abandoned," } else { "" };
        format!("root {}{fate} has marked it Visited", self.code.name(root))
    }

    fn has_illegal_element(&mut self, value: InstId) -> bool {
        let Some((_, bits)) = narrow_vector(&self.code.func, value) else { return false };
        if !DWORD_BITS.is_multiple_of(bits)
            && self.job.settings.value(&rules::ELEMENT_WIDTH) == "divides-32"
        {
            let finding: Finding =
                Finding::refuse("ODD_WIDTH", format!("{bits} bits do not divide {DWORD_BITS}"));
            let question: String = format!("do {}'s elements fill a dword?", self.code.name(value));
            return self.decide_to_pack(&ELEMENT_WIDTH, value, &question, finding);
        }
        if bits != 16 {
            return true;
        }
        let finding = if self.gpu_fact(self.subtarget.has_legal_i16, "has i16") {
            Finding::refuse("LEGAL_ELEMENT", "i16 is legal on this GPU")
        } else {
            Finding::new(true, "i16 is not legal on this GPU")
        };
        let asked = format!("does {} need packing?", self.code.name(value));
        self.decide_to_pack(&ILLEGAL_ELEMENT, value, &asked, finding)
    }

    /// A value that the user flips from yes to no stays out under later roots too.
    pub(super) fn decide_to_pack(
        &mut self,
        question: &'static Question,
        value: InstId,
        asked: &str,
        finding: Finding,
    ) -> bool {
        let found = finding.holds;
        let taken = self.code.decide(question, &[value], asked, finding);
        self.flipped_out.extend((found && !taken).then_some(value));
        taken
    }

    fn collect_inputs(&mut self, phi: InstId, root: InstId) -> bool {
        let name = self.code.name(phi);
        self.phi_nodes.insert(&mut self.code.trace, phi, name.as_str());
        self.code.amend();
        for (input, source) in self.code.func.incoming(phi).collect::<Vec<_>>() {
            let (input_name, source) = (self.code.name(input), self.code.name(source));
            let outcome = match input.inst() {
                Some(other) if self.code.func.is_phi(other) => self.queue(other),
                Some(def) => {
                    self.defs.insert(&mut self.code.trace, def, input_name.as_str());
                    "it joins Defs".to_owned()
                }
                None if input == Value::ZEROS => "zero needs no packing".to_owned(),
                None if self.tolerates(phi, input, root) => continue,
                None => return false,
            };
            self.code.step(
                &[input, phi.into()],
                format!("{name} takes {input_name} from {source}: {outcome}"),
            );
        }
        true
    }

    /// A PHI input that is neither an instruction nor zero ends the whole root.
    fn tolerates(&mut self, phi: InstId, input: Value, root: InstId) -> bool {
        let kind = if input.is_constant() { "the constant" } else { "the argument" };
        let (name, input_name) = (self.code.name(phi), self.code.name(input));
        let finding = Finding::refuse(
            "PHI_INPUT",
            format!("{kind} {input_name} is no instruction, and not zero"),
        );
        let mut subjects = vec![phi.into(), input];
        subjects.extend(
            self.phi_nodes.iter().filter(|&&other| other != phi).map(|&other| Value::from(other)),
        );
        subjects.extend((!self.phi_nodes.contains(&root)).then_some(Value::from(root)));
        let goes_on = self.code.decide(
            &PHI_INPUT,
            &subjects,
            &format!("can {name}'s input be packed?"),
            finding,
        );
        if !goes_on {
            self.abandoned.insert(root, format!("{name}'s input {input_name}"));
        }
        goes_on
    }

    /// Pushes a PHI that is new, and says what became of it.
    fn queue(&mut self, phi: InstId) -> String {
        if self.phi_nodes.contains(&phi) {
            return "a PHI that is in PhiNodes already".to_owned();
        }
        if self.visited.contains(&phi) {
            return format!("a PHI, but {}", self.who_marked(phi));
        }
        self.worklist.push(&mut self.code.trace, phi, self.code.func.name(phi));
        "a PHI, so push it".to_owned()
    }

    fn collect_users(&mut self, value: InstId) {
        let name = self.code.name(value);
        let (home, is_phi) = (self.code.func.block_of(value), self.code.func.is_phi(value));
        let mut neighbours = vec![value];
        for user in self.code.func.users(value).collect::<Vec<_>>() {
            let (user_name, block) = (self.code.name(user), self.code.func.block_of(user));
            let outcome = if self.code.func.is_phi(user) {
                self.queue(user)
            } else if is_phi || block != home {
                self.uses.insert(&mut self.code.trace, user, user_name.as_str());
                let is_new_def =
                    !is_phi && self.defs.insert(&mut self.code.trace, value, name.as_str());
                if is_new_def {
                    format!("it joins Uses, and {name} Defs")
                } else {
                    "it joins Uses".to_owned()
                }
            } else {
                neighbours.push(user);
                continue;
            };
            let block = self.code.name(block);
            self.code
                .step(&[user, value], format!("{user_name} in {block} uses {name}: {outcome}"));
        }
        if neighbours.len() > 1 {
            let (users, home) = (self.code.names(&neighbours[1..]), self.code.name(home));
            self.code.step(
                &neighbours,
                format!("{name} reaches {users} without leaving {home}: nothing to do"),
            );
        }
    }
}
