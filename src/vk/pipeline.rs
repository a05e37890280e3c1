//! Compute pipelines.

use std::sync::Arc;

use ash::vk;

use super::{Device, PipelineCache, submission};
use crate::Result;

/// The descriptor type of a buffer binding.
#[derive(Clone, Copy)]
pub(crate) enum Descriptor {
    Uniform,
    Storage,
    /// A texel buffer with one 32-bit word per texel.
    UniformTexel,
}

impl Descriptor {
    pub(super) fn raw(self) -> vk::DescriptorType {
        match self {
            Self::Uniform => vk::DescriptorType::UNIFORM_BUFFER,
            Self::Storage => vk::DescriptorType::STORAGE_BUFFER,
            Self::UniformTexel => vk::DescriptorType::UNIFORM_TEXEL_BUFFER,
        }
    }
}

/// A compiled kernel. Binding 0 of set 0 is a uniform block, and the other buffers follow it.
pub(crate) struct Pipeline {
    pub(super) raw: vk::Pipeline,
    pub(super) layout: vk::PipelineLayout,
    pub(super) set_layout: vk::DescriptorSetLayout,
    /// The size of the kernel's uniform block, in 64-bit words.
    pub(super) uniform_words: usize,
    /// The descriptor types of the bindings from 1 on.
    pub(super) buffers: Vec<Descriptor>,
    device: Arc<Device>,
}

impl Pipeline {
    /// Creates a pipeline from `spirv`, which must be valid. `constants` holds the specialization constants, indexed
    /// by ID. `uniform_words` and `buffers` describe its bindings.
    pub fn new(
        device: &Arc<Device>,
        spirv: &[u32],
        constants: &[i32],
        uniform_words: usize,
        buffers: Vec<Descriptor>,
        cache: Option<&PipelineCache>,
    ) -> Result<Self> {
        let max_buffers = device
            .properties
            .limits
            .max_per_stage_descriptor_storage_buffers
            .min(submission::DESCRIPTORS_PER_POOL as u32);
        device.check_limit("maxPerStageDescriptorStorageBuffers", max_buffers, buffers.len())?;
        // If a later step fails, `drop` destroys the handles created so far.
        let mut pipeline = Self {
            raw: vk::Pipeline::null(),
            layout: vk::PipelineLayout::null(),
            set_layout: vk::DescriptorSetLayout::null(),
            uniform_words,
            buffers,
            device: device.clone(),
        };
        let action = "compile a kernel";
        let stage = vk::ShaderStageFlags::COMPUTE;

        let bindings = Vec::from_iter(pipeline.bindings().map(|(index, descriptor)| {
            let binding = vk::DescriptorSetLayoutBinding::default().binding(index).stage_flags(stage);
            binding.descriptor_type(descriptor.raw()).descriptor_count(1)
        }));
        let info = vk::DescriptorSetLayoutCreateInfo::default().bindings(&bindings);
        // SAFETY: the bindings are distinct and within the device's limit.
        pipeline.set_layout =
            device.call_allocating(action, |raw| unsafe { raw.create_descriptor_set_layout(&info, None) })?;
        let set_layouts = [pipeline.set_layout];
        let info = vk::PipelineLayoutCreateInfo::default().set_layouts(&set_layouts);
        // SAFETY: the set layout was created from this device.
        pipeline.layout = device.call_allocating(action, |raw| unsafe { raw.create_pipeline_layout(&info, None) })?;

        let info = vk::ShaderModuleCreateInfo::default().code(spirv);
        // SAFETY: the SPIR-V has been validated.
        let module = device.call_allocating(action, |raw| unsafe { raw.create_shader_module(&info, None) })?;
        let entry = |id| vk::SpecializationMapEntry { constant_id: id, offset: 4 * id, size: 4 };
        let entries: Vec<_> = (0..constants.len() as u32).map(entry).collect();
        let data: Vec<_> = constants.iter().flat_map(|constant| constant.to_ne_bytes()).collect();
        let constants = vk::SpecializationInfo::default().map_entries(&entries).data(&data);
        let stage = vk::PipelineShaderStageCreateInfo::default().stage(stage).module(module).name(c"main");
        let info = vk::ComputePipelineCreateInfo::default()
            .flags(vk::PipelineCreateFlags::DISPATCH_BASE)
            .stage(stage.specialization_info(&constants))
            .layout(pipeline.layout);
        let cache = cache.map_or(vk::PipelineCache::null(), PipelineCache::handle_for_new_pipeline);
        // SAFETY: the layout matches the module, and pipeline caches are internally synchronized.
        let create = |raw: &ash::Device| unsafe { raw.create_compute_pipelines(cache, &[info], None) };
        let result = device.call_allocating(action, |raw| create(raw).map_err(|(_, result)| result));
        // SAFETY: a pipeline does not reference its shader module after creation.
        unsafe { device.raw().destroy_shader_module(module, None) };
        pipeline.raw = result?[0];
        Ok(pipeline)
    }

    /// The index and descriptor type of every binding, including the uniform block.
    pub(super) fn bindings(&self) -> impl Iterator<Item = (u32, Descriptor)> {
        (0..).zip([Descriptor::Uniform].into_iter().chain(self.buffers.iter().copied()))
    }
}

impl Drop for Pipeline {
    fn drop(&mut self) {
        let device = self.device.raw();
        // SAFETY: submissions keep their pipelines alive, so none in flight uses this one. Null handles are ignored.
        unsafe {
            device.destroy_pipeline(self.raw, None);
            device.destroy_pipeline_layout(self.layout, None);
            device.destroy_descriptor_set_layout(self.set_layout, None);
        }
    }
}
