//! The graph's source text, and diagnostics that point into it.

use std::fs::File;
use std::io::{self, IsTerminal, Read};
use std::ops::Range;
use std::path::{Path, PathBuf};

use ariadne::{Color, Config, IndexType, Label, Report, ReportKind, Source};
use pixjit::{Library, Script, limits};

use crate::args::GraphArgs;
use crate::error::{Error, ErrorContext, Result};

/// Characters shown on each side of an error's start.
const EXCERPT_RADIUS: usize = 60;

#[derive(Default)]
pub struct GraphSource {
    /// The file that the graph came from, if any.
    file: Option<String>,
    text: String,
    /// The search path for imports.
    import_directories: Vec<PathBuf>,
    pub library: Library,
}

impl GraphSource {
    /// The value of `-g`: a graph, or `@FILE`.
    pub fn read(graph_args: &GraphArgs) -> Result<Self> {
        let mut source = match graph_args.graph.strip_prefix('@') {
            None => Self { text: graph_args.graph.clone(), ..Self::default() },
            Some(name) => {
                // One byte over the limit, so that the parser rejects an oversized or infinite file.
                let max_bytes = limits::TEXT_BYTES as u64 + 1;
                Self::from_file(
                    name,
                    File::open(name).and_then(|file| io::read_to_string(file.take(max_bytes))).context(name)?,
                )
            }
        };
        let file_directory = source.file.iter().filter_map(|file| Path::new(file).parent());
        source.import_directories = graph_args
            .import_path
            .iter()
            .cloned()
            .chain(file_directory.map(Path::to_owned))
            .chain([".".into()])
            .collect();
        source.import_directories.iter().for_each(|directory| source.library.add_folder(directory));
        Ok(source)
    }

    pub fn from_file(name: &str, text: String) -> Self {
        Self { file: Some(name.into()), text, ..Self::default() }
    }

    /// The files that the graph and its imports may have come from.
    pub fn list_files(&self) -> Vec<PathBuf> {
        let names = self.library.names();
        let imports =
            self.import_directories.iter().flat_map(|directory| names.iter().map(|name| directory.join(name)));
        imports.chain(self.file.iter().map(PathBuf::from)).collect()
    }

    pub fn parse(&self) -> Result<Script> {
        Script::parse_with(&self.text, &self.library).map_err(|error| self.annotate_error(error))
    }

    /// Renders the error with an excerpt of the text, if it has a span.
    pub fn annotate_error(&self, error: pixjit::Error) -> Error {
        let Some(span) = error.span().filter(|span| self.text.is_char_boundary(span.start)) else {
            return error.into();
        };
        let before = &self.text[..span.start];
        let line_start = before.rfind('\n').map_or(0, |index| index + 1);
        let line = before.matches('\n').count();
        let column = before[line_start..].chars().count();
        let (excerpt, span) = extract_excerpt(&self.text[line_start..], span.start - line_start..span.end - line_start);

        let name = self.file.as_deref().unwrap_or("graph");
        let colour = io::stderr().is_terminal() && std::env::var_os("NO_COLOR").is_none();
        let mut report = Report::build(ReportKind::Error, (name, span.clone()))
            .with_config(Config::new().with_color(colour).with_index_type(IndexType::Byte))
            .with_message(error.message())
            .with_label(Label::new((name, span.clone())).with_color(Color::Red).with_message("here"));
        report.with_helps(error.help());
        let mut rendered = Vec::new();
        let location = |column: usize| format!("{name}:{}:{}", line + 1, column + 1);
        let location_in_excerpt = location(excerpt[..span.start].chars().count());
        match report.finish().write((name, Source::from(excerpt).with_display_line_offset(line)), &mut rendered) {
            Ok(()) => {
                let report = String::from_utf8_lossy(&rendered).replacen(&location_in_excerpt, &location(column), 1);
                Error { report: report.replacen("Error:", "error:", 1), status: 1 }
            }
            Err(_) => error.into(),
        }
    }
}

/// The part of the text's first line that is around the start of `span`, and the span within it.
fn extract_excerpt(text: &str, span: Range<usize>) -> (String, Range<usize>) {
    let (before, after) = text.split_at(span.start);
    let after = after.lines().next().unwrap_or("");
    let start = before.char_indices().nth_back(EXCERPT_RADIUS).map_or(0, |(index, _)| index);
    let end = after.char_indices().nth(EXCERPT_RADIUS).map_or(after.len(), |(index, _)| index);
    let ellipsis = |is_truncated: bool| if is_truncated { "…" } else { "" };
    let before = format!("{}{}", ellipsis(start > 0), before[start..].trim_start_matches('\u{feff}'));
    // The final space gives an error at the very end something to point at.
    let after = format!("{}{} ", &after[..end], ellipsis(end < after.len()));
    let span_end = after.char_indices().map(|(index, _)| index).find(|&index| index >= span.len().clamp(1, end.max(1)));
    let span = before.len()..before.len() + span_end.unwrap_or(after.len());
    ((before + &after).replace(|character: char| character.is_ascii_control(), " "), span)
}
