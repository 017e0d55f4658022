//! Reading one instruction into its typed parts.
//!
//! The reader is lenient, and its result counts only if it prints as the text that it came from.
//! Any other instruction is carried as text.

use super::print_inst::Spelling;
use super::syntax::{bracketed, fields, offset_in, split_leading_comment, value_length, words};
use super::{Access, Attributes, Call, Detail, Flags, Module, Opcode, Operation, Type};

/// A calling convention starts with one of these, or ends in `cc`.
const CONVENTION_STARTS: [&str; 4] = ["amdgpu_", "spir_", "ptx_", "cc"];

pub(super) struct Parts<'t> {
    pub operation: Operation,
    /// Of its result, which may be `void`.
    pub ty: Type,
    pub operands: Vec<(Type, &'t str)>,
}

impl<'t> Parts<'t> {
    /// `text` runs from the opcode to the attachments, or in a PHI to the first entry.
    pub fn read(text: &'t str, module: &Module) -> Option<Self> {
        let mut reader = Reader { rest: text, operands: Vec::new() };
        let (operation, stated) = reader.operation()?;
        let operands = reader.operands;
        let ty = stated.or_else(|| result_type(&operation, &operands, module))?;
        let spelling = Spelling { operation: &operation, ty: &ty };
        let mut printed = String::with_capacity(text.len());
        spelling.write(&mut printed, operands.iter().map(|(ty, text)| (ty, *text))).ok()?;
        (printed == text).then_some(Self { operation, ty, operands })
    }
}

/// The type of an instruction that is carried as text, where its opcode says that it comes first.
pub(super) fn first_type(opcode: Opcode, text: &str) -> Option<Type> {
    let comes_first = opcode.is_binary()
        || matches!(opcode, Opcode::Phi | Opcode::Load | Opcode::LandingPad)
        || matches!(opcode, Opcode::Call | Opcode::Invoke | Opcode::CallBr);
    Type::find(text).filter(|_| comes_first).map(|(_, ty, _)| ty)
}

/// For the instructions that do not state it. `None` also if the operands are too few or too many.
fn result_type(operation: &Operation, operands: &[(Type, &str)], module: &Module) -> Option<Type> {
    let types: Vec<&Type> = operands.iter().map(|(ty, _)| ty).collect();
    Some(match (operation.opcode, &types[..]) {
        (opcode, &[ty, _]) if opcode.is_binary() => ty.clone(),
        (opcode, [ty, _]) if opcode.is_compare() => ty.with_element(Type::BOOL),
        (Opcode::FNeg | Opcode::Freeze, &[ty])
        | (Opcode::InsertElement, &[ty, _, _])
        | (Opcode::InsertValue, &[ty, _])
        | (Opcode::Select, &[_, ty, _])
        | (Opcode::AtomicRmw, &[_, ty]) => ty.clone(),
        (Opcode::ExtractElement, [vector, _]) => vector.member(0, module)?,
        (Opcode::ShuffleVector, [vector, _, mask]) => mask.with_element(vector.member(0, module)?),
        (Opcode::ExtractValue, &[aggregate]) => {
            let Detail::Indices(indices) = &operation.detail else { return None };
            indices.iter().try_fold(aggregate.clone(), |ty, &at| ty.member(at as usize, module))?
        }
        (Opcode::CmpXchg, &[_, ty, _]) => {
            Type::Struct { members: vec![ty.clone(), Type::BOOL], is_packed: false }
        }
        (Opcode::GetElementPtr, [pointer, ..]) => {
            let vector = types.iter().find(|ty| matches!(ty, Type::Vector { .. }));
            vector.unwrap_or(pointer).with_element(pointer.scalar().clone())
        }
        (Opcode::Store, [_, _])
        | (Opcode::Fence | Opcode::Unreachable, [])
        | (Opcode::Ret, [] | [_])
        | (Opcode::Br, [_] | [_, _, _])
        | (Opcode::Switch, [_, _, ..]) => Type::Void,
        _ => return None,
    })
}

struct Reader<'t> {
    /// Never starts with a space.
    rest: &'t str,
    operands: Vec<(Type, &'t str)>,
}

impl<'t> Reader<'t> {
    /// With the type of the result, where the text states it.
    fn operation(&mut self) -> Option<(Operation, Option<Type>)> {
        let tail = self.keyword();
        let opcode: Opcode = self.keyword()?;
        let flags;
        (flags, self.rest) = Flags::leading(self.rest);
        let (detail, ty) = match opcode {
            Opcode::Call => self.call(tail).map(|(call, ty)| (Detail::Call(call), Some(ty)))?,
            Opcode::Phi => (Detail::None, Some(self.ty()?)),
            Opcode::Alloca => self.alloca().map(|(detail, ty)| (detail, Some(ty)))?,
            Opcode::Load => {
                let ty = self.ty()?;
                self.skip(",")?;
                self.operand()?;
                (self.access(None), Some(ty))
            }
            _ if opcode.is_cast() || opcode == Opcode::VaArg => {
                self.operand()?;
                self.skip(if opcode == Opcode::VaArg { "," } else { "to" })?;
                (Detail::None, Some(self.ty()?))
            }
            _ => (self.detail(opcode)?, None),
        };
        Some((Operation { opcode, flags, detail }, ty))
    }

    fn detail(&mut self, opcode: Opcode) -> Option<Detail> {
        let detail = match opcode {
            Opcode::ICmp | Opcode::FCmp => Detail::Compare(self.keyword()?),
            Opcode::GetElementPtr => Detail::Source(Box::new(self.ty()?)),
            _ => Detail::None,
        };
        if opcode.is_binary() || opcode.is_compare() {
            let (ty, left, (), right) = (self.ty()?, self.value()?, self.skip(",")?, self.value()?);
            self.operands.extend([(ty.clone(), left), (ty, right)]);
            return Some(detail);
        }
        let update = if opcode == Opcode::AtomicRmw { Some(self.keyword()?) } else { None };
        self.operand_list();
        Some(match opcode {
            Opcode::Store | Opcode::CmpXchg | Opcode::AtomicRmw | Opcode::Fence => {
                self.access(update)
            }
            Opcode::ExtractValue | Opcode::InsertValue => Detail::Indices(
                fields(self.rest).map(|index| index.parse().ok()).collect::<Option<_>>()?,
            ),
            Opcode::Switch => {
                self.skip("[")?;
                self.operand_list();
                self.operands.len().is_multiple_of(2).then_some(detail)?
            }
            _ => detail,
        })
    }

    fn access(&mut self, update: Option<super::Update>) -> Detail {
        let scope = self.enclosed("syncscope").map(|scope| scope.trim_matches('"').into());
        let (ordering, failure_ordering) = (self.keyword(), self.keyword());
        let alignment = self.alignment();
        Detail::Access(Box::new(Access { alignment, ordering, failure_ordering, scope, update }))
    }

    fn alloca(&mut self) -> Option<(Detail, Type)> {
        let allocated = Box::new(self.ty()?);
        self.operand_list();
        let alignment = self.alignment();
        self.skip(",");
        let space = self.enclosed("addrspace").map_or(Some(0), |space| space.parse().ok())?;
        Some((Detail::Alloca { allocated, alignment }, Type::Pointer { space }))
    }

    fn call(&mut self, tail: Option<super::Tail>) -> Option<(Box<Call>, Type)> {
        let (before, ty, rest) = Type::find(self.rest)?;
        self.rest = rest;
        let convention = words(before).next().filter(|word| {
            word.ends_with("cc") || CONVENTION_STARTS.iter().any(|start| word.starts_with(start))
        });
        let result = Attributes::new(before.get(convention.map_or(0, str::len)..)?);
        let signature = self.enclosed("").map(Box::from);
        let space = result.argument_of("addrspace").map_or(Some(0), |space| space.parse().ok())?;
        let callee = self.value()?;
        self.operands.push((Type::Pointer { space }, callee));
        let mut arguments: Vec<Attributes> = Vec::new();
        let mut argument_comments: Vec<(usize, Box<str>)> = Vec::new();
        for field in fields(self.enclosed("")?) {
            let (comment, argument): (&str, &str) = split_leading_comment(field)?;
            if !comment.is_empty() {
                argument_comments.push((arguments.len(), comment.into()));
            }
            arguments.push(self.argument(argument)?);
        }
        let (attributes, bundles) = self.rest.split_once('[').unwrap_or((self.rest, ""));
        let bundles = fields(bundles.trim_end_matches(']')).map(|bundle| self.bundle(bundle));
        let call = Call {
            tail,
            convention: convention.map(Box::from),
            result,
            signature,
            arguments,
            argument_comments,
            attributes: Attributes::new(attributes),
            bundles: bundles.collect::<Option<_>>()?,
        };
        Some((Box::new(call), ty))
    }

    /// The attributes stand between the type and the value, which runs to the end.
    fn argument(&mut self, text: &'t str) -> Option<Attributes> {
        let (ty, rest) = Type::leading(text)?;
        let mut ends = words(rest).map(|word| &rest[offset_in(rest, word)..]);
        let value = ends.find(|end| value_length(end) == Some(end.len()))?;
        // Metadata can wrap local values, which have to be found as operands.
        if value.starts_with('!') && value.contains('%') {
            return None;
        }
        self.operands.push((ty, value));
        Some(Attributes::new(&rest[..offset_in(rest, value)]))
    }

    fn bundle(&mut self, text: &'t str) -> Option<(Box<str>, usize)> {
        let (tag, list) = text.strip_prefix('"')?.split_once('"')?;
        let before = self.operands.len();
        self.rest = bracketed(list)?.0;
        self.operand_list();
        Some((tag.into(), self.operands.len() - before))
    }

    /// As many as there are. It passes the comma after the last one too.
    fn operand_list(&mut self) {
        self.skip(",");
        while self.operand().is_some() {
            self.skip(",");
        }
    }

    fn operand(&mut self) -> Option<()> {
        let operand = (self.ty()?, self.value()?);
        self.operands.push(operand);
        Some(())
    }

    fn ty(&mut self) -> Option<Type> {
        let ty;
        (ty, self.rest) = Type::leading(self.rest)?;
        Some(ty)
    }

    fn value(&mut self) -> Option<&'t str> {
        let (value, rest) = self.rest.split_at(value_length(self.rest)?);
        self.rest = rest.trim_start();
        Some(value)
    }

    fn alignment(&mut self) -> Option<u64> {
        self.skip(",");
        self.skip("align")?;
        self.keyword()
    }

    /// The next word, if it is a `T`.
    fn keyword<T: std::str::FromStr>(&mut self) -> Option<T> {
        let (word, rest) =
            self.rest.split_at(self.rest.find([' ', ',']).unwrap_or(self.rest.len()));
        let keyword = word.parse().ok()?;
        self.rest = rest.trim_start();
        Some(keyword)
    }

    /// What stands in the round brackets after `word`, if that comes next.
    fn enclosed(&mut self, word: &str) -> Option<&'t str> {
        let (inside, rest) =
            bracketed(self.rest.strip_prefix(word).filter(|it| it.starts_with('('))?)?;
        self.rest = rest.trim_start();
        Some(inside)
    }

    fn skip(&mut self, text: &str) -> Option<()> {
        self.rest = self.rest.strip_prefix(text)?.trim_start();
        Some(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn knows_the_type_of_each_kind_of_result() {
        let module = Module::new("%pair = type { i32, [2 x <4 x i8>] }\n");
        for (text, ty) in [
            ("tail call noundef range(i8 0, 4) <2 x i8> @f(i32 %x)", "<2 x i8>"),
            ("extractvalue %pair %p, 1, 0", "<4 x i8>"),
            ("add i16 %a, %pair", "i16"),
            ("fcmp nnan olt <2 x float> %a, %b", "<2 x i1>"),
            ("shufflevector <4 x i8> %a, <4 x i8> poison, <2 x i32> <i32 0, i32 1>", "<2 x i8>"),
            ("addrspacecast ptr %p to ptr addrspace(1)", "ptr addrspace(1)"),
            ("getelementptr inbounds i8, ptr %p, <2 x i32> %i", "<2 x ptr>"),
            ("alloca %pair, align 4, addrspace(5)", "ptr addrspace(5)"),
            ("cmpxchg ptr %p, i64 %a, i64 %b monotonic monotonic", "{ i64, i1 }"),
        ] {
            assert_eq!(Parts::read(text, &module).unwrap().ty.to_string(), ty, "{text}");
        }
    }

    #[test]
    fn what_is_only_half_understood_is_not_read() {
        for text in [
            "frobnicate i32 %x",
            "add saturating i32 %x, 1",
            "add i32 %x, 1, 2",
            "load i32, ptr %p, align 4, later",
            "select i1 %c, i32 1",
        ] {
            assert!(Parts::read(text, &Module::default()).is_none(), "{text}");
        }
    }
}
