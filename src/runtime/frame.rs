//! Frames, and the caller's access to their samples.

use std::fmt;

use crate::backend::{HostAccess, PlaneSize, PlaneView, Planes, Strided};
use crate::error::usage_error;
use crate::{Context, Picture, Residence, Result};

/// A picture's samples and its position in a stream.
///
/// Clones share the samples, and writing to a shared plane copies it first. The device may still be
/// working on a frame: reading or writing it waits for that frame alone.
#[derive(Clone)]
pub struct Frame {
    /// The time, in ticks of the stream's time base. If it is unset, a graph derives it from the
    /// index and the frame rate.
    pub pts: Option<i64>,
    /// The position in the stream, from 0: a formula's `N`. If it is unset, it is the previous frame's
    /// index plus one.
    pub index: Option<u64>,
    pub(super) picture: Picture,
    residence: Residence,
    pub(super) planes: Planes,
    context: Context,
}

impl Frame {
    /// A frame from the context's pool. Its samples are unspecified until they are written.
    pub fn new(context: &Context, picture: Picture, residence: Residence) -> Result<Self> {
        Self::from_planes(context, picture, residence, picture.format.planes(), |plane, size| {
            context.backend().allocate_plane(picture.pooled_stride(plane), size, residence)
        })
    }

    /// A frame of `count` planes, each created from its index and size.
    pub(crate) fn from_planes(
        context: &Context,
        picture: Picture,
        residence: Residence,
        count: usize,
        mut create_plane: impl FnMut(usize, PlaneSize) -> Result<PlaneView>,
    ) -> Result<Self> {
        picture.check()?;
        if count != picture.format.planes() {
            return Err(usage_error(format!("{} has {} planes, not {count}", picture.format, picture.format.planes())));
        }
        let planes = (0..count).map(|index| create_plane(index, picture.plane_size(index))).collect::<Result<_>>()?;
        Ok(Self { pts: None, index: None, picture, residence, planes, context: context.clone() })
    }

    /// A frame with these planes, which are copied unless they are in pooled memory with this residence.
    pub(super) fn transfer(
        context: &Context,
        picture: Picture,
        residence: Residence,
        planes: &[PlaneView],
    ) -> Result<Self> {
        let planes = context.backend().transfer_planes(planes, &picture, residence)?;
        Ok(Self { pts: None, index: None, picture, residence, planes, context: context.clone() })
    }

    /// A host frame with these tightly packed planes, as in FFmpeg's rawvideo.
    pub fn from_packed(context: &Context, picture: Picture, mut bytes: &[u8]) -> Result<Self> {
        picture.check()?;
        if bytes.len() != picture.packed_bytes() {
            return Err(usage_error(format!("{picture} takes {} bytes, not {}", picture.packed_bytes(), bytes.len())));
        }
        let mut frame = Self::new(context, picture, Residence::Host)?;
        for plane in 0..picture.format.planes() {
            let (row_bytes, row_count) = picture.plane_size(plane);
            frame.write_plane(plane, bytes, row_bytes as isize)?;
            bytes = &bytes[row_bytes * row_count..];
        }
        Ok(frame)
    }

    /// The planes, tightly packed, wherever the frame is.
    pub fn to_packed(&self) -> Result<Vec<u8>> {
        if self.residence == Residence::Device {
            return self.to(Residence::Host)?.to_packed();
        }
        let mut bytes = vec![0; self.picture.packed_bytes()];
        let mut start = 0;
        for (plane, (row_bytes, row_count)) in self.planes.iter().map(PlaneView::size).enumerate() {
            self.read_plane(plane, &mut bytes[start..], row_bytes as isize)?;
            start += row_bytes * row_count;
        }
        Ok(bytes)
    }

    /// The format, size and colour.
    pub fn picture(&self) -> Picture {
        self.picture
    }

    /// Where the samples are.
    pub fn residence(&self) -> Residence {
        self.residence
    }

    /// The context that the frame belongs to.
    pub fn context(&self) -> &Context {
        &self.context
    }

    pub(crate) fn planes(&self) -> &[PlaneView] {
        &self.planes
    }

    /// Bytes from row to row of a plane, or 0 if there is no such plane.
    pub fn stride(&self, plane: usize) -> usize {
        self.planes.get(plane).map_or(0, PlaneView::stride)
    }

    fn host_plane(&self, plane: usize) -> Result<&PlaneView> {
        if self.residence == Residence::Device {
            return Err(usage_error("the frame is on the device").with_help("download it first"));
        }
        self.planes.get(plane).ok_or_else(|| usage_error(format!("{} has no plane {plane}", self.picture.format)))
    }

    /// A host frame's plane: rows of [`Picture::plane_size`] bytes, [`Self::stride`] apart.
    pub fn plane(&self, plane: usize) -> Result<&[u8]> {
        self.host_plane(plane)?.read(self.context.backend())
    }

    /// A host frame's plane, for writing. If the plane is shared it is copied, and its stride may change.
    pub fn plane_mut(&mut self, plane: usize) -> Result<&mut [u8]> {
        if self.host_plane(plane)?.is_shared() {
            let backend = self.context.backend();
            let shared = &self.planes[plane];
            let mut copy = backend.allocate_plane(self.picture.pooled_stride(plane), shared.size(), Residence::Host)?;
            let source = Strided { bytes: shared.read(backend)?, stride: shared.stride() };
            let destination = Strided { stride: copy.stride(), bytes: copy.write(backend)? };
            self.context.backend().threads().copy(source, destination, shared.size(), false);
            self.planes[plane] = copy;
        }
        self.planes[plane].write(self.context.backend())
    }

    /// Replaces a shared plane with one with unspecified samples.
    pub(super) fn unshare_plane(&mut self, plane: usize) -> Result<()> {
        if self.planes[plane].is_shared() {
            let stride = self.picture.pooled_stride(plane);
            self.planes[plane] =
                self.context.backend().allocate_plane(stride, self.picture.plane_size(plane), self.residence)?;
        }
        Ok(())
    }

    /// Fills a host frame's plane from rows that are `stride` bytes apart. With a negative stride,
    /// `rows` starts with the bottom row.
    pub fn write_plane(&mut self, plane: usize, rows: &[u8], stride: isize) -> Result<()> {
        let size = self.host_plane(plane)?.size();
        let source = Strided { bytes: rows, stride: check_stride(size, rows.len(), stride)? };
        self.unshare_plane(plane)?;
        let destination =
            Strided { stride: self.stride(plane), bytes: self.planes[plane].write(self.context.backend())? };
        self.context.backend().threads().copy(source, destination, size, stride < 0);
        Ok(())
    }

    /// Copies a host frame's plane to rows laid out as for [`Self::write_plane`]. The bytes between
    /// rows are not written.
    pub fn read_plane(&self, plane: usize, rows: &mut [u8], stride: isize) -> Result<()> {
        let size = self.host_plane(plane)?.size();
        let destination = Strided { stride: check_stride(size, rows.len(), stride)?, bytes: rows };
        let source = Strided { bytes: self.plane(plane)?, stride: self.stride(plane) };
        self.context.backend().threads().copy(source, destination, size, stride < 0);
        Ok(())
    }

    /// The frame in the context's own memory, uploaded or downloaded unless it is there already.
    pub fn to(&self, residence: Residence) -> Result<Self> {
        let frame = Self::transfer(&self.context, self.picture, residence, &self.planes)?;
        Ok(Self { pts: self.pts, index: self.index, ..frame })
    }

    /// Whether the device has finished writing the frame.
    pub fn is_ready(&self) -> Result<bool> {
        self.planes.iter().try_fold(true, |is_ready, plane| Ok(is_ready && self.context.backend().is_ready(plane)?))
    }

    /// Waits until the device has finished writing the frame.
    pub fn wait(&self) -> Result<()> {
        self.planes.iter().try_for_each(|plane| self.context.backend().wait_for(plane, HostAccess::Read))
    }
}

impl fmt::Debug for Frame {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { picture, residence, pts, index, .. } = self;
        write!(f, "Frame({picture}, {residence:?}, pts {pts:?}, index {index:?})")
    }
}

/// Returns the distance between rows, after checking that they do not overlap and fit in `length` bytes.
pub(super) fn check_stride((row_bytes, row_count): PlaneSize, length: usize, stride: isize) -> Result<usize> {
    let distance = if row_count == 1 { row_bytes } else { stride.unsigned_abs() };
    if distance < row_bytes {
        return Err(usage_error(format!("a stride of {stride} is less than a row's {row_bytes} bytes")));
    }
    if distance.saturating_mul(row_count - 1).saturating_add(row_bytes) > length {
        return Err(usage_error(format!("{row_count} rows with a stride of {stride} do not fit in {length} bytes")));
    }
    Ok(distance)
}
