//! Device-side copies between frames and the application's Vulkan images.

use ash::vk::{self, AccessFlags as Access, Handle, ImageAspectFlags as Aspect, PipelineStageFlags as Stage};
use smallvec::SmallVec;

use super::Timeline;
use crate::backend::PlaneView;
use crate::vk::submission::BufferAccess;
use crate::vk::{Copies, Memory, QueueKind};
use crate::{Context, Error, ErrorKind, Frame, Picture, Residence, Result};

/// An application's image and its state. A call that uses the image updates the state, but only on success.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct VulkanImage {
    /// The `VkImage`: two-dimensional, at least as large as its planes, and with `TRANSFER_SRC` usage
    /// to be read or `TRANSFER_DST` usage to be written.
    pub image: u64,
    /// Its `VkImageLayout`.
    pub layout: i32,
    /// The queue family that owns it, or `VK_QUEUE_FAMILY_IGNORED` if it is concurrent.
    pub queue_family: u32,
    /// The semaphore that guards the image. pixjit waits for this value, then signals the value plus one.
    pub ready: Timeline,
}

impl Frame {
    /// Creates a device frame from the samples in `images`: one image for each plane, or a single multi-plane
    /// image. The copy stays on the device, and the call does not wait for it.
    ///
    /// # Safety
    ///
    /// The images must be as described, on the device that the context borrows, with texels laid out as
    /// the picture's planes are. Each must have its own semaphore or none, and must live until its
    /// updated `ready` is signalled.
    pub unsafe fn from_images(context: &Context, picture: Picture, images: &mut [VulkanImage]) -> Result<Self> {
        let frame = Self::from_planes(context, picture, Residence::Device, picture.format.planes(), |plane, size| {
            context.gpu()?.allocate_plane(texel_stride(picture, plane), size, Memory::Device, Some(QueueKind::Compute))
        })?;
        // SAFETY: the caller guarantees that `images` meets the requirements of `from_images`.
        unsafe { copy_images(context, picture, frame.planes(), images, false) }?;
        Ok(frame)
    }

    /// Copies the frame into images laid out as for [`Self::from_images`], without waiting.
    ///
    /// # Safety
    ///
    /// As for [`Self::from_images`].
    pub unsafe fn to_images(&self, images: &mut [VulkanImage]) -> Result<()> {
        let picture = self.picture();
        let mut copies = Copies::new(self.context().gpu()?);
        let planes = self.planes().iter().enumerate().map(|(plane, view)| {
            let texel_size = texel_bytes(picture, plane);
            if view.stride().is_multiple_of(texel_size) && !view.is_external() {
                return Ok(view.clone());
            }
            copies.duplicate(view, texel_stride(picture, plane), Memory::Device)
        });
        let planes = planes.collect::<Result<SmallVec<_, 4>>>()?;
        copies.submit()?;
        // SAFETY: the caller guarantees that `images` meets the requirements of `from_images`.
        unsafe { copy_images(self.context(), picture, &planes, images, true) }
    }
}

fn texel_bytes(picture: Picture, plane: usize) -> usize {
    let components = picture.format.components().iter().filter(|component| component.plane == plane);
    components.map(|component| component.step as usize).min().unwrap_or(1)
}

/// The minimum stride that is aligned for kernels and is a multiple of the texel size.
fn texel_stride(picture: Picture, plane: usize) -> usize {
    let texel_size = texel_bytes(picture, plane);
    picture.pooled_stride(plane).next_multiple_of(64 * (texel_size >> texel_size.trailing_zeros()))
}

/// Copies `planes` to `images` if `to_images`, and otherwise `images` to `planes`.
///
/// # Safety
///
/// As for [`Frame::from_images`].
unsafe fn copy_images(
    context: &Context,
    picture: Picture,
    planes: &[PlaneView],
    images: &mut [VulkanImage],
    to_images: bool,
) -> Result<()> {
    if picture.format.is_big_endian() {
        let message = format!("no VkFormat has the layout of {}; convert it to a little-endian format", picture.format);
        return Err(Error::new(ErrorKind::Unsupported, message));
    }
    let is_multi_plane = images.len() == 1 && matches!(planes.len(), 2 | 3);
    if !(is_multi_plane || images.len() == planes.len()) || images.iter().any(|image| image.image == 0) {
        let message = format!("{} needs an image for each of its {} planes", picture.format, planes.len());
        return Err(Error::new(ErrorKind::Usage, message));
    }
    let (layout, access) = match to_images {
        true => (vk::ImageLayout::TRANSFER_DST_OPTIMAL, Access::TRANSFER_WRITE),
        false => (vk::ImageLayout::TRANSFER_SRC_OPTIMAL, Access::TRANSFER_READ),
    };
    let own_family = context.gpu()?.device.handles.queues[QueueKind::Compute as usize].family;
    let next_state = |image: &VulkanImage| VulkanImage {
        layout: layout.as_raw(),
        queue_family: if image.queue_family == vk::QUEUE_FAMILY_IGNORED { image.queue_family } else { own_family },
        ready: Timeline { value: image.ready.value.wrapping_add(1), ..image.ready },
        ..*image
    };
    let subresource_range =
        vk::ImageSubresourceRange::default().aspect_mask(Aspect::COLOR).level_count(1).layer_count(1);
    let barriers = images.iter().map(|image| {
        vk::ImageMemoryBarrier::default()
            .image(vk::Image::from_raw(image.image))
            .subresource_range(subresource_range)
            .src_access_mask(Access::MEMORY_WRITE)
            .dst_access_mask(access)
            .old_layout(vk::ImageLayout::from_raw(image.layout))
            .new_layout(layout)
            .src_queue_family_index(image.queue_family)
            .dst_queue_family_index(next_state(image).queue_family)
    });
    let barriers: SmallVec<_, 4> = barriers.collect();
    let mut commands = context.borrowed_queue_commands()?;
    let (device, command_buffer) = commands.prepare_command_buffer([])?;
    // SAFETY: the command buffer is recording, and the caller guarantees each image's layout and queue family.
    unsafe {
        device.cmd_pipeline_barrier(
            command_buffer,
            Stage::ALL_COMMANDS,
            Stage::TRANSFER,
            <_>::default(),
            &[],
            &[],
            &barriers,
        )
    };
    for (plane, view) in planes.iter().enumerate() {
        let (image, aspect) = match is_multi_plane {
            true => (barriers[0].image, [Aspect::PLANE_0, Aspect::PLANE_1, Aspect::PLANE_2][plane]),
            false => (barriers[plane].image, Aspect::COLOR),
        };
        let texel_size = texel_bytes(picture, plane);
        let (row_bytes, row_count) = view.size();
        let region = vk::BufferImageCopy::default()
            .buffer_row_length((view.stride() / texel_size) as u32)
            .image_subresource(vk::ImageSubresourceLayers::default().aspect_mask(aspect).layer_count(1))
            .image_extent(vk::Extent3D { width: (row_bytes / texel_size) as u32, height: row_count as u32, depth: 1 });
        commands.prepare_command_buffer([BufferAccess::new(view, !to_images)])?;
        // SAFETY: a pooled plane starts at offset 0, its stride is a multiple of the texel size, and the image is
        // large enough.
        unsafe {
            match to_images {
                true => device.cmd_copy_buffer_to_image(command_buffer, view.buffer().raw, image, layout, &[region]),
                false => device.cmd_copy_image_to_buffer(command_buffer, image, layout, view.buffer().raw, &[region]),
            }
        }
    }
    let waits: SmallVec<_, 4> = images.iter().filter_map(|image| image.ready.semaphore_value()).collect();
    let signals: SmallVec<_, 4> = images.iter().filter_map(|image| next_state(image).ready.semaphore_value()).collect();
    commands.submit_with_semaphores(&waits, &signals)?;
    images.iter_mut().for_each(|image| *image = next_state(image));
    Ok(())
}
