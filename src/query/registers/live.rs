//! The registers that are live at one line, with the values that they hold.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use super::names::{Value, ValueDetail, ValueNames};
use super::snapshot::RegisterAnalysis;
use crate::analysis::{Kind, Pressure, RegUnit, dwords};
use crate::code::mir::Reg;
use crate::gpu::PhysReg;

/// A virtual register, or consecutive physical registers that hold one value.
#[derive(Clone, Debug)]
pub struct LiveRegister {
    /// `%12`, or `v[4:7]`.
    pub register: String,
    /// In dwords.
    pub size: u32,
    pub value: Value,
}

/// The registers that hold one IR value.
pub struct LiveValue {
    pub value: Value,
    pub size: u32,
    pub registers: Vec<String>,
}

/// Returns the registers that make up the pressure of `kind` at `line`, the largest first.
pub fn find_live_registers(
    code: &RegisterAnalysis,
    names: &ValueNames,
    line: usize,
    kind: Kind,
) -> Vec<LiveRegister> {
    let Some(point) = code.find_point(line) else { return Vec::new() };
    let mut runs: Vec<(Reg, u32, Value)> = Vec::new();
    for (unit, mask, is_after) in Pressure::in_use(&code.function, &code.liveness, point, kind) {
        let defs: Vec<usize> = code.find_defs(point, unit, mask, is_after);
        let value: Value = names.identify_value(code, unit, &defs);
        match (runs.last_mut(), unit.register()) {
            (Some((Reg::Physical(run), size, previous)), Reg::Physical(next))
                if u32::from(run.first()) + *size == u32::from(next.first())
                    && previous.is_same(&value) =>
            {
                *size += 1;
            }
            (_, reg) => runs.push((reg, dwords(mask), value)),
        }
    }
    let total: u32 = runs.iter().map(|(_, size, _)| size).sum();
    let excess: u32 = code.pressure.at[point][kind].saturating_sub(total);
    if let Some(result) = code.get_inst(point).reg(0).filter(|_| excess > 0) {
        let detail: Option<ValueDetail> = Some(ValueDetail::EarlyClobber);
        let value: Value = Value { detail, definition: Some(line), ..Value::default() };
        runs.push((result.reg.clone(), excess, value));
    }
    runs.sort_by_key(|(_, size, _)| Reverse(*size));
    let named = runs.into_iter().map(|(reg, n, value)| (code.format_register(&reg, n), n, value));
    named.map(|(register, size, value)| LiveRegister { register, size, value }).collect()
}

pub fn find_live_values(
    code: &RegisterAnalysis,
    names: &ValueNames,
    line: usize,
    kind: Kind,
) -> Vec<LiveValue> {
    group_by_value(find_live_registers(code, names, line, kind))
}

/// Returns the values in `reg` at `line`, and the lines of their live range. With `is_result`,
/// those are the values that `line` writes, if it writes `reg`.
pub fn find_live_range(
    code: &RegisterAnalysis,
    names: &ValueNames,
    line: usize,
    reg: PhysReg,
    is_result: bool,
) -> Option<(Vec<Value>, BTreeSet<usize>)> {
    let point: usize = code.find_point(line)?;
    let (mut values, mut lines): (Vec<Value>, BTreeSet<usize>) = Default::default();
    for (unit, mask) in RegUnit::parts_of(reg) {
        let is_result: bool = is_result || code.liveness.touched(point, unit, false) == 0;
        let defs: Vec<usize> = code.find_defs(point, unit, mask, is_result);
        let range = code.liveness.range(&code.function, unit, &defs).into_iter();
        lines.extend(range.map(|point| code.lines[point]));
        let value: Value = names.identify_value(code, unit, &defs);
        if !values.iter().any(|other| other.is_same(&value)) {
            values.push(value);
        }
    }
    Some((values, lines))
}

/// Returns the largest value first. Registers whose value has no name are not grouped.
pub fn group_by_value(live: Vec<LiveRegister>) -> Vec<LiveValue> {
    let mut groups: Vec<LiveValue> = Vec::new();
    for LiveRegister { register, size, value } in live {
        match groups.iter_mut().find(|group| value.name.is_some() && group.value.name == value.name)
        {
            Some(group) => {
                group.size += size;
                group.registers.push(register);
            }
            None => groups.push(LiveValue { value, size, registers: vec![register] }),
        }
    }
    groups.sort_by_key(|group| Reverse(group.size));
    groups
}
