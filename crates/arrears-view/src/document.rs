//! A result that is written once and shown in a terminal or on a page.

use std::ops::Range;

use maud::{Markup, Render, html};

use crate::chart::{Chart, HeatMap};
use crate::terminal;

/// One piece of a section. Callers pass users' text through `words::printable` first; a page escapes it itself.
pub enum Block {
    /// A sentence that the reader must not miss.
    Lead(String),
    /// A paragraph.
    Text(String),
    /// Paragraphs in a list.
    List(Vec<String>),
    /// A table, and which of its columns hold figures.
    Table(Vec<String>, Vec<Vec<String>>, Range<usize>),
    /// A label, and code to paste.
    Code(String, String),
    /// Left out of a terminal.
    Chart(Chart),
    /// Left out of a terminal.
    HeatMap(HeatMap),
}

impl Block {
    /// A table whose columns hold figures from `first_figure` on.
    pub fn table(header: &[impl ToString], rows: impl IntoIterator<Item = Vec<String>>, first_figure: usize) -> Self {
        let figures = first_figure..header.len();
        Self::Table(header.iter().map(ToString::to_string).collect(), rows.into_iter().collect(), figures)
    }

    fn text(&self) -> String {
        match self {
            Self::Lead(text) | Self::Text(text) => terminal::paragraph("", text),
            Self::List(items) => items.iter().map(|item| terminal::paragraph("- ", item)).collect(),
            Self::Table(header, rows, figures) => {
                let header: Vec<_> = header.iter().map(String::as_str).collect();
                terminal::table(&header, rows.iter().cloned(), figures.clone())
            }
            Self::Code(label, code) => format!("{label}:\n{}\n", textwrap::indent(code, "  ")),
            Self::Chart(_) | Self::HeatMap(_) => String::new(),
        }
    }
}

impl Render for Block {
    fn render(&self) -> Markup {
        html! {
            @match self {
                Self::Lead(text) => p.lead { (text) },
                Self::Text(text) => p { (text) },
                Self::List(items) => ul { @for item in items { li { (item) } } },
                Self::Table(header, rows, figures) => div.scrolls { table {
                    thead { tr { @for (column, name) in header.iter().enumerate() {
                        th.figure[figures.contains(&column)] { (name) }
                    } } }
                    tbody { @for row in rows { tr { @for (column, cell) in row.iter().enumerate() {
                        td.figure[figures.contains(&column)] { (cell) }
                    } } } }
                } },
                Self::Code(label, code) => { p.label { (label) } pre { (code) } },
                Self::Chart(chart) => (chart),
                Self::HeatMap(map) => (map),
            }
        }
    }
}

/// Sections in order. One without blocks is left out.
#[derive(Default)]
pub struct Document(Vec<(String, Vec<Block>)>);

impl Document {
    /// Adds a section. The heading may be empty.
    pub fn section(&mut self, heading: impl Into<String>, blocks: impl IntoIterator<Item = Block>) {
        let blocks: Vec<_> = blocks.into_iter().collect();
        if !blocks.is_empty() {
            self.0.push((heading.into(), blocks));
        }
    }

    /// Passes every sentence through `reword`. Tables, charts and code stay as they are.
    pub fn reword(&mut self, reword: impl Fn(&str) -> String) {
        for block in self.0.iter_mut().flat_map(|(_, blocks)| blocks) {
            match block {
                Block::Lead(text) | Block::Text(text) => *text = reword(text),
                Block::List(items) => items.iter_mut().for_each(|item| *item = reword(item)),
                _ => {}
            }
        }
    }

    /// For a terminal.
    pub fn text(&self) -> String {
        let section = |(heading, blocks): &(String, Vec<Block>)| {
            let body: String = blocks.iter().map(Block::text).collect();
            (!body.is_empty()).then(|| if heading.is_empty() { body } else { format!("{heading}\n{body}") })
        };
        self.0.iter().filter_map(section).collect::<Vec<_>>().join("\n")
    }
}

impl Render for Document {
    fn render(&self) -> Markup {
        html! {
            @for (heading, blocks) in &self.0 {
                section {
                    @if !heading.is_empty() { h2 { (heading) } }
                    @for block in blocks { (block) }
                }
            }
        }
    }
}
