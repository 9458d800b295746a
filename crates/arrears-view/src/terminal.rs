//! Tables and paragraphs for a terminal. Callers pass users' text through `words::printable` first.

use comfy_table::{CellAlignment, Table, presets};

const PARAGRAPH_WIDTH: usize = 100;

/// A borderless table that ends in a newline. Columns listed in `figures` are aligned right.
pub fn table(header: &[&str], rows: impl IntoIterator<Item = Vec<String>>, figures: std::ops::Range<usize>) -> String {
    let mut table = Table::new();
    table.load_style(presets::NOTHING).set_header(header).add_rows(rows);
    for (index, column) in table.column_iter_mut().enumerate() {
        column.set_padding((0, 2));
        if figures.contains(&index) {
            column.set_cell_alignment(CellAlignment::Right);
        }
    }
    table.trim_fmt() + "\n"
}

/// A wrapped paragraph that ends in a newline, with `lead` before its first line and the rest hanging under it.
pub fn paragraph(lead: &str, text: &str) -> String {
    let hang = " ".repeat(lead.chars().count());
    let options = textwrap::Options::new(PARAGRAPH_WIDTH)
        .initial_indent(lead)
        .subsequent_indent(&hang)
        .break_words(false)
        .word_splitter(textwrap::WordSplitter::NoHyphenation);
    textwrap::fill(text, options) + "\n"
}
