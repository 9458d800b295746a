//! Tables and paragraphs for a terminal. Callers pass users' text through `words::printable` first.

use std::sync::OnceLock;

use comfy_table::{Cell, CellAlignment, ColumnConstraint, ContentArrangement, Row, Table, Width, presets};

const PARAGRAPH_WIDTH: u16 = 100;
/// A cell that is narrower than this cannot be read.
const NARROWEST_WRAP: u16 = 14;

static COLUMNS: OnceLock<u16> = OnceLock::new();

/// Fits all later text to a terminal this wide. Without it no table wraps, so that a row is one line in a pipe.
pub fn fit_to(columns: u16) {
    COLUMNS.get_or_init(|| columns);
}

/// A borderless table that ends in a newline. Columns listed in `figures` are aligned right.
pub fn table(header: &[&str], rows: impl IntoIterator<Item = Vec<String>>, figures: std::ops::Range<usize>) -> String {
    let mut table = Table::new();
    table.load_style(presets::NOTHING).set_header(header).add_rows(rows);
    let widths = table.column_max_content_widths();
    for (index, column) in table.column_iter_mut().enumerate() {
        column.set_padding((0, 2)).set_constraint(match widths[index] {
            ..=NARROWEST_WRAP => ColumnConstraint::ContentWidth,
            _ => ColumnConstraint::LowerBoundary(Width::Fixed(NARROWEST_WRAP + 2)),
        });
        if figures.contains(&index) {
            column.set_cell_alignment(CellAlignment::Right);
        }
    }
    if let Some(&columns) = COLUMNS.get() {
        // The last column's padding is trimmed.
        let room = columns.saturating_add(2);
        if widths.iter().map(|&width| usize::from(width.min(NARROWEST_WRAP)) + 2).sum::<usize>() > room.into() {
            return table.row_iter().map(|row| labelled(header, row)).collect();
        }
        table.set_width(room).set_content_arrangement(ContentArrangement::Dynamic);
    }
    table.trim_fmt() + "\n"
}

/// A row whose table is too wide, with each cell after its column's name.
fn labelled(header: &[&str], row: &Row) -> String {
    let cells = header.iter().zip(row.cell_iter().map(Cell::content)).filter(|(_, cell)| !cell.is_empty());
    // Spaces that do not break keep a figure with its name and its unit.
    let entry = |(name, cell): (&&str, String)| match format!("{} {cell}; ", name.to_lowercase()) {
        _ if name.is_empty() => cell + " ",
        short if short.len() <= 2 * usize::from(NARROWEST_WRAP) => short.trim().replace(' ', "\u{a0}") + " ",
        long => long,
    };
    paragraph("- ", cells.map(entry).collect::<String>().trim_end_matches([';', ' '])).replace('\u{a0}', " ")
}

/// A wrapped paragraph that ends in a newline, with `lead` before its first line and the rest hanging under it.
pub fn paragraph(lead: &str, text: &str) -> String {
    let hang = " ".repeat(lead.chars().count());
    let options =
        textwrap::Options::new(COLUMNS.get().map_or(PARAGRAPH_WIDTH, |&columns| columns.min(PARAGRAPH_WIDTH)).into())
            .initial_indent(lead)
            .subsequent_indent(&hang)
            .break_words(false)
            .word_separator(textwrap::WordSeparator::AsciiSpace)
            .word_splitter(textwrap::WordSplitter::NoHyphenation);
    textwrap::fill(text, options) + "\n"
}
