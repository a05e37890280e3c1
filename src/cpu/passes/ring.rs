//! The last rows that a pass has computed.

use crate::cpu::memory::ALIGNMENT;

/// A circular buffer of aligned lines, indexed by row.
pub(super) struct Ring<'a> {
    bytes: &'a mut [u8],
    stride: usize,
    line_count: usize,
}

impl<'a> Ring<'a> {
    /// An odd number of cache lines keeps the lines in different cache sets.
    fn compute_stride(line_bytes: usize) -> usize {
        (line_bytes.div_ceil(ALIGNMENT) | 1) * ALIGNMENT
    }

    /// The memory for rings with these line counts and bytes per line.
    pub fn count_bytes(sizes: &[(usize, usize)]) -> usize {
        sizes.iter().map(|&(line_count, line_bytes)| line_count * Self::compute_stride(line_bytes)).sum()
    }

    /// Takes a ring from the start of `memory`.
    pub fn take(memory: &mut &'a mut [u8], (line_count, line_bytes): (usize, usize)) -> Self {
        let stride = Self::compute_stride(line_bytes);
        Self { bytes: memory.split_off_mut(..line_count * stride).expect("the ring fits"), stride, line_count }
    }

    /// Divides `memory` into rings with these line counts and bytes per line.
    pub fn create_all<const N: usize>(
        memory: &'a mut crate::cpu::memory::Scratch,
        sizes: [(usize, usize); N],
    ) -> [Self; N] {
        let mut memory = memory.reserve(Self::count_bytes(&sizes));
        sizes.map(|size| Self::take(&mut memory, size))
    }

    #[inline]
    pub fn line(&self, row: usize) -> &[u8] {
        &self.bytes[row % self.line_count * self.stride..][..self.stride]
    }

    #[inline]
    pub fn line_mut(&mut self, row: usize) -> &mut [u8] {
        &mut self.bytes[row % self.line_count * self.stride..][..self.stride]
    }

    /// Every line, from that of `row`.
    #[inline]
    pub fn lines_from(&self, row: usize) -> impl Iterator<Item = &[u8]> {
        let (later, earlier) = self.bytes.split_at(row % self.line_count * self.stride);
        earlier.chunks(self.stride).chain(later.chunks(self.stride))
    }

    #[inline]
    pub fn lines_mut(&mut self) -> std::slice::ChunksMut<'_, u8> {
        self.bytes.chunks_mut(self.stride)
    }

    /// The bytes from `offset` in the first line, and the stride.
    pub fn strided(&self, offset: usize) -> (&[u8], usize) {
        (&self.bytes[offset..], self.stride)
    }

    pub fn strided_mut(&mut self, offset: usize) -> (&mut [u8], usize) {
        (&mut self.bytes[offset..], self.stride)
    }
}
