//! Comparing the stepper's output with LLVM's.

use crate::code::ir;
use crate::code::mir::{self, Function, InstId};
use crate::steppers::Code;

pub fn difference(ours: Code, llvms: Code) -> Option<String> {
    mir::difference(ours.text, llvms.text, with_cached_agprs_sorted)
        .or_else(|| ir::header_difference(&mir::name_in(ours.text)?, ours.module, llvms.module))
}

/// LLVM emits the reads that cache PHI inputs in the order of a hash table. Each run of such a read
/// and its copy back is put in the order of the lanes read.
fn with_cached_agprs_sorted(mut function: Function) -> Function {
    for block in function.blocks() {
        let insts: Vec<InstId> = function.insts(block).collect();
        let mut start = 0;
        while start < insts.len() {
            let pairs = insts[start..]
                .as_chunks::<2>()
                .0
                .iter()
                .take_while(|pair| is_cache(&function, pair.as_slice()));
            let run = &insts[start..start + 2 * pairs.count()];
            let mut sorted: Vec<_> = run.iter().map(|&inst| function[inst].clone()).collect();
            sorted.as_chunks_mut::<2>().0.sort_by_key(|[read, _]| read.reg(1).map(|reg| reg.lanes));
            for (&place, inst) in run.iter().zip(sorted) {
                function.replace(place, inst);
            }
            start += run.len().max(1);
        }
    }
    function
}

fn is_cache(function: &Function, pair: &[InstId]) -> bool {
    let (read, copy) = (&function[pair[0]], &function[pair[1]]);
    let copied = copy.id(1);
    read.is("V_ACCVGPR_READ_B32_e64") && copy.is("COPY") && copied == read.result()
}
