//! The function of LLVM that implements each rule.

const FUNCTIONS: &[(&str, &str)] = &[
    ("lro.visited", "LiveRegOptimizer::optimizeLiveType"),
    ("lro.profitability", "LiveRegOptimizer::isCoercionProfitable"),
    ("lro.same-block-filter", "LiveRegOptimizer::isCoercionProfitable"),
    ("lro.sdwa-sink", "LiveRegOptimizer::isOpLegal"),
    ("lro.widen-i1", "AMDGPULateCodeGenPrepare::visitLoadInst"),
    ("lro.widen-metadata", "AMDGPULateCodeGenPrepare::visitLoadInst"),
    ("lro.element-width", "LiveRegOptimizer::shouldReplace"),
    ("structurize.order-by-score", "StructurizeCFG::orderNodes"),
    ("structurize.hoist", "StructurizeCFG::hoistZeroCostElseBlockPhiValues"),
    ("structurize.filler", "StructurizeCFG::setPhiValues"),
    ("structurize.phi-sharing", "StructurizeCFG::mergeIfCompatible"),
    ("structurize.own-predicate", "StructurizeCFG::insertConditions"),
    ("structurize.conditions", "StructurizeCFG::insertConditions"),
    ("structurize.phi-removal", "PHINode::removeIncomingValue"),
    ("structurize.weights", "StructurizeCFG::insertConditions"),
    ("structurize.flow-location", "StructurizeCFG::wireFlow"),
    ("structurize.callbr", "StructurizeCFG::gatherPredicates"),
    ("structurize.equal-targets", "StructurizeCFG::gatherPredicates"),
    ("fold.existing-immediates", "SIFoldOperandsImpl::tryConstantFoldOp"),
    ("fold.agpr-phi-needs-subreg", "SIFoldOperandsImpl::tryOptimizeAGPRPhis"),
    ("fold.scalar-additions", "SIFoldOperandsImpl::tryConstantFoldOp"),
    ("fold.or-all-ones", "SIFoldOperandsImpl::tryConstantFoldOp"),
    ("fold.frame-index-add", "SIFoldOperandsImpl::foldCopyToVGPROfScalarAddOfFrameIndex"),
    ("fold.simplify-after-fold", "SIFoldOperandsImpl::foldInstOperand"),
    ("fold.shared-literal", "SIInstrInfo::isOperandLegal"),
    ("fold.narrow-classes", "SIFoldOperandsImpl::updateOperand"),
    ("fold.constant-registers", "SIFoldOperandsImpl::tryFoldFoldableCopy"),
    ("alloca.refused-keeps-lds", "AMDGPUPromoteAllocaImpl::tryPromoteAllocaToLDS"),
    ("alloca.byte-offsets", "computeGEPToVectorIndex"),
    ("uniformity.join-search", "DivergencePropagator::computeJoinPoints"),
    ("waits.implicit-operands", "SIInsertWaitcnts::generateWaitcntInstBefore"),
    ("waits.dma-fallback", "SIInsertWaitcnts::generateWaitcntInstBefore"),
    ("waits.dma-slots", "WaitcntBrackets::updateByEvent"),
    ("waits.lds-flush", "SIInsertWaitcnts::isPreheaderToFlush"),
    ("waits.lds-prefetch-flush", "SIInsertWaitcnts::getPreheaderFlushFlags"),
    ("waits.count-writeback", "getEventsForImpl"),
    ("waits.separate-halves", "WaitcntBrackets::determineVGPR16Dependency"),
    ("waits.debug-reads", "SIInsertWaitcnts::shouldFlushVmCnt"),
    ("waits.free-vgprs", "SIInsertWaitcnts::run"),
];

impl super::rules::Rule {
    pub fn upstream_function(&self) -> Option<&'static str> {
        FUNCTIONS.iter().find(|(name, _)| *name == self.name).map(|(_, function)| *function)
    }
}
