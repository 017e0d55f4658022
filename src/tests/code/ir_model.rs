//! The typed parts of IR that LLVM printed, and what a verdict on it covers.

use gfxstep::code::ir::{
    Constant, Detail, Flags, Function, InstId, Module, Opcode, Ordering, Predicate, Tail, Type,
    Update, difference, header_difference,
};
use gfxstep::code::{IgnoreFlags, normalize_line};

use crate::code::ir_text::print_with_llvm;
use crate::support::{EMBEDDED, TempDir, list_llvms, read_project_file};

const INSTRUCTIONS: &str = "src/tests/fixtures/ir/instructions.ll";
const LITERALS: &str = "src/tests/fixtures/ir/literals.ll";

fn kinds(module: &Module) -> Function {
    Function::parse(module.function("kinds").unwrap(), module).unwrap()
}

fn named(func: &Function, name: &str) -> InstId {
    func.value_named(name).unwrap().inst().unwrap()
}

#[apply(test!)]
fn operands_are_typed_and_constants_can_be_read() {
    for (_, llc) in list_llvms() {
        let func = kinds(&print_with_llvm(&llc, INSTRUCTIONS));
        let operand = |name, index| {
            let (ty, value) = func.typed_operand(named(&func, name), index).unwrap();
            (ty.to_string(), func.as_constant(value).unwrap().clone())
        };
        let float = |value: f64| Constant::Float(value.to_bits());
        for (name, index, ty, constant) in [
            ("%sum", 1, "i32", Constant::Int(-7)),
            ("%huge", 1, "i128", Constant::Int(1 << 64)),
            ("%product", 1, "float", float(0.1_f32.into())),
            ("%less", 1, "half", float(1.0)),
            ("%none", 1, "ptr", Constant::Null),
            ("%shuffled", 1, "<4 x i8>", Constant::Zeros),
            ("%joined", 0, "float", float(1.0)),
        ] {
            assert_eq!(operand(name, index), (ty.to_owned(), constant), "{name}");
        }
        assert_eq!(operand("%chosen", 2).1.part(1), Some(&Constant::Undef));
        assert_eq!(operand("%lanes", 0).1.part(1), Some(&Constant::Int(9)));
        assert_eq!(operand("%record", 0).1.part(0), Some(&Constant::Int(1)));
        let Constant::Expression(cast) = operand("%bits", 1).1 else { panic!("no expression") };
        assert_eq!((cast.opcode, cast.to), (Opcode::PtrToInt, Some(Type::Int(32))));
        assert!(matches!(&cast.operands[0].1, Constant::Global(global) if global.name() == "lds"));
        let (ty, attributes) = func.as_argument(func.value_named("%p").unwrap()).unwrap();
        assert_eq!((ty, attributes.alignment()), (&Type::Pointer { space: 1 }, Some(8)));
    }
}

#[apply(test!)]
fn float_literals_have_the_same_value_in_every_release() {
    let collect_floats = |module: &Module| {
        let func = Function::parse(module.function("literals").unwrap(), module).unwrap();
        let operands = func.all_insts().flat_map(|inst| func.operands(inst));
        let mut constants: Vec<_> = operands.filter_map(|&value| func.as_constant(value)).collect();
        let table = module.variable("table").unwrap().initializer.unwrap();
        constants.push(&table);
        let scalars = constants
            .into_iter()
            .flat_map(|constant| [Some(constant), constant.part(0), constant.part(1)]);
        scalars
            .flatten()
            .filter(|scalar| matches!(scalar, Constant::Float(_)))
            .cloned()
            .collect::<Vec<_>>()
    };
    // The fixture gives the bits of each literal.
    let expected = collect_floats(&Module::new(read_project_file(LITERALS)));
    assert_eq!(expected.len(), 19);
    for (release, llvm) in list_llvms() {
        assert_eq!(collect_floats(&print_with_llvm(&llvm, LITERALS)), expected, "LLVM {release}");
    }
}

#[apply(test!)]
fn literals_and_argument_comments_normalize_equally_in_every_release() {
    let normalize_function = |module: &Module| {
        let lines = module.function("literals").unwrap().lines();
        lines
            .map(|line| {
                normalize_line(line, IgnoreFlags::COMMENTS | IgnoreFlags::IR_SYNTAX).into_owned()
            })
            .collect::<Vec<_>>()
    };
    let expected = normalize_function(&Module::new(read_project_file(LITERALS)));
    for (release, llvm) in list_llvms() {
        assert_eq!(
            normalize_function(&print_with_llvm(&llvm, LITERALS)),
            expected,
            "LLVM {release}"
        );
    }
}

#[apply(test!)]
fn byte_types_and_elementwise_atomics_are_typed() {
    let directory = TempDir::new();
    let file = directory.write(
        "bytes.ll",
        "target triple = \"amdgcn-amd-amdhsa\"\ndefine void @f(ptr %p, <2 x i32> %v) {\n\
         %raw = load <2 x b16>, ptr %p\n store b8 -3, ptr %p\n\
         %old = atomicrmw volatile elementwise add ptr %p, <2 x i32> %v monotonic\n\
         %max = atomicrmw fmaximumnum ptr %p, float 1.0 monotonic\n ret void\n}\n",
    );
    let module = print_with_llvm(EMBEDDED, &file);
    let func = Function::parse(module.function("f").unwrap(), &module).unwrap();
    assert!(!func.all_insts().any(|inst| func.is_opaque(inst)));
    assert_eq!(func.type_of(named(&func, "%raw")), Some(&Type::vector(2, Type::Byte(16))));
    assert_eq!(func.operation(named(&func, "%old")).flags, Flags::VOLATILE | Flags::ELEMENTWISE);
}

#[apply(test!)]
fn escapes_in_source_file_names_are_decoded() {
    let module = Module::new(
        "define void @f() {\n  ret void, !dbg !0\n}\n!0 = !DILocation(line: 4, scope: !1)\n\
         !1 = distinct !DISubprogram(file: !2)\n!2 = !DIFile(filename: \"jos\\C3\\A9/\\22k\\22.cl\", \
         directory: \"/a\\\\b\", checksumkind: CSK_MD5, checksum: \"00ff\")\n",
    );
    let func = Function::parse(module.function("f").unwrap(), &module).unwrap();
    let location = func.source_line(func.terminator(func.entry()).unwrap(), &module).unwrap();
    assert_eq!((&*location.file, location.line), ("/a\\b/josé/\"k\".cl", 4));
    assert_eq!(module.source_checksum(&location.file), Some("00ff"));
}

#[apply(test!)]
fn each_kind_of_instruction_has_its_own_parts() {
    for (_, llc) in list_llvms() {
        let module = print_with_llvm(&llc, INSTRUCTIONS);
        let func = kinds(&module);
        let inst = |name| named(&func, name);
        let operation = |name| func.operation(inst(name));
        assert_eq!(operation("%sum").flags, Flags::NUW | Flags::NSW);
        assert!(operation("%product").flags.contains(Flags::NNAN | Flags::CONTRACT));
        assert_eq!(func.predicate(inst("%less")), Some(Predicate::Ult));
        assert_eq!(func.mask(inst("%shuffled")), Some(vec![Some(5), None, Some(0)]));
        assert_eq!(operation("%record").detail, Detail::Indices([1, 0].into()));
        let cell = Box::new(Type::Named("%cell".to_owned()));
        assert_eq!(operation("%at").detail, Detail::Source(cell.clone()));
        assert_eq!(
            operation("%slot").detail,
            Detail::Alloca { allocated: cell, alignment: Some(4) }
        );

        let access = |name| func.access(inst(name)).unwrap();
        let read = access("%read");
        assert_eq!((read.alignment, read.ordering), (Some(8), Some(Ordering::Acquire)));
        assert_eq!(read.scope.as_deref(), Some("agent"));
        assert!(!func.is_simple_access(inst("%read")) && func.is_simple_access(inst("%pointer")));
        assert_eq!(access("%old").update, Some(Update::UincWrap));
        assert_eq!(access("%swap").failure_ordering, Some(Ordering::Monotonic));

        let call = func.call(inst("%result")).unwrap();
        assert_eq!((call.tail, call.convention.as_deref()), (Some(Tail::Tail), Some("fastcc")));
        assert!(call.arguments[0].has("signext") && call.arguments[1].alignment() == Some(4));
        assert_eq!(func.callee(inst("%result")).unwrap().name(), "helper");
        assert_eq!([func.callee(inst("%indirect")), func.callee(inst("%own"))], [None, None]);
        let branch = func.terminator(func.entry()).unwrap();
        assert_eq!(func.branch_weights(branch, &module), Some([30, 2]));
    }
}

#[apply(test!)]
fn an_unknown_instruction_keeps_its_text_and_its_uses() {
    let text = "define i32 @f(i32 %x) {\n  %a = add saturating i32 %x, 1\n\
        \x20 %b = frobnicate [%a] by %x\n\tret i32 %b\n}\n";
    let func = Function::parse(text, &Module::default()).unwrap();
    let (a, b) = (named(&func, "%a"), named(&func, "%b"));
    assert_eq!(func.to_string(), text);
    assert!(func.is_opaque(a) && func.is_opaque(b) && func.users(a).eq([b]));
    assert_eq!((func.opcode(a), func.type_of(a)), (Opcode::Add, Some(&Type::Int(32))));
    assert_eq!((func.opcode_name(b), func.type_of(b)), ("frobnicate", None));
}

/// What to spoil in the header, or in what it refers to.
const IN_HEADER: [(&str, &str); 7] = [
    ("define protected", "define hidden"),
    ("define protected", "define weak protected"),
    ("amdgpu_kernel", "amdgpu_cs"),
    ("noalias align 8", "align 8"),
    ("float %x, <4", "float inreg %x, <4"),
    ("\"64,64\"", "\"1,128\""),
    ("i32 64, i32 1", "i32 32, i32 1"),
];

const ELSEWHERE: [(&str, &str); 14] = [
    ("add nuw nsw", "add nuw"),
    ("call fastcc", "call coldcc"),
    ("signext %old", "zeroext %old"),
    ("{ cold }", "{ hot }"),
    ("i32 30, i32 2", "i32 2, i32 30"),
    ("!\"domain\"", "!\"other\""),
    ("!\"m0\"", "!\"exec\""),
    ("poison, align 16", "poison, align 4"),
    ("i32 77", "i32 78"),
    ("declare fastcc noundef", "declare fastcc"),
    ("{ norecurse }", "{ norecurse nounwind }"),
    ("type { i32,", "type { i64,"),
    ("[ 1.000000e+00,", "[ 2.000000e+00,"),
    ("i32 -1, label", "i32 -2, label"),
];

#[apply(test!)]
fn a_verdict_sees_each_thing_that_is_spoiled() {
    for (_, llc) in list_llvms() {
        let module = print_with_llvm(&llc, INSTRUCTIONS);
        let against = |text: String| {
            let other = Module::new(text);
            let [actual, expected] =
                [&module, &other].map(|module| (module.function("kinds").unwrap(), module));
            let header = header_difference("kinds", &module, &other);
            (difference(actual, expected, |_, _| false).is_some(), header.is_some())
        };
        let spoiled = |(old, new)| against(module.text().replace(old, new));
        for edit in IN_HEADER {
            assert_eq!(spoiled(edit), (true, true), "{edit:?}");
        }
        for edit in ELSEWHERE {
            assert_eq!(spoiled(edit), (true, false), "{edit:?}");
        }
        // The two scopes read alike, and are told apart only by being two.
        let func = kinds(&module);
        let scope = |kind| func.attachment(named(&func, "%pointer"), kind).unwrap();
        let [own, other] =
            ["!alias.scope", "!noalias"].map(|kind| format!("!noalias {}", scope(kind)));
        assert_eq!(against(module.text().replace(&other, &own)), (true, false));

        let renumbered = regex::regex!("([!#])([0-9])").replace_all(module.text(), "${1}10${2}");
        assert_eq!(against(renumbered.into_owned()), (false, false));
    }
}
