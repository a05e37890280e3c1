//! `import name;`: a formula's use of a module's functions and of definition files.
//!
//! Linking copies the definitions that a formula references in front of its syntax tree, so that they are lowered like
//! its own. Spans of the copied nodes carry the [`FileId`] of their file, until [`Imports::attribute_error`] moves an
//! error to the user's `import` statement.

use std::collections::{BTreeSet, HashMap};
use std::ops::Range;
use std::sync::Arc;

use super::BuiltFormula;
use super::parser::{self, Kind, NodeId, Tree};
use crate::error::{FileId, Span};
use crate::expr::ExternalFunction;
use crate::text::{Snippet, find_nearest_name, format_location, prefix_with_location};
use crate::{Error, ErrorKind, Result, limits};

const BYTE_ORDER_MARK: char = '\u{feff}';

/// Resolves the names that a formula refers to outside its own text.
pub(crate) trait ImportResolver {
    /// Resolves the name in `import name;`, a statement of the file `importer` or else of the user's text. Returns the
    /// import's full name and its contents. An error has the span of `name`.
    fn resolve_import(&self, name: &Snippet, importer: Option<&str>) -> Result<(String, Import)>;

    /// Finds the built formula that `@name` refers to. An error has the span `span`.
    fn find_formula(&self, name: &str, span: Range<usize>) -> Result<BuiltFormula>;
}

/// What an import name resolves to.
pub(crate) enum Import {
    Definitions(Arc<Definitions>),
    /// The functions that a shader module exports.
    Functions(Vec<Arc<ExternalFunction>>),
    /// A shader module with an entry point, which exports no functions.
    Template,
}

/// A parsed definition file: `import` statements, then `let` statements.
#[derive(Debug)]
pub(crate) struct Definitions {
    name: String,
    source: String,
    import_names: Vec<Snippet>,
    tree: Tree,
    let_nodes: Vec<NodeId>,
}

impl Definitions {
    /// Parses the file called `name`. The span of an error is in `source`.
    pub fn parse(name: &str, source: &str) -> Result<Self> {
        let (import_names, mut body) = split_imports(&strip_comments(source))?;

        // The grammar requires a value after the last definition.
        let is_terminated = matches!(body.as_str().trim_end().chars().last(), None | Some(';'));
        let suffix = if is_terminated { "0" } else { ";0" };
        suffix.chars().for_each(|character| body.push(character, source.len()));

        let tree = parser::parse(&body)?;
        let let_nodes = tree.nodes[tree.root()].children.split_last().map_or(Vec::new(), |(_, lets)| lets.into());
        if let Some(&other) = let_nodes.iter().find(|&&id| tree.nodes[id].kind != Kind::Let) {
            return Err(tree
                .error_at(tree.nodes[other].subtree_start, "an imported file may contain only definitions")
                .with_help("write `let name(a, b) = value;`, and `#` before a comment"));
        }
        Ok(Self { name: name.into(), source: source.into(), import_names, tree, let_nodes })
    }

    fn format_location(&self, offset: usize) -> String {
        format_location(&self.name, &self.source, offset)
    }
}

/// Removes `#` comments and a leading byte order mark.
fn strip_comments(source: &str) -> Snippet {
    let mut code = Snippet::default();
    let mut in_comment = false;
    for (offset, character) in source.char_indices().filter(|&entry| entry != (0, BYTE_ORDER_MARK)) {
        in_comment = character == '#' || (in_comment && character != '\n');
        if !in_comment {
            code.push(character, offset);
        }
    }
    code
}

/// Splits `text` into the names in its leading `import` statements and the remainder.
pub(super) fn split_imports(text: &Snippet) -> Result<(Vec<Snippet>, Snippet)> {
    let length = text.as_str().len();
    let mut names = Vec::new();
    let mut remainder = text.as_str();
    while let Some(statement) = strip_import_keyword(remainder) {
        let start = length - statement.len();
        let Some((name, tail)) = statement.split_once(';').filter(|(name, _)| !name.trim_end().contains('\n')) else {
            let word = statement.split_whitespace().next().unwrap_or_default();
            return Err(Error::text(text.source_span(start..start + word.len()), "this import has no `;` after it")
                .with_help("write `import name; value`, in single quotes if it is in a graph"));
        };
        let unquoted = name.trim_end().trim_matches('"');
        let start = start + name.find(unquoted).unwrap_or(0);
        names.push(text.slice(start..start + unquoted.len()));
        remainder = tail;
    }
    Ok((names, text.slice(length - remainder.len()..length)))
}

/// The text after `import`, if `text` starts with that keyword.
pub(super) fn strip_import_keyword(text: &str) -> Option<&str> {
    text.trim_start().strip_prefix("import").filter(|tail| tail.starts_with(char::is_whitespace)).map(str::trim_start)
}

#[derive(Debug)]
enum Symbol {
    /// A `let` statement in a definition file.
    Definition {
        file: FileId,
        node: NodeId,
    },
    Foreign {
        function: Arc<ExternalFunction>,
        module_name: String,
    },
}

#[derive(Debug)]
struct ImportedFile {
    definitions: Arc<Definitions>,
    /// The span of the name in the user's `import` statement that led to this file, directly or transitively.
    import_span: Range<usize>,
}

/// The transitive imports of one formula.
#[derive(Debug, Default)]
pub(super) struct Imports {
    /// Indexed by [`FileId`]. Each file comes after the files that it imports.
    files: Vec<ImportedFile>,
    /// The names of all imported files and modules.
    names: Vec<String>,
    symbols: HashMap<String, Symbol>,
}

impl Imports {
    pub fn resolve(names: &[Snippet], resolver: &dyn ImportResolver) -> Result<Self> {
        let mut imports = Self::default();
        for name in names {
            imports.add_import(name, resolver, &mut Vec::new(), &name.span())?;
        }
        Ok(imports)
    }

    /// Adds an import and, recursively, its own imports. `import_stack` holds the files that led to it, starting from
    /// the user's statement at `import_span`. An error has the span of `name_snippet`.
    fn add_import(
        &mut self,
        name_snippet: &Snippet,
        resolver: &dyn ImportResolver,
        import_stack: &mut Vec<String>,
        import_span: &Range<usize>,
    ) -> Result<()> {
        let (full_name, import) = resolver.resolve_import(name_snippet, import_stack.last().map(String::as_str))?;
        let name = full_name.as_str();
        let at_name = |error: Error| error.at(name_snippet.span());
        if let Some(start) = import_stack.iter().position(|file| file == name) {
            let cycle = import_stack[start..].join(" imports ");
            return Err(Error::text(name_snippet.span(), format!("the imports form a cycle: {cycle} imports {name}")));
        }
        if self.names.iter().any(|imported| imported == name) {
            return Ok(());
        }
        if self.names.len() == limits::IMPORTS {
            let message = format!("the formula has more than {} imports", limits::IMPORTS);
            return Err(at_name(Error::new(ErrorKind::Limit, message)));
        }
        self.names.push(name.into());
        match import {
            Import::Template => {
                let message = format!("`{name}` is a template, which has no functions to import");
                let help = format!("run it as a filter: `template={name}`");
                Err(Error::text(name_snippet.span(), message).with_help(help))
            }
            Import::Functions(functions) => functions.into_iter().try_for_each(|function| {
                let function_name = function.callee.name.clone();
                self.declare_symbol(function_name, Symbol::Foreign { function, module_name: name.into() })
                    .map_err(at_name)
            }),
            Import::Definitions(definitions) => {
                import_stack.push(name.into());
                for nested_name in &definitions.import_names {
                    self.add_import(nested_name, resolver, import_stack, import_span)
                        .map_err(|error| at_name(prefix_with_location(name, &definitions.source, &error)))?;
                }
                import_stack.pop();
                let file = FileId(self.files.len());
                self.files.push(ImportedFile { definitions: definitions.clone(), import_span: import_span.clone() });
                definitions.let_nodes.iter().try_for_each(|&node| {
                    let symbol_name = definitions.tree.name(&definitions.tree.nodes[node]).into();
                    self.declare_symbol(symbol_name, Symbol::Definition { file, node }).map_err(at_name)
                })
            }
        }
    }

    fn declare_symbol(&mut self, name: String, symbol: Symbol) -> Result<()> {
        if let Some(existing) = self.symbols.get(&name) {
            let [first, second] = [existing, &symbol].map(|symbol| self.format_symbol_location(symbol));
            let message = format!("`{name}` is defined in both {first} and {second}");
            return Err(Error::new(ErrorKind::Text, message).with_help("rename one of them"));
        }
        self.symbols.insert(name, symbol);
        Ok(())
    }

    fn definitions(&self, file: FileId) -> &Definitions {
        &self.files[file.0].definitions
    }

    fn format_symbol_location(&self, symbol: &Symbol) -> String {
        match symbol {
            &Symbol::Definition { file, node } => {
                let definitions = self.definitions(file);
                definitions.format_location(definitions.tree.span(node).range.start)
            }
            Symbol::Foreign { module_name, .. } => module_name.clone(),
        }
    }

    /// Returns a tree that holds the definitions that `formula` references transitively, then `formula` itself.
    pub fn link(&self, formula: &Tree) -> Tree {
        let mut referenced = BTreeSet::new();
        let mut worklist = vec![(formula, formula.root())];
        while let Some((tree, root)) = worklist.pop() {
            for reference in
                tree.nodes[tree.nodes[root].subtree_start..=root].iter().filter(|node| node.kind != Kind::Let)
            {
                if let Some(&Symbol::Definition { file, node }) = self.symbols.get(tree.name(reference))
                    && referenced.insert((file, node))
                {
                    worklist.push((&self.definitions(file).tree, node));
                }
            }
        }
        let mut linked = Tree::default();
        let mut statements: Vec<_> = referenced
            .into_iter()
            .map(|(file, node)| linked.copy_subtree(&self.definitions(file).tree, node, Some(file)))
            .collect();
        statements.push(linked.copy_subtree(formula, formula.root(), None));
        linked.add_node(Kind::Sequence, "", 0, statements);
        linked
    }

    /// Whether `function` is one of `callees` or calls one transitively.
    pub fn calls_any(&self, function: &str, callees: &[&str]) -> bool {
        let mut call = Tree::default();
        call.add_node(Kind::Call, function, 0, []);
        let linked = self.link(&call);
        linked.nodes.iter().any(|node| node.kind == Kind::Call && callees.contains(&linked.name(node)))
    }

    /// The module function called `name`, and the name of its module.
    pub fn find_foreign(&self, name: &str) -> Option<(&ExternalFunction, &str)> {
        match self.symbols.get(name)? {
            Symbol::Foreign { function, module_name } => Some((function, module_name)),
            Symbol::Definition { .. } => None,
        }
    }

    /// Appends the location of `definition` to the message, if it is in an imported file.
    pub fn add_definition_location(&self, error: Error, definition: &Span) -> Error {
        let Some(file) = definition.file else { return error };
        let location = self.definitions(file).format_location(definition.range.start);
        error.map_message(|message| format!("{message} (it is defined at {location})"))
    }

    /// Extends the error for the unresolved `name` with the imports that were searched and the most similar symbol.
    pub fn explain_unresolved_name(&self, error: Error, name: &str) -> Error {
        if self.names.is_empty() {
            return error;
        }
        if let Some(symbol) = self.symbols.get(name) {
            let location = self.format_symbol_location(symbol);
            return error.with_help(format!("{location} defines it, but as another kind of symbol or after this use"));
        }
        let error = error.map_message(|message| format!("{message}, which is not in {}", self.names.join(" or ")));
        let sorted_names: BTreeSet<_> = self.symbols.keys().map(String::as_str).collect();
        match find_nearest_name(name, sorted_names) {
            Some(suggestion) => error.with_help(format!("did you mean `{suggestion}`?")),
            None => error,
        }
    }

    /// Moves an error in an imported file to the user's `import`, and prefixes its message with the original location.
    pub fn attribute_error(&self, error: Error) -> Error {
        let Some(&Span { file: Some(file), ref range }) = error.source_span() else { return error };
        let ImportedFile { definitions, import_span } = &self.files[file.0];
        let location = definitions.format_location(range.start);
        error.map_message(|message| format!("{location}: {message}")).without_span().at(import_span.clone())
    }
}
