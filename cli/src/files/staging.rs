//! Outputs are written to a temporary directory next to the destination, and renamed on success.

use std::collections::HashSet;
use std::ffi::OsString;
use std::fs::{self, OpenOptions};
use std::io::{self, ErrorKind};
use std::os::unix::fs::MetadataExt;
use std::path::{self, Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard};

static STAGING_DIRECTORIES: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().expect("a panic ends the process")
}

/// Removes every staged output. Nothing can be staged or committed while the returned guard is held.
pub fn discard_staged_outputs() -> impl Sized {
    let directories = lock(&STAGING_DIRECTORIES);
    for directory in directories.iter() {
        // Retry, because a writer may create a file during the removal.
        (0..10).any(|_| fs::remove_dir_all(directory).is_ok());
    }
    directories
}

/// The files that a run reads and writes.
pub struct FileRegistry {
    /// By device and inode, whatever their names.
    input_ids: HashSet<(u64, u64)>,
    output_paths: Mutex<HashSet<PathBuf>>,
}

fn get_file_id(path: &Path) -> Option<(u64, u64)> {
    path.metadata().ok().filter(fs::Metadata::is_file).map(|metadata| (metadata.dev(), metadata.ino()))
}

impl FileRegistry {
    pub fn new<'a>(input_paths: impl Iterator<Item = &'a Path>) -> Self {
        Self { input_ids: input_paths.filter_map(get_file_id).collect(), output_paths: Mutex::default() }
    }

    /// Fails if `path` is one of the input files.
    pub fn check_not_input(&self, path: &Path) -> io::Result<()> {
        match get_file_id(path).is_some_and(|file| self.input_ids.contains(&file)) {
            true => Err(io::Error::other("the output would overwrite an input; choose another path")),
            false => Ok(()),
        }
    }
}

/// The temporary directory that holds one output's file, or its numbered files, until they are committed.
pub struct Staging {
    directory: PathBuf,
    name: OsString,
    /// The destination of the file `name`, with symbolic links resolved.
    target: PathBuf,
    registry: Arc<FileRegistry>,
}

impl Staging {
    pub fn new(path: &Path, registry: Arc<FileRegistry>) -> io::Result<Self> {
        match OpenOptions::new().write(true).open(path) {
            Err(error) if error.kind() != ErrorKind::NotFound => return Err(error),
            _ => (),
        }
        let path = path::absolute(path)?;
        let (parent, name) = path.parent().zip(path.file_name()).ok_or(ErrorKind::IsADirectory)?;
        let target = path.canonicalize().or_else(|_| parent.canonicalize().map(|parent| parent.join(name)))?;
        if !lock(&registry.output_paths).insert(target.clone()) {
            return Err(io::Error::other("two outputs have this path"));
        }
        let mut directories = lock(&STAGING_DIRECTORIES);
        let directory =
            tempfile::Builder::new().prefix(".pixjit-").tempdir_in(target.parent().unwrap_or(parent))?.keep();
        directories.push(directory.clone());
        Ok(Self { directory, name: name.into(), target, registry })
    }

    /// The path to write to.
    pub fn path(&self) -> PathBuf {
        self.directory.join(&self.name)
    }

    /// Renames the staged files to their destinations. Each inherits the permissions of the file that it replaces.
    pub fn commit(self) -> io::Result<()> {
        let mut directories = lock(&STAGING_DIRECTORIES);
        let mut renames = Vec::new();
        for entry in fs::read_dir(&self.directory)? {
            let name = entry?.file_name();
            let target = if name == self.name { self.target.clone() } else { self.target.with_file_name(&name) };
            self.registry.check_not_input(&target)?;
            renames.push((self.directory.join(name), target));
        }
        for (file, target) in renames {
            if let Ok(metadata) = target.metadata() {
                // Some file systems have no permissions to set.
                let _ = fs::set_permissions(&file, metadata.permissions());
            }
            fs::rename(file, target)?;
        }
        directories.retain(|directory| *directory != self.directory);
        fs::remove_dir(&self.directory)
    }
}
