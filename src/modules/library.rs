//! Resolves the names that graphs import.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, Read};
use std::ops::Range;
use std::path::{Component, Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};

use super::Module;
use super::file::MODULE_FILE;
use super::source::{decode_text, is_spirv};
use crate::expr::lang::{BuiltFormula, Definitions, FormulaBuilder, Import, ImportResolver};
use crate::lock::lock;
use crate::text::{Snippet, prefix_with_location, unknown_name_error};
use crate::{Error, ErrorKind, Result, limits};

/// The names that graphs can import, and where their contents come from.
///
/// A new library is empty and reads no file. Clones are the same library, and any thread may use
/// or add to it. Each name is fetched and compiled once, when a graph first uses it.
///
/// ```
/// let library = pixjit::Library::default();
/// library.add("curves", b"let ease(x) = x*x*(3-2*x);")?;
/// pixjit::Script::parse_with("lut=y='import curves; 255*ease(val/255)'", &library)?.check()?;
/// # Ok::<(), pixjit::Error>(())
/// ```
#[derive(Clone, Default)]
pub struct Library(Arc<LibraryState>);

#[derive(Default)]
struct LibraryState {
    entries: Mutex<HashMap<String, Entry>>,
    formulas: Mutex<HashMap<String, BuiltFormula>>,
    /// Locked while a resolver runs, so that a name is fetched once.
    resolvers: Mutex<Vec<Box<Resolver>>>,
    revision: AtomicU64,
}

type Resolver = dyn FnMut(&str) -> io::Result<Option<Vec<u8>>> + Send;

/// What an import names.
#[derive(Clone)]
pub(crate) enum Entry {
    Module(Module),
    Definitions(Arc<Definitions>),
}

impl Library {
    /// Adds or replaces a name's contents: a module file, SPIR-V, WGSL if the name ends in `.wgsl`,
    /// or else formula functions. An error includes its position in the contents.
    pub fn add(&self, name: &str, contents: &[u8]) -> Result<()> {
        let entry = Entry::parse(name, contents)?;
        let replaced = lock(&self.0.entries).insert(name.into(), entry);
        self.update_revision(replaced.is_some());
        Ok(())
    }

    /// Adds or replaces a built formula, which an option's value `@name` refers to.
    pub fn define(&self, name: &str, formula: BuiltFormula) {
        let replaced = lock(&self.0.formulas).insert(name.into(), formula);
        self.update_revision(replaced.is_some());
    }

    /// Lets graphs import the files in a directory and below it. Directories and resolvers are tried in the
    /// order that they were added.
    pub fn add_folder(&self, directory: impl Into<PathBuf>) {
        let directory = directory.into();
        self.add_resolver(move |name| {
            let path = directory.join(name);
            if !path.is_file() {
                return Ok(None);
            }
            let mut contents = Vec::new();
            File::open(path)?.take(limits::MODULE_BYTES as u64 + 1).read_to_end(&mut contents)?;
            Ok(Some(contents))
        });
    }

    /// Lets graphs import what a function returns: a name's contents, or `None` if it has none. Names
    /// are relative paths with no `..`. It must not parse a graph or add a resolver.
    pub fn add_resolver(&self, resolver: impl FnMut(&str) -> io::Result<Option<Vec<u8>>> + Send + 'static) {
        lock(&self.0.resolvers).push(Box::new(resolver));
    }

    /// The names that have been added or imported so far, in no order.
    pub fn names(&self) -> Vec<String> {
        lock(&self.0.entries).keys().cloned().collect()
    }

    fn update_revision(&self, is_replaced: bool) {
        self.0.revision.fetch_add(is_replaced.into(), Ordering::SeqCst);
    }

    /// Increases whenever a name is replaced, which invalidates cached plans.
    pub(crate) fn revision(&self) -> u64 {
        self.0.revision.load(Ordering::SeqCst)
    }

    /// Whether the two are clones.
    pub(crate) fn ptr_eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }

    /// Resolves a name. Errors point at the name.
    pub(crate) fn import(&self, name: &Snippet) -> Result<Entry> {
        self.import_from(name, None).map(|(_, entry)| entry)
    }

    /// Resolves `name` as written or, failing that, in the directory of the file `importer`. Returns the name that was
    /// found, and its entry.
    fn import_from(&self, name: &Snippet, importer: Option<&str>) -> Result<(String, Entry)> {
        let directory = importer.and_then(|importer| importer.rsplit_once('/'));
        let sibling = directory.map(|(directory, _)| format!("{directory}/{}", name.as_str()));
        let candidates: Vec<_> = [name.as_str()].into_iter().chain(sibling.as_deref()).collect();
        for &candidate in &candidates {
            if let Some(entry) = self.find_entry(candidate).map_err(|error| error.at(name.span()))? {
                return Ok((candidate.into(), entry));
            }
        }
        let help = match lock(&self.0.resolvers).is_empty() {
            true => "the host has allowed no directory to import from",
            false => "give its whole name, with any extension, and put its directory on the search path",
        };
        let message = format!("cannot find `{}`", candidates.join("` or `"));
        Err(Error::new(ErrorKind::File, message).with_help(help).at(name.span()))
    }

    /// Returns the entry called `name`, which is fetched from the resolvers on first use.
    fn find_entry(&self, name: &str) -> Result<Option<Entry>> {
        let find_loaded = || lock(&self.0.entries).get(name).cloned();
        if let Some(entry) = find_loaded() {
            return Ok(Some(entry));
        }
        let mut resolvers = lock(&self.0.resolvers);
        let entry = find_loaded().map_or_else(|| resolve_entry(&mut resolvers, name), |entry| Ok(Some(entry)))?;
        Ok(entry.map(|entry| lock(&self.0.entries).entry(name.into()).or_insert(entry).clone()))
    }
}

impl ImportResolver for Library {
    fn resolve_import(&self, name: &Snippet, importer: Option<&str>) -> Result<(String, Import)> {
        let (full_name, entry) = self.import_from(name, importer)?;
        let import = match entry {
            Entry::Module(module) if module.template().is_some() => Import::Template,
            Entry::Module(module) => Import::Functions(module.exports()),
            Entry::Definitions(definitions) => Import::Definitions(definitions),
        };
        Ok((full_name, import))
    }

    fn find_formula(&self, name: &str, span: Range<usize>) -> Result<BuiltFormula> {
        let formulas = lock(&self.0.formulas);
        let formula = formulas.get(name).cloned();
        formula.ok_or_else(|| unknown_name_error("built formula", name, span, formulas.keys().map(String::as_str)))
    }
}

impl FormulaBuilder {
    /// A builder whose formulas can also call the functions of the imports `names`, as `library` defines them now.
    pub fn with_imports(library: &Library, names: &[&str]) -> Result<Self> {
        Self::from_resolver(library, names)
    }
}

fn resolve_entry(resolvers: &mut [Box<Resolver>], name: &str) -> Result<Option<Entry>> {
    let is_normal_component = |part: &str| {
        let mut components = Path::new(part).components();
        matches!((components.next(), components.next()), (Some(Component::Normal(_)), None))
    };
    let error = |message: String| Error::new(ErrorKind::File, message);
    if !name.split('/').all(is_normal_component) {
        return Err(error(format!("`{name}` is not a name that can be imported"))
            .with_help("write a path below a directory of the search path, with no `.` or `..`"));
    }
    match resolvers.iter_mut().find_map(|resolver| resolver(name).transpose()) {
        Some(Ok(contents)) => Entry::parse(name, &contents).map(Some),
        Some(Err(cause)) => Err(error(format!("cannot read `{name}`: {cause}"))),
        None => Ok(None),
    }
}

impl Entry {
    fn parse(name: &str, contents: &[u8]) -> Result<Self> {
        let is_wgsl = Path::new(name).extension().is_some_and(|extension| extension.eq_ignore_ascii_case("wgsl"));
        let entry = if MODULE_FILE.has_signature(contents) {
            Module::load(contents).map(Self::Module)
        } else if is_wgsl || is_spirv(contents) {
            Module::compile(contents).map(Self::Module)
        } else {
            decode_text(contents)
                .and_then(|text| Definitions::parse(name, text))
                .map(|file| Self::Definitions(file.into()))
        };
        entry.map_err(|error| prefix_with_location(name, &String::from_utf8_lossy(contents), &error))
    }
}

impl std::fmt::Debug for Library {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_set().entries(self.names()).finish()
    }
}
