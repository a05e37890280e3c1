//! Numbered file names, such as `frame%03d.png`.

use std::io;
use std::path::{Path, PathBuf};

pub struct Sequence {
    directory: PathBuf,
    prefix: String,
    digit_count: usize,
    suffix: String,
}

impl Sequence {
    /// A file name with `%d` or `%03d` in it.
    pub fn parse(path: &Path) -> Option<Self> {
        let name = path.file_name()?.to_str()?;
        name.match_indices('%').find_map(|(index, _)| {
            let (digit_count, suffix) = name[index + 1..].split_once('d')?;
            let digit_count = if digit_count.is_empty() {
                0
            } else {
                digit_count.parse::<u8>().ok().filter(|&digit_count| digit_count < 20)?
            };
            let directory = path.parent()?.into();
            let prefix = name[..index].into();
            Some(Self { directory, prefix, digit_count: digit_count.into(), suffix: suffix.into() })
        })
    }

    pub fn path(&self, number: u64) -> PathBuf {
        self.directory.join(format!(
            "{}{number:0digit_count$}{}",
            self.prefix,
            self.suffix,
            digit_count = self.digit_count
        ))
    }

    /// The files that exist, in order. A gap in their numbers is an error.
    pub fn list_files(&self) -> io::Result<Vec<PathBuf>> {
        let number = |name: &str| {
            let number = name.strip_prefix(&self.prefix)?.strip_suffix(&self.suffix)?.parse().ok()?;
            self.path(number).ends_with(name).then_some(number)
        };
        let entries = Path::new(".").join(&self.directory).read_dir()?;
        let mut numbers: Vec<u64> = entries.filter_map(|entry| number(entry.ok()?.file_name().to_str()?)).collect();
        numbers.sort_unstable();
        if let Some(gap) = numbers.windows(2).find(|pair| pair[0] + 1 != pair[1]) {
            return Err(io::Error::other(format!("{} is missing", self.path(gap[0] + 1).display())));
        }
        if numbers.is_empty() {
            return Err(io::Error::other("no file matches the pattern"));
        }
        Ok(numbers.into_iter().map(|number| self.path(number)).collect())
    }
}
