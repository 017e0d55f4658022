//! What a user could change so that an alloca is promoted. Only compiling shows whether it works.

use super::limits::{
    LIMIT, Lds, MAX_REGS, NO_LDS, NO_VECTORS, RATIO, WAVES, WORKGROUP, as_given, setting,
};
use super::offers::Failure;
use super::places::{LDS, VECTOR};
use super::promote::Promoter;
use super::uses::BadUse;
use super::vector::Shape;
use crate::code::ir::{Constant, InstId, Opcode};
use crate::trace::{Adjustment, Lever, LineId};

const DEFAULT_RATIO: u64 = 4;

/// What the tests learnt of how they could be passed.
#[derive(Default)]
pub struct Remedies {
    registers: u64,
    /// The budget in bytes that it takes to get this far.
    budget: u64,
    /// An edit for each refusing use, if every one has one.
    vector_edits: Option<Lever>,
    lds_edits: Option<Lever>,
}

impl Remedies {
    pub fn for_vector(&mut self, promoter: &Promoter, shape: &Shape, cost: u64, bad: &[BadUse]) {
        self.registers = shape.registers();
        let admitted = promoter.demand.range(..=promoter.cap_needed(shape));
        self.budget = admitted.fold(cost, |sum, (_, &bits)| sum.saturating_add(bits)).div_ceil(8);
        self.vector_edits =
            bad.iter().map(|it| promoter.indexing_by_element(it.inst, shape)).collect();
    }

    pub fn for_lds(&mut self, promoter: &Promoter, bad: &[BadUse]) {
        let inbounds = |it: &BadUse| {
            let text = promoter.editor.func.brief(it.inst).replacen(
                "getelementptr ",
                "getelementptr inbounds ",
                1,
            );
            (it.code == "NOT_INBOUNDS").then(|| promoter.edit(it.inst, &text))
        };
        self.lds_edits = bad.iter().map(inbounds).collect();
    }
}

fn attribute(name: &'static str, value: impl std::fmt::Display) -> Adjustment {
    Adjustment::Attribute { name, value: value.to_string() }
}

/// `base` with each of `choices`.
fn with_each(base: &Lever, choices: impl IntoIterator<Item = Adjustment>) -> Vec<Lever> {
    choices.into_iter().map(|it| [base.clone(), vec![it]].concat()).collect()
}

impl Promoter<'_> {
    fn edit(&self, inst: InstId, text: &str) -> Adjustment {
        Adjustment::Edit { line: LineId(self.editor.func.line_of(inst)), text: text.to_owned() }
    }

    /// A GEP in bytes whose index was multiplied for it, as one that counts in elements.
    fn indexing_by_element(&self, gep: InstId, shape: &Shape) -> Option<Adjustment> {
        let func = &self.editor.func;
        let (&[base, bytes], Opcode::GetElementPtr) = (func.operands(gep), func.opcode(gep)) else {
            return None;
        };
        let scaling = bytes.inst().filter(|_| func.brief(gep).contains(" i8, "))?;
        let &[index, factor] = func.operands(scaling) else { return None };
        let factor = u64::try_from(func.as_constant(factor).and_then(Constant::as_int)?).ok()?;
        let stride = match func.opcode(scaling) {
            Opcode::Shl => 1_u64.checked_shl(factor.try_into().ok()?)?,
            Opcode::Mul => factor,
            _ => return None,
        };
        let (size, element) = (self.allocation_size(&shape.element), &shape.element);
        let source = match stride.checked_div(size).filter(|_| stride.is_multiple_of(size))? {
            1 => element.to_string(),
            count => format!("[{count} x {element}]"),
        };
        let (pointer_type, index_type) = (func.operand_type(gep, 0)?, func.operand_type(gep, 1)?);
        let (name, flags) = (func.name(gep), func.operation(gep).flags);
        let text = format!(
            "{name} = getelementptr{flags} {source}, {pointer_type} {}, {index_type} {}",
            func.name(base),
            func.name(index)
        );
        Some(self.edit(gep, &text))
    }

    /// The cap in registers that would let `shape` in, or 0 if the present one does.
    pub fn cap_needed(&self, shape: &Shape) -> u64 {
        if self.size_finding(shape).holds { 0 } else { shape.registers() }
    }

    /// An attribute would lose against the user's option of the same name.
    fn set(&self, name: &'static str, value: u64) -> Adjustment {
        match self.job.option_value(name) {
            Some(_) => Adjustment::Option(format!("-{name}={value}")),
            None => attribute(name, value),
        }
    }

    fn undoing(&self, switch: &str) -> Option<Adjustment> {
        let is_given = self.job.option(switch) == Some(true);
        is_given.then(|| Adjustment::Option(format!("-{switch}=false")))
    }

    /// For an alloca that was offered nothing.
    pub fn levers_of_the_pass(&self) -> Vec<Lever> {
        let is_off = self.job.input.module.has_attribute(self.job.function, "optnone");
        is_off.then(|| vec![attribute("optnone", "")]).into_iter().collect()
    }

    pub fn levers(&self, failures: &[Failure], remedies: &Remedies) -> Vec<Lever> {
        let fails = |code: &str| failures.iter().any(|it| it.code == code);
        let is_open = |place| failures.iter().any(|it| it.place == place);
        let for_vector = is_open(VECTOR).then(|| self.vector_levers(fails, remedies));
        let for_lds = is_open(LDS).then(|| self.lds_levers(fails, remedies));
        [for_vector, for_lds].into_iter().flatten().flatten().flatten().collect()
    }

    fn vector_levers(
        &self,
        fails: impl Fn(&str) -> bool,
        remedies: &Remedies,
    ) -> Option<Vec<Lever>> {
        let mut base = remedies.vector_edits.clone()?;
        if fails("vector-type") {
            base.push(self.undoing(NO_VECTORS)?);
        }
        if fails("vector-size") {
            self.register_cap().filter(|&cap| cap < remedies.registers)?;
            base.push(self.set(MAX_REGS, remedies.registers));
        }
        let mut levers = Vec::from_iter((!fails("budget")).then(|| base.clone()));
        // What lets this alloca in may also let in those that go before it.
        if fails("budget") || remedies.budget > self.limits.budget {
            levers.extend(with_each(&base, self.higher_budgets(remedies.budget)));
        }
        Some(levers)
    }

    fn higher_budgets(&self, bytes: u64) -> Vec<Adjustment> {
        let (ratio, budget) =
            (setting(self.job, RATIO).unwrap_or(DEFAULT_RATIO), self.limits.budget);
        let lower: Vec<u64> = match ratio {
            _ if self.job.settings.release < 21 => Vec::new(),
            1..=DEFAULT_RATIO if budget > 0 => {
                (1..ratio).rfind(|lower| budget * ratio / lower >= bytes).into_iter().collect()
            }
            // Too little of the budget is left to tell what another ratio would give.
            _ => [DEFAULT_RATIO, 2, 1].into_iter().filter(|&it| it < ratio || ratio == 0).collect(),
        };
        let limit = (ratio > 0).then(|| format!("-{LIMIT}={}", bytes.saturating_mul(ratio)));
        lower
            .into_iter()
            .map(|it| self.set(RATIO, it))
            .chain(limit.map(Adjustment::Option))
            .collect()
    }

    fn could_have_lds(&self) -> bool {
        self.editor.func.is_kernel() && matches!(self.limits.lds, Lds::Bytes(_))
    }

    fn lds_levers(&self, fails: impl Fn(&str) -> bool, remedies: &Remedies) -> Option<Vec<Lever>> {
        let mut base = remedies.lds_edits.clone().filter(|_| self.could_have_lds())?;
        base.extend(self.undoing(NO_LDS));
        let mut levers = Vec::from_iter((!fails("lds-room")).then(|| base.clone()));
        if fails("lds-room") || fails("lds-allowed") {
            let smaller_groups = [256, 64]
                .into_iter()
                .filter(|&size| self.limits.room.is_none_or(|(lanes, _)| size < lanes))
                .map(|size| attribute(WORKGROUP, format!("1,{size}")));
            let fewer_waves = [4, 2, 1].map(|waves| attribute(WAVES, format!("1,{waves}")));
            levers.extend(with_each(&base, smaller_groups.chain(fewer_waves)));
        }
        Some(levers)
    }

    /// Names the user's own attributes and options that go into the limit of a failed test.
    pub fn own_settings(&self, failure: &Failure) -> Option<String> {
        let names: &[&str] = match failure.code {
            "vector-size" => &[MAX_REGS],
            // The limit stands in place of the VGPRs that the function may have.
            "budget" if setting(self.job, LIMIT).is_some_and(|limit| limit > 0) => &[LIMIT, RATIO],
            "budget" => &[RATIO, WORKGROUP, WAVES],
            "lds-room" => &[WORKGROUP, WAVES],
            "lds-allowed" if self.could_have_lds() && self.undoing(NO_LDS).is_none() => {
                &[WORKGROUP, WAVES]
            }
            _ => &[],
        };
        let given: Vec<String> = names.iter().filter_map(|name| as_given(self.job, name)).collect();
        (!given.is_empty()).then(|| format!(", under {}", given.join(" and ")))
    }
}
