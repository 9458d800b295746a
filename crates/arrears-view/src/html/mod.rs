//! The page around a result. It has no script and fetches nothing, so it opens offline, prints, and survives mail.

use maud::{DOCTYPE, PreEscaped, Render, html};

/// The style of everything in [`document`](crate::document) and [`chart`](crate::chart). It applies only inside an
/// element of class `arrears`, so it can stand in someone else's page.
pub const STYLE: &str = include_str!("style.css");

/// A whole page. Text that is given here, or to `maud::html!`, is escaped.
pub fn page(title: &str, subject: &str, body: &impl Render) -> String {
    let markup = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'";
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { (title) ": " (subject) }
                style { (PreEscaped(STYLE)) }
            }
            body.arrears {
                header { h1 { (title) } p.label { (subject) } }
                main { (body) }
                footer.label { "Made by arrears " (env!("CARGO_PKG_VERSION")) }
            }
        }
    };
    markup.into_string()
}

/// A result for a notebook's cell, with its own style. The two further classes keep MathJax 2 and 3 from reading users'
/// text as formulas.
pub fn fragment(body: &impl Render) -> String {
    // Repeating the class outweighs the notebook's own rules for tables, which are dark in a dark theme.
    let style = STYLE.replace(".arrears", ".arrears.arrears.arrears");
    html! { style { (PreEscaped(style)) } div.arrears.tex2jax_ignore.mathjax_ignore { (body) } }.into_string()
}
