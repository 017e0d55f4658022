//! The objects of a function's stack frame, as a dump or a document lists them.

use regex::regex;

use super::{Function, Inst, Operand};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FrameObject {
    /// The N of `%stack.N` or `%fixed-stack.N`.
    pub index: u32,
    /// It lies where the caller put it, as an argument does.
    pub is_fixed: bool,
    /// `None` if it is decided at run time.
    pub bytes: Option<u32>,
    pub alignment: u32,
    /// From the incoming stack pointer. `None` before the frame is laid out, and for SGPRs that are
    /// kept in lanes.
    pub offset: Option<i32>,
}

/// The live objects in the heading of a dump. It numbers the fixed ones from the lowest `fi#`.
pub fn frame_objects(dump: &[impl AsRef<str>]) -> Vec<FrameObject> {
    let entry = regex!(
        r"(?-u)^; +fi#(-?\d+): (id=\d+ )?(?:size=(\d+)|variable sized), align=(\d+)(?:, fixed)?(?:, at location \[SP([-+]\d+|)\])?"
    );
    let heading = dump.iter().map(AsRef::as_ref).take_while(|line| !line.starts_with("bb."));
    let entries = heading.filter(|line| line.contains(" fi#"));
    let fixed = entries.clone().filter(|line| line.contains(" fi#-")).count() as i64;
    let read = |line: &str| {
        let found = entry.captures(line)?;
        let number: i64 = found[1].parse().ok()?;
        let offset = found.get(5).filter(|_| found.get(2).is_none());
        Some(FrameObject {
            index: (if number < 0 { number + fixed } else { number }).try_into().ok()?,
            is_fixed: number < 0,
            bytes: found.get(3).map(|bytes| bytes.as_str().parse()).transpose().ok()?,
            alignment: found[4].parse().ok()?,
            offset: offset.map(|offset| offset.as_str().parse().unwrap_or(0)),
        })
    };
    entries.filter_map(read).collect()
}

impl Function {
    /// Those that its document lists. Only the fixed ones have an offset.
    pub fn frame_objects(&self) -> Vec<FrameObject> {
        let sections = self.yaml.sections();
        let read = |entry: &str, is_fixed: bool| {
            let number = |key: &str| {
                let mut fields = entry.split([',', '{', '}', '\n']).map(str::trim);
                fields.find_map(|field| field.strip_prefix(key)?.trim().parse::<i64>().ok())
            };
            let offset = number("offset:").unwrap_or(0).try_into().ok()?;
            Some(FrameObject {
                index: number("id:")?.try_into().ok()?,
                is_fixed,
                bytes: number("size:").map(u32::try_from).transpose().ok()?,
                alignment: number("alignment:").unwrap_or(4).try_into().ok()?,
                offset: is_fixed.then_some(offset),
            })
        };
        let of = |key, is_fixed| {
            let entries = sections.get(key).copied().unwrap_or("").split("- ");
            entries.filter_map(move |entry| read(entry, is_fixed))
        };
        of("fixedStack", true).chain(of("stack", false)).collect()
    }
}

impl Inst {
    /// Whether LLVM describes what it accesses by a stack object, and not by a value of the IR.
    pub fn accesses_only_the_stack(&self) -> bool {
        self.memory
            .as_ref()
            .is_some_and(|memory| memory.contains("%stack.") && !memory.contains("%ir."))
    }

    /// The IR's address that it accesses: `%table + 16`.
    pub fn accessed_value(&self) -> Option<String> {
        let (_, address) = self.memory.as_ref()?.split_once("%ir.")?;
        Some(format!("%{}", address.split([',', ')']).next()?))
    }

    /// The stack objects that it names, in an operand or as what it accesses: each one's index, and
    /// the name of the alloca that it stands for.
    pub fn stack_objects(&self) -> impl Iterator<Item = (u32, Option<&str>)> {
        let operands = self.operands.iter().filter_map(|operand| match operand {
            Operand::Frame(text) => Some(text),
            _ => None,
        });
        let found = operands
            .chain(&self.memory)
            .flat_map(|text| regex!(r"%stack\.(\d+)(?:\.([^\s,)]+))?").captures_iter(text));
        found.filter_map(|found| Some((found[1].parse().ok()?, found.get(2).map(|it| it.as_str()))))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_kind_of_entry_in_a_dump_is_read() {
        let found = frame_objects(&[
            ";   fi#-2: size=4, align=4, fixed, at location [SP+4]",
            ";   fi#-1: size=4, align=16, fixed, at location [SP]",
            ";   fi#0: dead",
            ";   fi#1: size=64, align=8, at location [SP+16]",
            ";   fi#2: variable sized, align=1",
            ";   fi#3: id=1 size=8, align=4, at location [SP]",
        ]);
        let found: Vec<_> =
            found.iter().map(|it| (it.index, it.is_fixed, it.bytes, it.offset)).collect();
        let expected = [
            (0, true, Some(4), Some(4)),
            (1, true, Some(4), Some(0)),
            (1, false, Some(64), Some(16)),
            (2, false, None, None),
            (3, false, Some(8), None),
        ];
        assert_eq!(found, expected);
    }
}
