//! The resources of one queue submission, created once and then recycled.

use std::sync::{Arc, Weak};

use ash::vk;

use super::buffer::Buffer;
use super::pipeline::Descriptor::{Storage, Uniform, UniformTexel};
use super::{Device, Memory, Pipeline, tuning};
use crate::Result;
use crate::backend::{Allocation, Lease, PlaneView};

const SETS_PER_POOL: usize = 64;
/// The storage buffer descriptors in one descriptor pool, and likewise its texel buffer descriptors.
pub(super) const DESCRIPTORS_PER_POOL: usize = 1024;

/// A recorded command's read or write of a buffer.
pub(super) struct BufferAccess {
    pub lease: Lease,
    pub is_write: bool,
}

impl BufferAccess {
    pub fn new(plane: &PlaneView, is_write: bool) -> Self {
        Self { lease: plane.lease().clone(), is_write }
    }
}

/// The current descriptor pool, and how much has been allocated from it.
#[derive(Clone, Copy, Default)]
struct DescriptorCursor {
    pool_index: usize,
    set_count: usize,
    descriptor_count: usize,
}

/// The current uniform buffer, and the offset of its first free byte.
#[derive(Clone, Copy, Default)]
struct UniformCursor {
    buffer_index: usize,
    offset: usize,
}

/// A command buffer with its descriptor pools and uniform buffers, and references to the resources that it uses.
pub(super) struct Submission {
    pub command_buffer: vk::CommandBuffer,
    /// The buffer accesses recorded so far. Submitting moves their buffers to `buffers`.
    pub accesses: Vec<BufferAccess>,
    /// The buffers kept alive while the submission is in flight.
    pub buffers: Vec<Arc<dyn Allocation>>,
    pub pipelines: Vec<Arc<Pipeline>>,
    /// Whether the command buffer contains a barrier against all earlier commands on the queue.
    pub has_barrier: bool,
    /// The timeline value signalled when the batch that contains this submission completes.
    pub signal_value: u64,
    command_pool: vk::CommandPool,
    descriptor_pools: Vec<vk::DescriptorPool>,
    descriptor_cursor: DescriptorCursor,
    texel_views: Vec<vk::BufferView>,
    uniform_buffers: Vec<Buffer>,
    uniform_cursor: UniformCursor,
    device: Arc<Device>,
}

impl Submission {
    /// Creates a submission for `queue_family`. If `is_compute`, preallocates a descriptor pool and a uniform buffer.
    pub fn new(device: &Arc<Device>, queue_family: u32, is_compute: bool) -> Result<Self> {
        let info = vk::CommandPoolCreateInfo::default().queue_family_index(queue_family);
        // SAFETY: the device has a queue of `queue_family`.
        let create = |raw: &ash::Device| unsafe { raw.create_command_pool(&info, None) };
        let command_pool = device.create_resource("create a command pool", create)?;
        let mut submission = Self {
            command_buffer: vk::CommandBuffer::null(),
            accesses: Vec::with_capacity(SETS_PER_POOL),
            buffers: Vec::with_capacity(SETS_PER_POOL),
            pipelines: Vec::with_capacity(SETS_PER_POOL),
            has_barrier: false,
            signal_value: 0,
            command_pool,
            descriptor_pools: Vec::new(),
            descriptor_cursor: DescriptorCursor::default(),
            texel_views: Vec::with_capacity(SETS_PER_POOL),
            uniform_buffers: Vec::new(),
            uniform_cursor: UniformCursor::default(),
            device: device.clone(),
        };
        let info = vk::CommandBufferAllocateInfo::default().command_pool(command_pool).command_buffer_count(1);
        // SAFETY: no other thread has access to the command pool.
        let allocate = |raw: &ash::Device| unsafe { raw.allocate_command_buffers(&info) };
        submission.command_buffer = device.call_allocating("allocate a command buffer", allocate)?[0];
        if is_compute {
            submission.ensure_descriptor_pool(0)?;
            submission.ensure_uniform_buffer(0)?;
        }
        Ok(submission)
    }

    /// Resets the pools and begins recording. The submission must not be in flight.
    pub fn begin(&mut self) -> Result<()> {
        self.destroy_texel_views();
        let DescriptorCursor { pool_index, set_count, .. } = std::mem::take(&mut self.descriptor_cursor);
        self.uniform_cursor = UniformCursor::default();
        self.has_barrier = false;
        let info = vk::CommandBufferBeginInfo::default().flags(vk::CommandBufferUsageFlags::ONE_TIME_SUBMIT);
        let raw = self.device.raw();
        let mut used_pools = self.descriptor_pools.iter().take(pool_index + usize::from(set_count > 0));
        // SAFETY: this submission owns the pools, and nothing allocated from them is in use by the device.
        let result = unsafe {
            raw.reset_command_pool(self.command_pool, Default::default())
                .and_then(|()| used_pools.try_for_each(|&pool| raw.reset_descriptor_pool(pool, Default::default())))
                .and_then(|()| raw.begin_command_buffer(self.command_buffer, &info))
        };
        self.device.call_allocating("begin a command buffer", |_| result)
    }

    /// Allocates a descriptor set with the layout of `pipeline`, valid until the next [`Self::begin`].
    pub fn allocate_descriptor_set(&mut self, pipeline: &Pipeline) -> Result<vk::DescriptorSet> {
        let mut cursor = self.descriptor_cursor;
        if cursor.set_count == SETS_PER_POOL || cursor.descriptor_count + pipeline.buffers.len() > DESCRIPTORS_PER_POOL
        {
            cursor = DescriptorCursor { pool_index: cursor.pool_index + 1, set_count: 0, descriptor_count: 0 };
        }
        let layouts = [pipeline.set_layout];
        let pool = self.ensure_descriptor_pool(cursor.pool_index)?;
        let info = vk::DescriptorSetAllocateInfo::default().descriptor_pool(pool).set_layouts(&layouts);
        cursor.set_count += 1;
        cursor.descriptor_count += pipeline.buffers.len();
        self.descriptor_cursor = cursor;
        let mut set = vk::DescriptorSet::null();
        // This bypasses ash's wrapper, which allocates a `Vec`.
        // SAFETY: the pool has enough free descriptors, and `info` requests one set, which is written to `set`.
        self.device.call_allocating("allocate a descriptor set", |raw| unsafe {
            (raw.fp_v1_0().allocate_descriptor_sets)(raw.handle(), &info, &mut set).result()
        })?;
        Ok(set)
    }

    /// Creates an `R32_SINT` view of the complete words in `source`, valid until the next [`Self::begin`].
    pub fn create_texel_view(&mut self, source: &vk::DescriptorBufferInfo) -> Result<vk::BufferView> {
        let info = vk::BufferViewCreateInfo::default().buffer(source.buffer).format(vk::Format::R32_SINT);
        let info = info.offset(source.offset).range(source.range & !3);
        // SAFETY: with `uses_texel_buffers`, every buffer has `UNIFORM_TEXEL_BUFFER` usage, and the device accepts any
        // storage buffer range as a texel buffer range.
        let create = |raw: &ash::Device| unsafe { raw.create_buffer_view(&info, None) };
        let view = self.device.call_allocating("create a buffer view", create)?;
        self.texel_views.push(view);
        Ok(view)
    }

    fn destroy_texel_views(&mut self) {
        // SAFETY: the submission is not in flight.
        self.texel_views.drain(..).for_each(|view| unsafe { self.device.raw().destroy_buffer_view(view, None) });
    }

    /// Allocates a uniform block of at least `min_word_count` words, and copies `words` to its start.
    pub fn push_uniforms(&mut self, words: &[u64], min_word_count: usize) -> Result<vk::DescriptorBufferInfo> {
        let limits = &self.device.properties.limits;
        let size = (8 * words.len().max(min_word_count).max(1)).next_multiple_of(16);
        let max_size = limits.max_uniform_buffer_range.min(tuning::UNIFORM_BUFFER_BYTES as u32);
        self.device.check_limit("maxUniformBufferRange", max_size, size)?;
        let UniformCursor { mut buffer_index, mut offset } = self.uniform_cursor;
        offset = offset.next_multiple_of((limits.min_uniform_buffer_offset_alignment as usize).max(64));
        if offset + size > tuning::UNIFORM_BUFFER_BYTES {
            buffer_index += 1;
            offset = 0;
        }
        let buffer = self.ensure_uniform_buffer(buffer_index)?;
        // SAFETY: the range is within the mapping, and the device is not reading it.
        unsafe { buffer.mapped.add(offset).copy_from_nonoverlapping(words.as_ptr().cast(), size_of_val(words)) };
        let block = vk::DescriptorBufferInfo { buffer: buffer.raw, offset: offset as u64, range: size as u64 };
        self.uniform_cursor = UniformCursor { buffer_index, offset: offset + size };
        Ok(block)
    }

    /// Returns the descriptor pool at `index`, and creates it if `index` is one past the last.
    fn ensure_descriptor_pool(&mut self, index: usize) -> Result<vk::DescriptorPool> {
        if index == self.descriptor_pools.len() {
            let sizes =
                [(Uniform, SETS_PER_POOL), (Storage, DESCRIPTORS_PER_POOL), (UniformTexel, DESCRIPTORS_PER_POOL)];
            let sizes =
                sizes.map(|(ty, count)| vk::DescriptorPoolSize { ty: ty.raw(), descriptor_count: count as u32 });
            let sizes = &sizes[..2 + usize::from(self.device.uses_texel_buffers)];
            let info = vk::DescriptorPoolCreateInfo::default().max_sets(SETS_PER_POOL as u32).pool_sizes(sizes);
            // SAFETY: `info` is fully initialized, with non-zero counts.
            let create = |raw: &ash::Device| unsafe { raw.create_descriptor_pool(&info, None) };
            self.descriptor_pools.push(self.device.create_resource("create a descriptor pool", create)?);
        }
        Ok(self.descriptor_pools[index])
    }

    /// Returns the uniform buffer at `index`, and allocates it if `index` is one past the last.
    fn ensure_uniform_buffer(&mut self, index: usize) -> Result<&Buffer> {
        if index == self.uniform_buffers.len() {
            let buffer = Buffer::allocate(&self.device, tuning::UNIFORM_BUFFER_BYTES, Memory::Uniform, Weak::new())?;
            self.uniform_buffers.push(buffer);
        }
        Ok(&self.uniform_buffers[index])
    }
}

impl Drop for Submission {
    fn drop(&mut self) {
        self.destroy_texel_views();
        let device = self.device.raw();
        // SAFETY: `Gpu::drop` waits for the submissions in flight before their queue drops them.
        unsafe {
            device.destroy_command_pool(self.command_pool, None);
            self.descriptor_pools.iter().for_each(|&pool| device.destroy_descriptor_pool(pool, None));
        }
    }
}
