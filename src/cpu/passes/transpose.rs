//! Transposes a rectangle of elements, so that the lanes of a vector can be adjacent rows.

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, u8x16, u8x32, u16x16, u32x8, u64x4};

/// [`transpose`] rounds each dimension up to a divisor of this, so both rectangles need that much padding.
pub(super) const PADDING: usize = 32;

/// Sets element `a` of line `b` in `destination` to element `b` of line `a` in `source`. Each is given by its bytes and
/// its stride. `size` is the source's line length and line count, and an element has 1, 2, 4 or 8 bytes.
pub(super) fn transpose(
    source: (&[u8], usize),
    destination: (&mut [u8], usize),
    size: (usize, usize),
    element_size: usize,
) {
    dispatch!(Level::new(), simd => match element_size {
        1 => transpose_blocks::<_, u8x32<_>, 16>(simd, source, destination, size),
        2 => transpose_blocks::<_, u16x16<_>, 8>(simd, source, destination, size),
        4 => transpose_blocks::<_, u32x8<_>, 4>(simd, source, destination, size),
        _ => transpose_blocks::<_, u64x4<_>, 2>(simd, source, destination, size),
    });
}

/// Each half of a `V` has `N` elements, and belongs to its own block of `N` by `N`, since shuffles across halves are slow.
#[inline(always)]
fn transpose_blocks<S: Simd, V: SimdBase<S, ByteVector = u8x32<S>>, const N: usize>(
    simd: S,
    (source, source_stride): (&[u8], usize),
    (destination, destination_stride): (&mut [u8], usize),
    (length, line_count): (usize, usize),
) {
    let [column_count, row_count] = [length.div_ceil(N), line_count.div_ceil(2 * N)];
    let count_bytes = |line_count: usize, stride: usize, line_bytes| (line_count - 1) * stride + line_bytes;
    assert!(source.len() >= count_bytes(2 * N * row_count, source_stride, 16 * column_count));
    assert!(destination.len() >= count_bytes(N * column_count, destination_stride, 32 * row_count));
    let load = |line: usize, column: usize| {
        let start = line * source_stride + 16 * column;
        // SAFETY: the first assertion covers every block.
        u8x16::from_slice(simd, unsafe { source.get_unchecked(start..start + 16) })
    };
    for row in 0..row_count {
        for column in 0..column_count {
            let mut lines = [u8x32::splat(simd, 0); N];
            for (index, line) in lines.iter_mut().enumerate() {
                let first = 2 * N * row + index;
                *line = load(first, column).combine(load(first + N, column));
            }
            for _ in 0..N.ilog2() {
                let previous = lines;
                for index in 0..N / 2 {
                    let (low, high) = V::from_bytes(previous[index]).interleave(V::from_bytes(previous[index + N / 2]));
                    let (low, high) = (low.to_bytes().split(), high.to_bytes().split());
                    lines[2 * index] = low.0.combine(high.0);
                    lines[2 * index + 1] = low.1.combine(high.1);
                }
            }
            for (index, line) in lines.iter().enumerate() {
                let start = (N * column + index) * destination_stride + 32 * row;
                // SAFETY: the second assertion covers every block.
                line.store_slice(unsafe { destination.get_unchecked_mut(start..start + 32) });
            }
        }
    }
}
