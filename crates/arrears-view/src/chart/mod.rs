//! Charts as inline SVG. Names from the data go in the legend, which is HTML, and never reach the drawing library.

mod axis;
mod heat_map;

use axis::Axis;
pub use axis::Scale;
pub use heat_map::{HeatCell, HeatMap};
use maud::{Markup, PreEscaped, Render, html};
use plotters::prelude::*;

/// Twice the size that it is shown at, since the library rounds every point to a whole unit.
const SIZE: (u32, u32) = (1980, 680);
/// Okabe and Ito's, which stay apart for colour-blind readers.
const COLOURS: [RGBColor; 7] = [
    RGBColor(0, 114, 178),
    RGBColor(213, 94, 0),
    RGBColor(0, 158, 115),
    RGBColor(204, 121, 167),
    RGBColor(230, 159, 0),
    RGBColor(86, 180, 233),
    RGBColor(60, 60, 60),
];

/// A line chart.
pub struct Chart {
    /// What it shows.
    pub title: String,
    /// The scale and name of the horizontal axis.
    pub x: (Scale, &'static str),
    /// The same for the vertical one.
    pub y: (Scale, &'static str),
    /// Each line's name and points. Colours repeat after [`Chart::MAX_LINES`].
    pub lines: Vec<(String, Vec<(f64, f64)>)>,
}

impl Chart {
    /// How many lines can be told apart.
    pub const MAX_LINES: usize = COLOURS.len();

    fn draw(&self, svg: &mut String) -> Result<(), Box<dyn std::error::Error>> {
        let points = || self.lines.iter().flat_map(|(_, points)| points);
        let x = Axis::covering(self.x.0, points().map(|point| point.0));
        let y = Axis::covering(self.y.0, points().map(|point| point.1));
        let area = SVGBackend::with_string(svg, SIZE).into_drawing_area();
        let mut layout = ChartBuilder::on(&area);
        layout.margin(20).margin_right(90).x_label_area_size(90).y_label_area_size(170);
        let mut chart = layout.build_cartesian_2d(x, y)?;
        let ink = RGBColor(86, 98, 112);
        chart
            .configure_mesh()
            .bold_line_style(RGBColor(229, 233, 238).stroke_width(2))
            .axis_style(ink)
            .label_style(("sans-serif", 30, &ink))
            .x_desc(self.x.1)
            .y_desc(self.y.1)
            .draw()?;
        // The first line is the one that matters most, so it goes on top.
        for (index, (_, points)) in self.lines.iter().enumerate().rev() {
            let style = colour(index).filled().stroke_width(4);
            let dot = if points.len() <= 12 { 6 } else { 0 };
            chart.draw_series(LineSeries::new(points.iter().copied(), style).point_size(dot))?;
        }
        Ok(area.present()?)
    }
}

fn colour(line: usize) -> RGBColor {
    COLOURS[line % COLOURS.len()]
}

fn css(RGBColor(red, green, blue): RGBColor) -> String {
    format!("#{red:02x}{green:02x}{blue:02x}")
}

impl Render for Chart {
    fn render(&self) -> Markup {
        let mut svg = String::new();
        self.draw(&mut svg).expect("drawing into a string cannot fail");
        html! {
            figure {
                figcaption { (self.title) }
                div.legend { @for (line, (name, _)) in self.lines.iter().enumerate() {
                    span { i style={ "background:" (css(colour(line))) } {} (name) }
                } }
                div role="img" aria-label=(self.title) { (PreEscaped(svg)) }
            }
        }
    }
}

/// A number of nines as a percentage: 3 is `99.9%`.
pub fn nines(count: u32) -> String {
    match count {
        0 => "0%".to_owned(),
        1 => "90%".to_owned(),
        2 => "99%".to_owned(),
        _ => format!("99.{}%", "9".repeat(count as usize - 2)),
    }
}
