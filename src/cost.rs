//! The cost model: every threshold at which the compiler trades arithmetic against memory traffic or compile time.
//!
//! - Input: none. A back end selects the [`CostModel`] of its device.
//! - Output: thresholds for the scheduler, the planner, the filters and the lowering to kernels.
//! - Invariant: no threshold changes a pixel. One that selects between algorithms with different rounding belongs to
//!   its filter, and is the same on every device.
//!
//! Costs are in 32-bit instructions per sample, as `Op::cost` estimates them.

/// The thresholds for one class of device.
#[derive(Debug, PartialEq, Eq, Hash)]
pub(crate) struct CostModel {
    /// Whether users' numbers are compiled into kernels, which is faster to run and needs a compile for each change.
    pub inlines_literals: bool,
    /// A conditional's arm that costs less is evaluated unconditionally.
    pub min_branch: u32,

    /// An input that costs more is written to a buffer first, if its consumer loads each sample once.
    pub max_fused_single_load: u32,
    /// The same, if its consumer may load each sample many times.
    pub max_fused_load: u32,
    /// The same, for the input of a resampling pass.
    pub max_fused_resample_load: u32,
    /// The same, for the input of `warp`.
    pub max_fused_warp_load: u32,
    /// With this many taps, a resampling weight loops over them only at an edge. That triples the code to compile.
    pub min_split_weight_taps: u32,
    /// A `pixel` formula that costs more is stored, instead of being evaluated again for subsampled chroma.
    pub max_chroma_reevaluation: u32,
    /// Planes that share at least this much work are written by one pass.
    pub min_shared_work: u32,

    /// Nothing is hoisted out of an expression that costs this much or less.
    pub max_unhoisted: u32,
    /// A value that costs this much is hoisted before its formula is split into passes.
    pub min_hoisted_before_split: u32,
    /// Loading one word from a table that is indexed by the row.
    pub row_table_load: u32,
    /// Loading one word from a table that is indexed by the column.
    pub column_table_load: u32,
    /// Loading one word from a table that is indexed by a code value.
    pub code_table_load: u32,
    /// The same, if the code value and the entry are bytes.
    pub byte_table_load: u32,
    /// Loading one word from a table that covers the picture.
    pub picture_table_load: u32,
    /// The fixed cost of a table's pass, spread over the samples that use the table.
    pub table_overhead: u32,
    /// The maximum number of pixels in a table that covers the picture.
    pub max_picture_table_area: u32,
    /// The maximum number of tables indexed by code value in one pass.
    pub max_code_tables: usize,

    /// The operations in each part of a formula that is split into passes.
    pub split_part_operations: usize,
    /// A formula that would yield at most this many parts is not split.
    pub max_unsplit_parts: usize,
    /// A value that costs at most this much is recomputed in each part that uses it.
    pub max_recomputed_in_parts: u32,

    /// A rank filter of at most this many samples uses a sorting network, and a larger one a histogram.
    pub max_sorted_window_area: i32,
    /// A minimum or maximum over at most this many samples takes one pass, and a larger one a pass per axis.
    pub max_single_pass_window_area: i32,
    /// A box of at most this radius is summed directly, and a larger one by a running sum.
    pub max_direct_box_radius: i32,

    /// Pixels that cost less are computed two rows per invocation, which hides the cost of launching one.
    pub max_paired_rows_pixel: u32,
    /// A kernel's operations times its workgroups, above which its dispatch is split into timed bands.
    pub max_unbanded_workgroup_operations: usize,
    /// The same limit for a window pass, in instructions for the whole plane.
    pub max_unbanded_window_instructions: u64,
}

/// A GPU.
pub(crate) const GPU: CostModel = CostModel {
    inlines_literals: false,
    min_branch: 24,
    max_fused_single_load: 1 << 12,
    max_fused_load: 20,
    max_fused_resample_load: 16,
    max_fused_warp_load: 12,
    min_split_weight_taps: u32::MAX,
    max_chroma_reevaluation: 192,
    min_shared_work: 6,
    max_unhoisted: 16,
    min_hoisted_before_split: 1 << 13,
    row_table_load: 4,
    column_table_load: 6,
    code_table_load: 6,
    byte_table_load: 6,
    picture_table_load: 40,
    table_overhead: 8,
    max_picture_table_area: 1 << 25,
    max_code_tables: 4,
    split_part_operations: 2048,
    max_unsplit_parts: 4,
    max_recomputed_in_parts: 512,
    max_sorted_window_area: 49,
    max_single_pass_window_area: 25,
    max_direct_box_radius: 16,
    max_paired_rows_pixel: 64,
    max_unbanded_workgroup_operations: 1 << 24,
    max_unbanded_window_instructions: 1 << 35,
};

/// A Vulkan driver that runs on the CPU. Its gathers and its compiler are slow, and its invocations are cheap to launch.
pub(crate) const SOFTWARE: CostModel = CostModel {
    column_table_load: 28,
    code_table_load: 28,
    byte_table_load: 28,
    split_part_operations: 1024,
    max_paired_rows_pixel: 0,
    ..GPU
};

/// The CPU back end, which reads a table of columns as a plain vector, and gathers slowly.
pub(crate) const CPU: CostModel = CostModel {
    inlines_literals: true,
    min_branch: 48,
    min_split_weight_taps: 8,
    max_unhoisted: 8,
    row_table_load: 1,
    column_table_load: 2,
    code_table_load: 20,
    byte_table_load: 8,
    picture_table_load: 16,
    table_overhead: 2,
    ..GPU
};
