//! The size of code after inlining, which determines how long a driver takes to compile it.

use naga::{Block, Statement};

use crate::specialize::Kernel;

/// The properties of a function or block with every call inlined.
#[derive(Clone, Copy, Default)]
pub(crate) struct InlinedSize {
    pub operation_count: usize,
    pub nesting_depth: usize,
    pub has_barrier: bool,
}

/// Measures a block. `callees` has the size of each function that precedes the block's own in the module.
pub(crate) fn measure_block(block: &Block, callees: &[InlinedSize]) -> InlinedSize {
    let mut total = InlinedSize::default();
    let mut add = |part: InlinedSize| {
        total.operation_count = total.operation_count.saturating_add(part.operation_count + 1);
        total.nesting_depth = total.nesting_depth.max(part.nesting_depth + 1);
        total.has_barrier |= part.has_barrier;
    };
    for statement in block {
        match statement {
            Statement::Call { function, .. } => add(callees[function.index()]),
            Statement::Block(inner) => add(measure_block(inner, callees)),
            Statement::If { accept: first, reject: second, .. }
            | Statement::Loop { body: first, continuing: second, .. } => {
                [first, second].into_iter().for_each(|inner| add(measure_block(inner, callees)));
            }
            Statement::Switch { cases, .. } => cases.iter().for_each(|case| add(measure_block(&case.body, callees))),
            Statement::Emit(range) => add(InlinedSize { operation_count: range.index_range().len(), ..<_>::default() }),
            other => add(InlinedSize { has_barrier: matches!(other, Statement::ControlBarrier(_)), ..<_>::default() }),
        }
    }
    total
}

impl Kernel {
    /// The operations of a filled template, with every call of a hole or of a binary64 function inlined.
    pub fn count_operations(&self) -> usize {
        let Some(filled) = self.filled_template() else { return 0 };
        let template = filled.id.template();
        let mut sizes = Vec::new();
        for (handle, function) in template.module.functions.iter() {
            let hole = template.holes.iter().zip(&filled.hole_bodies).find(|(hole, _)| hole.function == handle);
            let mut size = measure_block(&function.body, &sizes);
            size.operation_count += hole.map_or(0, |(_, body)| body.count_operations());
            sizes.push(size);
        }
        measure_block(&template.module.entry_points[0].function.body, &sizes).operation_count
    }
}
