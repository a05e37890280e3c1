//! Tests of the rows, and the generator of `docs/filter-options.md`.

use std::{env, fs};

use super::arguments::Common;
use super::{OptionSet, Row};
use crate::filters::FILTERS;
use crate::{Result, Script};

const PAGE: &str = "docs/filter-options.md";
const INTRODUCTION: &str = "\
<!-- Generated from src/filters by `PIXJIT_RECORD=1 cargo test --lib filters`. -->
# Filter options

Options are listed in positional order, with aliases after a slash. [Graphs](graphs.md#values) gives the syntax of
values. Planes are numbered Y, U, V, A, or G, B, R, A in RGB. For examples and the variables of formulas, see
[filters](filters.md), [scaling and colour](scaling-and-colour.md) and [filtering](filtering.md).

Every filter also has these options, by name only:
";

fn format_table(rows: &[Row]) -> String {
    let format_names = |row: &Row| format!("`{}`", row.names.replace('|', "`/`"));
    let format_line = |rows: &[Row]| {
        let names = rows.iter().map(format_names).collect::<Vec<_>>().join(", ");
        let Row { kind, default, description, .. } = rows[0];
        let default = default.filter(|text| !text.is_empty()).map(|text| format!("`{text}`"));
        let cells = [names, kind().to_string(), default.unwrap_or_default(), description.into()];
        format!("| {} |\n", cells.map(|cell| cell.replace('|', r"\|")).join(" | "))
    };
    // Consecutive rows that differ only in name share a line.
    let is_alike = |a: &Row, b: &Row| (a.description, a.default, (a.kind)()) == (b.description, b.default, (b.kind)());
    let body: String = rows.chunk_by(is_alike).map(format_line).collect();
    format!("\n| Option | Value | Default | Description |\n|---|---|---|---|\n{body}")
}

fn format_page() -> String {
    let mut filters = FILTERS.to_vec();
    filters.sort_by_key(|filter| filter.name);
    let mut page = format!("{INTRODUCTION}{}", format_table(Common::ROWS));
    for filter in filters {
        let timeline = if filter.timeline { " Supports [`enable`](graphs.md#enable)." } else { "" };
        page += &format!("\n## {}\n\n{}{timeline}\n", filter.name, filter.description);
        if !filter.options.is_empty() {
            page += &format_table(filter.options);
        }
    }
    page
}

#[test]
fn the_reference_page_is_up_to_date() {
    let expected = format_page();
    if env::var_os("PIXJIT_RECORD").is_some() {
        fs::write(PAGE, &expected).unwrap();
    }
    let is_current = fs::read_to_string(PAGE).unwrap() == expected;
    assert!(is_current, "{PAGE} is stale; run PIXJIT_RECORD=1 cargo test --lib filters");
}

#[test]
fn option_names_are_unique_within_a_filter() {
    for filter in FILTERS {
        let mut names: Vec<_> = filter.options.iter().chain(Common::ROWS).flat_map(Row::names).collect();
        names.sort_unstable();
        assert!(names.is_sorted_by(|a, b| a < b), "`{}` has duplicates in {names:?}", filter.name);
    }
}

#[test]
fn every_default_is_a_valid_value() -> Result<()> {
    for filter in FILTERS.iter().filter(|filter| !filter.extra_options) {
        let required = if matches!(filter.name, "geq" | "pixel") { "=X" } else { "" };
        let script = Script::parse(&format!("{}{required}", filter.name))?;
        for row in filter.options {
            if let Some(default) = row.default {
                script.with_option("0", row.name(), default)?;
            }
        }
    }
    Ok(())
}
