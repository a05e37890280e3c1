//! The container of pixjit's stored files: an 8-byte signature, a format version, a CRC-32, and then the contents.
//!
//! - Input: contents to store, or a file.
//! - Output: a file, or its version and contents.
//! - Invariants: the two numbers are 32-bit little-endian. A release writes its latest version, and reads every version
//!   from 1.

use std::fmt::Display;

use crate::{Error, ErrorKind, Result};

/// A kind of file.
#[derive(Clone, Copy)]
pub(crate) struct FileKind {
    /// Its name in error messages.
    pub name: &'static str,
    pub signature: [u8; 8],
    pub latest_version: u32,
}

impl FileKind {
    /// Returns a file of the latest version with these contents.
    pub fn encode(self, contents: &[u8]) -> Vec<u8> {
        let checksum = crc32fast::hash(contents);
        [&self.signature[..], &self.latest_version.to_le_bytes(), &checksum.to_le_bytes(), contents].concat()
    }

    pub fn has_signature(self, file: &[u8]) -> bool {
        file.starts_with(&self.signature)
    }

    /// Verifies a file, and returns its version and contents.
    pub fn decode(self, file: &[u8]) -> Result<(u32, &[u8])> {
        let Self { name, latest_version, .. } = self;
        let Some(body) = file.strip_prefix(&self.signature) else {
            return Err(Error::new(ErrorKind::File, format!("this is not a pixjit {name}")));
        };
        let Some(&[version, checksum]) = body.as_chunks().0.first_chunk() else {
            return Err(self.corruption_error("it is truncated"));
        };
        let [version, checksum] = [version, checksum].map(u32::from_le_bytes);
        let contents = &body[8..];
        if !(1..=latest_version).contains(&version) {
            let message =
                format!("the {name} has format version {version}, and this release reads up to {latest_version}");
            return Err(Error::new(ErrorKind::File, message).with_help("compile it again, or use a later pixjit"));
        }
        if checksum != crc32fast::hash(contents) {
            return Err(self.corruption_error("its checksum does not match"));
        }
        Ok((version, contents))
    }

    pub fn corruption_error(self, cause: impl Display) -> Error {
        Error::new(ErrorKind::File, format!("the {} is damaged: {cause}", self.name)).with_help("compile it again")
    }
}
