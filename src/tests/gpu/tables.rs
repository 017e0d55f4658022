//! What `gpu` says, against the tables of each release of LLVM.

use std::collections::BTreeSet;

use gfxstep::gpu::{
    Class, Classes, Constants, Feature, Field, Form, Gpu, Opcode, PhysReg, RELEASES, Signature,
    Takes, Trait, Type,
};

use super::table_reader::{OpcodeEntry, Tables};
use regex::regex;

use crate::gpu::table_format::{
    classes_word, described, operands_text, processors_text, read_all_tables,
};

/// A form in the words in which [`described`] gives LLVM's entry.
fn spelled(form: &Form) -> (String, String) {
    let class =
        |all: Classes| classes_word([all.plain, all.gfx90a, all.wave32].map(|one| one.to_string()));
    let word = |field: &Field| {
        let takes = match field.takes {
            Takes::Anything => "_".to_owned(),
            Takes::Modifiers => "m".to_owned(),
            Takes::EmbeddedLiteral => "k".to_owned(),
            Takes::Register(classes) => class(classes),
            Takes::Value(classes, constants, ty) => {
                let (ty, _) = Type::NAMES.iter().find(|(_, own)| *own == ty).unwrap();
                let mark = if constants == Constants::Literal { ':' } else { '~' };
                format!("{}{mark}{ty}", class(classes))
            }
        };
        field.tied_to.map_or(takes.clone(), |result| format!("{takes}@{result}"))
    };
    let traits = Trait::NAMES.iter().filter(|(_, own)| form.is(*own)).map(|(name, _)| *name);
    let names = |regs: &[PhysReg]| {
        regs.iter().map(|reg| reg.to_string().replace('$', "")).collect::<Vec<_>>()
    };
    let lists = [
        traits.collect::<Vec<_>>().join(" "),
        names(&form.reads).join(" "),
        names(&form.writes).join(" "),
    ];
    (
        lists.join(" | "),
        operands_text(form.results, &form.fields.iter().map(word).collect::<Vec<_>>()),
    )
}

/// The table lists no operands for an image opcode, so its signature is held against LLVM's.
fn assert_image_agrees(entry: &OpcodeEntry, gpu: &Gpu) {
    // gfx13 limits some operands to the first 256 VGPRs, which are all that older GPUs have.
    let class =
        |name: &String| Class::named(name.to_lowercase().trim_end_matches("_lo256")).expect(name);
    let written: Vec<_> =
        entry.operands.iter().map(|operand| operand.classes.first().map(class)).collect();
    let signature =
        Signature::new(&entry.name.as_str().into(), entry.results, &written, gpu).unwrap();
    let shape = |class: Class, is_tied| (class.is_scalar(), class.bits, is_tied);
    for (index, operand) in entry.operands.iter().enumerate().skip(entry.results) {
        let actual = signature.slot(index).map(|slot| shape(slot.class, slot.is_tied));
        let expected = written[index].map(|class| shape(class, operand.tied_to.is_some()));
        assert_eq!(actual, expected, "operand {index} of {}", entry.name);
    }
}

fn assert_opcodes_agree(tables: &Tables, release: u32) {
    let (gpu, mut names) = (Gpu::new("gfx900", "", release), BTreeSet::new());
    let (mut pseudos, mut images, mut unknown) = (0, 0, 0);
    for entry in &tables.opcodes {
        let form = Opcode::from(entry.name.as_str()).form(release);
        assert_eq!(form.map(spelled), described(entry, release), "{} on {release}", entry.name);
        let stem = Opcode::image_stem(&entry.name);
        if form.is_none() {
            unknown += usize::from(!entry.name.starts_with("G_"));
        } else if stem.is_some() {
            assert_image_agrees(entry, &gpu);
            images += 1;
        } else {
            pseudos += 1;
        }
        names.insert(stem.unwrap_or(entry.name.clone()));
    }
    for opcode in Opcode::listed().filter(|opcode| opcode.form(release).is_some()) {
        assert!(names.contains(&opcode.to_string()), "LLVM {release} has no {opcode}");
    }
    println!(
        "LLVM {release}: {pseudos} pseudo and {images} image opcodes are known, {unknown} not"
    );
}

fn assert_registers_print_back(tables: &Tables) {
    for name in tables.registers.iter().map(|name| name.to_lowercase()) {
        let printed = PhysReg::parse(&name).map(|reg| reg.to_string());
        let is_numbered = ["vgpr", "agpr", "sgpr", "ttmp"].iter().any(|bank| {
            name.strip_prefix(bank).is_some_and(|rest| rest.starts_with(char::is_numeric))
        });
        // Tuples of one generation's trap registers have its name at the end.
        // The reserved tuples that end in vcc have their width there.
        let has_suffix = regex!(r"_vi|_gfx9|^sgpr\d+_\d+$").is_match(&name);
        if printed.is_some() || (is_numbered && !has_suffix) {
            assert_eq!(printed, Some(format!("${name}")));
        }
    }
}

fn assert_features_agree(tables: &Tables, release: u32) {
    for (cpu, own) in &tables.gpus {
        let mut on = own.clone();
        for next in 0.. {
            let Some(feature) = on.get(next) else { break };
            on.extend(tables.features.iter().find(|(name, _)| name == feature).unwrap().1.clone());
        }
        let (gpu, has) =
            (Gpu::new(cpu, "", release), |name: &str| on.iter().any(|own| own == name));
        assert_eq!(gpu.is_known, !has("gfx1250-insts"), "{cpu} on {release}");
        for (name, feature) in Feature::NAMES.into_iter().filter(|_| gpu.is_known) {
            let expected = Feature::NAMES.iter().any(|&(alias, own)| own == feature && has(alias));
            assert_eq!(gpu.has(feature), expected, "{name} of {cpu} on {release}");
        }
        assert_eq!(gpu.generation >= 9, has("gfx9-insts"), "{cpu} on {release}");
    }
}

#[apply(test!)]
fn opcodes_registers_and_gpus_agree_with_each_release() {
    let all: Vec<_> = read_all_tables().collect();
    for (release, tables) in &all {
        assert_opcodes_agree(tables, *release);
        assert_registers_print_back(tables);
        assert_features_agree(tables, *release);
    }
    if all.len() == RELEASES.count() {
        assert_eq!(processors_text(&all), include_str!("../../gpu/processors.txt"));
    }
}

#[apply(test!)]
fn an_invented_opcode_of_a_known_family_is_unknown() {
    for name in
        ["V_ADD3_F64_e64", "S_MUL_F64", "GLOBAL_LOAD_DWORDX5", "DS_READ_B48", "IMAGE_BLUR_V4_V2"]
    {
        assert!(
            RELEASES.into_iter().all(|release| Opcode::from(name).form(release).is_none()),
            "{name}"
        );
    }
}
