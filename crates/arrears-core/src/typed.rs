//! Values as users type them, in flags, config files and Python.

use crate::time::{Micros, duration};

/// Reads a duration that is above zero.
pub fn interval(typed: &str) -> Result<Micros, String> {
    Some(duration(typed)?).filter(|&length| length > 0).ok_or_else(|| "give a duration above zero".to_owned())
}

/// Reads a percentage as a fraction. The sign is required, since 0.1 could mean either 0.1% or 10%.
pub fn percentage(typed: &str) -> Result<f64, String> {
    let typed = typed.trim();
    let number = typed.strip_suffix('%').or((typed == "0").then_some(typed));
    let number = number.and_then(|number| number.trim().parse::<f64>().ok());
    let number = number.filter(|number| number.is_finite() && number.is_sign_positive());
    number.map(|number| number / 100.0).ok_or_else(|| "give a percentage with its sign, such as 0.1% or 20%".to_owned())
}

/// Reads a percentage of some records.
pub fn share(typed: &str) -> Result<f64, String> {
    Some(percentage(typed)?).filter(|&share| share <= 1.0).ok_or_else(|| "give at most 100%".to_owned())
}
