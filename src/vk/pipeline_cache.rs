//! A `VkPipelineCache` that persists in a file between runs.
//!
//! The file holds a CRC-32 followed by the driver's data. The checksum also covers the cache UUID and the driver
//! version, so a driver receives only intact data that the same driver wrote.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};

use ash::vk;

use super::{Device, tuning};
use crate::lock::lock;
use crate::{LogLevel, Result};

/// A pipeline cache that is loaded on creation and saved on drop.
pub(crate) struct PipelineCache {
    raw: vk::PipelineCache,
    path: PathBuf,
    /// The checksum of the data last loaded or saved.
    file_checksum: Mutex<Option<[u8; 4]>>,
    pipeline_count: AtomicUsize,
    device: Arc<Device>,
}

impl PipelineCache {
    pub fn load(device: &Arc<Device>, directory: &Path) -> Result<Self> {
        let vk::PhysicalDeviceProperties { vendor_id, device_id, .. } = device.properties;
        let path = directory.join(format!("pipelines-{vendor_id:04x}-{device_id:04x}.bin"));
        let mut bytes = Vec::new();
        // Read errors are ignored: missing or partial data fails the checksum.
        let _ =
            File::open(&path).and_then(|file| file.take(tuning::MAX_CACHE_FILE_BYTES as u64).read_to_end(&mut bytes));
        let verified =
            bytes.split_first_chunk().filter(|(checksum, data)| **checksum == compute_checksum(device, data));
        if verified.is_none() && !bytes.is_empty() {
            device.log(
                LogLevel::Info,
                format_args!("ignoring {}: it is corrupt or was written by another driver", path.display()),
            );
        }
        let info = vk::PipelineCacheCreateInfo::default().initial_data(verified.map_or(&[], |(_, data)| data));
        // SAFETY: the initial data is empty, or was written by this driver.
        let raw = device
            .call_allocating("create a pipeline cache", |raw| unsafe { raw.create_pipeline_cache(&info, None) })?;
        Ok(Self {
            raw,
            path,
            file_checksum: verified.map(|(checksum, _)| *checksum).into(),
            pipeline_count: 0.into(),
            device: device.clone(),
        })
    }

    /// Counts a new pipeline and returns the cache to create it with, or null after `MAX_CACHED_PIPELINES`.
    pub(super) fn handle_for_new_pipeline(&self) -> vk::PipelineCache {
        if self.pipeline_count.fetch_add(1, Relaxed) < tuning::MAX_CACHED_PIPELINES {
            self.raw
        } else {
            Default::default()
        }
    }

    /// Writes the file if the cache has changed. A failure is only logged.
    pub fn save(&self) {
        if self.pipeline_count.load(Relaxed) > 0
            && let Err(cause) = self.write_file()
        {
            self.device.log(LogLevel::Warning, format_args!("cannot save {}: {cause}", self.path.display()));
        }
    }

    fn write_file(&self) -> io::Result<()> {
        let mut file_checksum = lock(&self.file_checksum);
        // SAFETY: the cache was created from this device.
        let data = unsafe { self.device.raw().get_pipeline_cache_data(self.raw) }.map_err(io::Error::other)?;
        let checksum = compute_checksum(&self.device, &data);
        if *file_checksum == Some(checksum) {
            return Ok(());
        }
        // Vulkan cannot evict individual pipelines, so delete the file once the cache exceeds the limit.
        if checksum.len() + data.len() > tuning::MAX_CACHE_FILE_BYTES {
            return file_checksum.take().map_or(Ok(()), |_| fs::remove_file(&self.path));
        }
        let directory = self.path.parent().unwrap_or(Path::new(""));
        fs::create_dir_all(directory)?;
        let mut file = tempfile::NamedTempFile::new_in(directory)?;
        file.write_all(&checksum)?;
        file.write_all(&data)?;
        file.persist(&self.path)?;
        *file_checksum = Some(checksum);
        Ok(())
    }
}

impl Drop for PipelineCache {
    fn drop(&mut self) {
        self.save();
        // SAFETY: pipeline creation borrows the cache, so none is in progress.
        unsafe { self.device.raw().destroy_pipeline_cache(self.raw, None) };
    }
}

fn compute_checksum(device: &Device, data: &[u8]) -> [u8; 4] {
    let mut hasher = crc32fast::Hasher::new();
    hasher.update(&device.properties.pipeline_cache_uuid);
    hasher.update(&device.properties.driver_version.to_le_bytes());
    hasher.update(data);
    hasher.finalize().to_le_bytes()
}
