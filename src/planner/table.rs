//! Tables: values that a pass computes once for each entry, and later passes load.

use super::{Planner, Size};
use crate::expr::{Bounds, Dependencies, Immediate, Instruction, Op, Type, Value, ValueId};
use crate::limits;
use crate::plan::{Layout, Role, Store, View};

/// The maximum number of entries in a split formula's intermediate tables that are kept between frames.
const MAX_PERSISTENT_PART_AREA: u32 = 1 << 16;

/// A two-dimensional array of values.
#[derive(Clone, Copy)]
pub(crate) struct Table<'d> {
    pub(super) view: View,
    /// The expression of an entry, which gives the type and bounds.
    entry: Value<'d>,
}

/// Identifies the tables of one pass.
#[derive(PartialEq, Eq, Hash)]
pub(super) struct TableKey {
    entries: Vec<ValueId>,
    size: Size,
    is_indexed_by_column: bool,
}

impl<'d> Table<'d> {
    /// Loads an entry. The caller keeps the position inside the table.
    pub fn load(&self, planner: &Planner<'d>, x: Value<'d>, y: Value<'d>) -> Value<'d> {
        let immediate = planner.view_immediate(self.view, self.entry.depends_on(Dependencies::LITERAL));
        planner.dag.intern(Instruction::new(Op::Sample, self.entry.ty(), &[x.id, y.id], immediate), self.entry.bounds())
    }
}

impl<'d> Planner<'d> {
    /// Builds a table for each value that `entries` returns for a column and row. Each dimension is at most 65,536.
    pub fn build_tables(
        &self,
        label: &str,
        size: Size,
        entries: impl FnOnce(Value<'d>, Value<'d>) -> Vec<Value<'d>>,
    ) -> Vec<Table<'d>> {
        self.find_or_build_tables(label, size, false, entries)
    }

    /// Like [`Self::build_tables`], for tables whose column index is the column of the sample being computed.
    pub fn build_column_tables(
        &self,
        label: &str,
        size: Size,
        entries: impl FnOnce(Value<'d>, Value<'d>) -> Vec<Value<'d>>,
    ) -> Vec<Table<'d>> {
        self.find_or_build_tables(label, size, true, entries)
    }

    /// Builds the tables that hold one part of a split formula. `entries` are functions of [`Self::table_position`].
    pub(super) fn build_part_tables(&self, role: Role, size: Size, entries: &[Value<'d>]) -> Vec<Table<'d>> {
        self.add_table_pass("part of a formula", role, size, true, entries)
    }

    /// The column and row of the entry being computed.
    pub(super) fn table_position(&self, (width, height): Size) -> [Value<'d>; 2] {
        [(0, width), (1, height)].map(|(index, length)| {
            // Unless kernels are specific to numbers, they do not depend on the size either.
            let limit = if self.costs().inlines_literals { length } else { length.max(limits::FRAME_SIDE) };
            let instruction = Instruction::new(Op::TableIndex, Type::I32, &[], Immediate::Limited { index, limit });
            self.dag.intern(instruction, Bounds::integers(0.0, f64::from(limit - 1)))
        })
    }

    fn find_or_build_tables(
        &self,
        label: &str,
        size: Size,
        is_indexed_by_column: bool,
        entries: impl FnOnce(Value<'d>, Value<'d>) -> Vec<Value<'d>>,
    ) -> Vec<Table<'d>> {
        self.dag.outside_loops(|| {
            let [x, y] = self.table_position(size);
            let mut entries = entries(x, y);
            let key = TableKey { entries: entries.iter().map(|entry| entry.id).collect(), size, is_indexed_by_column };
            if let Some(tables) = self.state.borrow().tables.get(&key) {
                return tables.clone();
            }
            if self.target.has_host && self.should_split(&entries) {
                let role = if size.0 * size.1 <= MAX_PERSISTENT_PART_AREA { Role::Persistent } else { Role::Transient };
                entries = self.split(&entries, [x, y], |part| self.build_part_tables(role, size, part));
            }
            let tables = self.add_table_pass(label, Role::Persistent, size, is_indexed_by_column, &entries);
            self.state.borrow_mut().tables.insert(key, tables.clone());
            tables
        })
    }

    fn add_table_pass(
        &self,
        label: &str,
        role: Role,
        size: Size,
        is_indexed_by_column: bool,
        entries: &[Value<'d>],
    ) -> Vec<Table<'d>> {
        let tables = self.add_tables(role, size, is_indexed_by_column, entries);
        let values = self.materialize_channels(entries);
        let stores = tables.iter().zip(values).map(|(table, value)| Store { view: table.view, value: value.id });
        self.add_map_pass(label.into(), size, stores.collect());
        tables
    }

    /// Adds a buffer with a table for each of these values.
    pub(super) fn add_tables(
        &self,
        role: Role,
        size: Size,
        is_indexed_by_column: bool,
        entries: &[Value<'d>],
    ) -> Vec<Table<'d>> {
        let types = entries.iter().map(|entry| entry.ty()).collect();
        let buffer = self.add_buffer(role, Layout::Tables { size, types, is_indexed_by_column });
        entries.iter().enumerate().map(|(index, &entry)| Table { view: View::Table { buffer, index }, entry }).collect()
    }
}
