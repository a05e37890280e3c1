//! Copies elements of 1, 2, 4 or 8 bytes that are not adjacent.

use fearless_simd::{Level, dispatch};

/// Evenly spaced elements.
#[derive(Clone, Copy)]
pub(super) struct Elements {
    pub first: *mut u8,
    /// In bytes.
    pub step: isize,
}

/// # Safety
///
/// `count` elements of `size` bytes must be readable in `source` and writable in `destination`, without overlap.
#[inline]
pub(super) unsafe fn copy_strided(size: usize, count: usize, source: Elements, destination: Elements) {
    // SAFETY: the caller guarantees it.
    unsafe {
        if count == 1 {
            copy_elements(size, 1, |_| source.first, destination);
        } else if source.step == size as isize && destination.step == size as isize {
            destination.first.copy_from_nonoverlapping(source.first, count * size);
        } else {
            copy_with_steps(size, count, source, destination);
        }
    }
}

/// # Safety
///
/// As for [`copy_strided`].
unsafe fn copy_with_steps(size: usize, count: usize, source: Elements, destination: Elements) {
    // Constant steps let the compiler vectorize the common cases: filling, flipping and deinterleaving.
    macro_rules! match_steps {
        ($($size:literal: $($step:literal),*;)*) => {
            match (size, source.step, destination.step) {
                $($(($size, $step, $size) => dispatch!(Level::new(), _ => {
                    let first = source.first;
                    copy_elements($size, count, move |index| first.offset((index as isize).wrapping_mul($step)), Elements { step: $size, ..destination })
                }),)*)*
                _ => copy_elements(size, count, |index| source.first.offset(index as isize * source.step), destination),
            }
        };
    }
    // SAFETY: the caller guarantees it.
    unsafe {
        match_steps! {
            1: 0, -1, 2, 3, 4;
            2: 0, -2, 4, 6, 8;
            4: 0, -4;
        }
    }
}

/// Copies the element of `source` with each index, which is clamped to `0..source_count`.
///
/// # Safety
///
/// `source_count` elements must be readable, and one for each index writable, without overlap.
pub(super) unsafe fn copy_indexed(
    size: usize,
    indices: &[i32],
    source_count: usize,
    source: Elements,
    destination: Elements,
) {
    let locate = |index: usize| {
        source.first.wrapping_offset((indices[index].max(0) as usize).min(source_count - 1) as isize * source.step)
    };
    // SAFETY: the caller guarantees it.
    unsafe { copy_elements(size, indices.len(), locate, destination) }
}

/// # Safety
///
/// For each index below `count`, `size` bytes must be readable at `source` and writable in `destination`.
#[inline(always)]
unsafe fn copy_elements(size: usize, count: usize, source: impl Fn(usize) -> *mut u8, destination: Elements) {
    macro_rules! copy_as {
        ($element:ty) => {
            for index in 0..count {
                // SAFETY: the caller guarantees it.
                unsafe {
                    let element = source(index).cast::<$element>().read_unaligned();
                    destination
                        .first
                        .offset(index as isize * destination.step)
                        .cast::<$element>()
                        .write_unaligned(element);
                }
            }
        };
    }
    match size {
        1 => copy_as!(u8),
        2 => copy_as!(u16),
        4 => copy_as!(u32),
        _ => copy_as!(u64),
    }
}
