//! Passes whose stores are arbitrary functions of the position.

use super::{Operation, PassState};
use crate::cpu::lowering::Lowering;
use crate::cpu::memory::Scratch;
use crate::cpu::row::{Arguments, FunctionId, Tile};
use crate::plan::{Pass, PassOp, Store, View};

pub(super) struct Map {
    store: FunctionId,
}

impl Map {
    pub fn new(lowering: &Lowering, pass: &Pass) -> Self {
        Self { store: lowering.add_stores(pass, Arguments::default(), &[]) }
    }
}

impl Operation for Map {
    fn run_tile(&self, tile: &mut Tile, _: &PassState, _: &mut Scratch) {
        tile.rows().for_each(|y| tile.store_row(self.store, y, &[], &[]));
    }
}

/// Returns passes in each of which all stores have the pass's width. Only a plane such as that of `yuyv422` needs
/// several. At an odd width its last luma sample is padding, which repeats the one before.
pub(in crate::cpu) fn split_by_size(lowering: &Lowering, pass: &Pass) -> Vec<Pass> {
    let get_width = |store: &Store| lowering.locate_view(store.view).0.width as u32;
    if pass.op != PassOp::Map || pass.stores.iter().all(|store| get_width(store) == pass.size.0) {
        return vec![pass.clone()];
    }
    let mut passes: Vec<Pass> = Vec::new();
    for store in &pass.stores {
        let size = (get_width(store), pass.size.1);
        let sample_count = if let View::Component { size, .. } = store.view { size.0 } else { size.0 };
        let [x, y] = lowering.position(size);
        let store =
            Store { value: lowering.evaluate_at(store.value, [x.min(sample_count as i32 - 1), y]).id, ..*store };
        match passes.iter_mut().find(|pass| pass.size == size) {
            Some(pass) => pass.stores.push(store),
            None => passes.push(Pass { size, stores: vec![store], ..pass.clone() }),
        }
    }
    passes
}
