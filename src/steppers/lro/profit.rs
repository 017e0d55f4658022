//! The profitability test: a search from a value, through instructions that only move lanes
//! about, for a user that gains from the packed form.

use std::collections::hash_map::Entry;

use rustc_hash::FxHashMap;

use super::{DWORD_BITS, Run, narrow_vector, rules};
use crate::code::ir::{Function, InstId, Opcode};
use crate::trace::{Finding, Kind, List, Question, Set, counted};

static PROFITABLE: Question = Question::new("profitable", Kind::Heuristic, "coerce", "leave")
    .in_function("LiveRegOptimizer::isCoercionProfitable");
static SAME_BLOCK: Question = Question::new("same-block", Kind::Heuristic, "keep", "skip")
    .in_function("LiveRegOptimizer::isCoercionProfitable");

/// The pops of one search that get a step each. LLVM searches a web of PHIs anew from each of them,
/// so recording every pop would make the trace quadratic.
const POPS_SHOWN: usize = 40;

/// A user to examine, and the value that it was reached from.
type Lead = (InstId, InstId);

/// What a search has come to.
#[derive(Default)]
struct Search {
    reached_from: FxHashMap<InstId, InstId>,
    sink: Option<InstId>,
    filtered: Vec<InstId>,
    dead_ends: Vec<InstId>,
}

fn is_look_through(func: &Function, inst: InstId) -> bool {
    let opcode = func.opcode(inst);
    matches!(
        opcode,
        Opcode::Phi | Opcode::ShuffleVector | Opcode::InsertElement | Opcode::ExtractElement
    ) || opcode.is_cast()
        || func.callee(inst).is_some_and(|callee| callee.name() == "llvm.amdgcn.perm")
}

impl Run<'_> {
    pub(super) fn is_profitable(&mut self, value: InstId) -> bool {
        let name = self.code.name(value);
        let finding = if self.job.settings.is_on(&rules::PROFITABILITY) {
            let search = self.search_for_sink(value);
            self.conclude(value, &search)
        } else {
            Finding::new(true, "lro.profitability is off, so every value counts")
        };
        self.decide_to_pack(&PROFITABLE, value, &format!("is {name} profitable?"), finding)
    }

    fn conclude(&self, value: InstId, search: &Search) -> Finding {
        if let Some(sink) = search.sink {
            let back =
                |at: &InstId| search.reached_from.get(at).copied().filter(|&from| from != value);
            let mut way: Vec<_> = std::iter::successors(back(&sink), back).collect();
            way.reverse();
            let block = self.code.name(self.code.func.block_of(sink));
            let way = if way.is_empty() {
                String::new()
            } else {
                format!(", through {}", self.code.names(&way))
            };
            return Finding::new(
                true,
                format!("it reaches {} in {block}{way}", self.code.name(sink)),
            );
        }
        let listed = |what, users: &[InstId]| {
            (!users.is_empty()).then(|| format!("{what} {}", self.code.names(users)))
        };
        let parts =
            [listed("it ends at", &search.dead_ends), listed("the filter skips", &search.filtered)];
        let parts: Vec<_> =
            ["no sink".to_owned()].into_iter().chain(parts.into_iter().flatten()).collect();
        Finding::refuse("NO_SINK", parts.join("; "))
    }

    fn search_for_sink(&mut self, value: InstId) -> Search {
        let mut user_list = List::new(&mut self.code.trace, "UserList");
        let mut seen = Set::new(&mut self.code.trace, "CVisited");
        let mut search = Search::default();
        let users = self.push_users(&mut user_list, value);
        self.code
            .step(&[value], format!("search for a sink of {}: {users}", self.code.name(value)));
        self.code.trace.enter();
        for _ in 0..POPS_SHOWN {
            let Some((user, from)) = user_list.pop(&mut self.code.trace) else { break };
            if seen.insert(&mut self.code.trace, user, self.code.func.name(user)) {
                search.reached_from.insert(user, from);
                self.examine(value, user, &mut user_list, &mut search);
            } else {
                self.code.step(
                    &[user],
                    format!("pop {}: it is in CVisited already", self.code.name(user)),
                );
            }
            if search.sink.is_some() {
                break;
            }
        }
        if search.sink.is_none() && !user_list.is_empty() {
            self.search_on_unrecorded(value, user_list.to_vec(), &mut search);
        }
        self.code.trace.leave();
        user_list.clear(&mut self.code.trace);
        seen.clear(&mut self.code.trace);
        search
    }

    fn examine(
        &mut self,
        value: InstId,
        user: InstId,
        user_list: &mut List<Lead>,
        search: &mut Search,
    ) {
        let name = self.code.name(user);
        if let Some(finding) = self.filter(value, user) {
            let asked = format!("{name} is in {}'s block;", self.code.name(value));
            if !self.code.decide(&SAME_BLOCK, &[user, value], &asked, finding) {
                return search.filtered.push(user);
            }
        }
        let text = match self.sink(user) {
            Ok(kind) => {
                search.sink = Some(user);
                format!("{name} is a sink: {kind}")
            }
            Err(_) if is_look_through(&self.code.func, user) => {
                let users = self.push_users(user_list, user);
                format!("look through the {} {name}: {users}", self.code.func.opcode(user))
            }
            Err(why) => {
                search.dead_ends.push(user);
                format!("{name} is a dead end: {why}")
            }
        };
        self.code.step(&[user, value], text);
    }

    /// The rest of a long search, as one step.
    fn search_on_unrecorded(&mut self, value: InstId, mut leads: Vec<Lead>, search: &mut Search) {
        let shown = search.reached_from.len();
        while search.sink.is_none()
            && let Some((user, from)) = leads.pop()
        {
            let Entry::Vacant(entry) = search.reached_from.entry(user) else { continue };
            entry.insert(from);
            let is_phi = self.code.func.is_phi(user);
            if self.filter(value, user).is_some_and(|finding| !finding.holds) {
                search.filtered.push(user);
            } else if !is_phi && self.sink(user).is_ok() {
                search.sink = Some(user);
            } else if is_phi || is_look_through(&self.code.func, user) {
                leads.extend(self.code.func.users(user).map(|next| (next, user)));
            } else {
                search.dead_ends.push(user);
            }
        }
        let more = counted(search.reached_from.len() - shown, "more user");
        let end = search.sink.map_or("and finds no sink".to_owned(), |sink| {
            format!("as far as the sink {}", self.code.name(sink))
        });
        let subjects: Vec<_> = search.sink.into_iter().chain([value]).collect();
        self.code.step(&subjects, format!("the search goes on alike through {more}, {end}"));
    }

    fn push_users(&mut self, user_list: &mut List<Lead>, used: InstId) -> String {
        let users: Vec<_> = self.code.func.users(used).collect();
        for &user in &users {
            user_list.push(&mut self.code.trace, (user, used), self.code.func.name(user));
        }
        if users.is_empty() {
            "it has no users".to_owned()
        } else {
            format!("push {}", self.code.names(&users))
        }
    }

    /// The same-block filter. "Same" is always the block of the tested value.
    fn filter(&self, value: InstId, user: InstId) -> Option<Finding> {
        let func = &self.code.func;
        if func.block_of(user) != func.block_of(value) {
            return None;
        }
        let judges_user =
            self.job.settings.value(&rules::SAME_BLOCK_FILTER) == "user" && !func.is_phi(value);
        let (judged, role) = if judges_user { (user, "user") } else { (value, "def") };
        let (name, opcode) = (func.name(judged), func.opcode_name(judged));
        let described = if func.has_result(judged) {
            format!("the {role} {name} ({opcode})")
        } else {
            format!("the {name}")
        };
        let passes = is_look_through(func, judged);
        Some(Finding::new(
            passes,
            format!("{described} is {}look-through", if passes { "" } else { "not " }),
        ))
    }

    /// What kind of sink `user` is, or why it is none.
    fn sink(&mut self, user: InstId) -> Result<String, String> {
        let opcode = self.code.func.opcode_name(user).to_owned();
        let fits_sdwa = narrow_vector(&self.code.func, user)
            .is_some_and(|(lanes, bits)| matches!(bits, 8 | 16) && lanes * bits <= DWORD_BITS);
        match self.code.func.opcode(user) {
            Opcode::Store => Ok("every store is one".to_owned()),
            Opcode::Call => {
                match self.code.func.callee(user).filter(|callee| callee.is_intrinsic()) {
                    Some(intrinsic) => Ok(format!("it calls the intrinsic @{}", intrinsic.name())),
                    None => Err("it calls no intrinsic".to_owned()),
                }
            }
            Opcode::Add | Opcode::Sub | Opcode::And | Opcode::Or | Opcode::Xor => {
                let operation = format!("{opcode} on {}", self.type_name(user));
                if !fits_sdwa {
                    Err(format!("SDWA has no {operation}"))
                } else if !self.job.settings.is_on(&rules::SDWA_SINK) {
                    Err(format!("with lro.sdwa-sink off, {operation} is no sink"))
                } else if self.gpu_fact(self.subtarget.has_sdwa, "has SDWA") {
                    Ok(format!("SDWA does {operation} in place"))
                } else {
                    Err(format!("this GPU has no SDWA for {operation}"))
                }
            }
            _ => Err(format!("{opcode} is neither a sink nor look-through")),
        }
    }
}
