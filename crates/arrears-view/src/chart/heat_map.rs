//! A grid of figures, shaded by size. It is a table, so each figure can be read and copied.

use maud::{Markup, Render, html};
use plotters::style::RGBColor;

use super::css;

/// A heat map.
pub struct HeatMap {
    /// What it shows.
    pub title: String,
    /// The columns' names.
    pub columns: Vec<String>,
    /// Each row's name and cells. `None` has no data.
    pub rows: Vec<(String, Vec<Option<HeatCell>>)>,
}

/// One figure of a heat map.
pub struct HeatCell {
    /// From zero, the palest, to one.
    pub heat: f64,
    /// The figure.
    pub text: String,
    /// More, on hover.
    pub detail: String,
}

fn style(heat: f64) -> String {
    let mix = |pale: f64, dark: f64| (pale + (dark - pale) * heat.clamp(0.0, 1.0)) as u8;
    let ink = if heat > 0.6 { "#fff" } else { "inherit" };
    format!("background:{};color:{ink}", css(RGBColor(mix(226.0, 8.0), mix(238.0, 69.0), mix(247.0, 132.0))))
}

impl Render for HeatMap {
    fn render(&self) -> Markup {
        html! {
            figure {
                figcaption { (self.title) }
                div.scrolls { table.heat {
                    tr { th {} @for column in &self.columns { th { (column) } } }
                    @for (name, cells) in &self.rows { tr {
                        th { (name) }
                        @for cell in cells {
                            @if let Some(cell) = cell {
                                td style=(style(cell.heat)) title=(cell.detail) { (cell.text) }
                            } @else { td {} }
                        }
                    } }
                } }
            }
        }
    }
}
