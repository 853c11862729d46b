//! Statistics, Markdown tables, and the judgement of each ratio.

use std::time::Duration;

/// The value that this share of the values do not exceed.
pub(crate) fn quantile(values: impl IntoIterator<Item = f64>, share: f64) -> f64 {
    let mut values: Vec<_> = values.into_iter().collect();
    values.sort_by(f64::total_cmp);
    values.get(((values.len() as f64 * share).ceil() as usize).saturating_sub(1)).copied().unwrap_or(f64::NAN)
}

/// A quantile in milliseconds.
pub(crate) fn millis(times: &[Duration], share: f64) -> f64 {
    quantile(times.iter().map(|time| time.as_secs_f64() * 1e3), share)
}

/// Three significant digits, or the whole number.
pub(crate) fn figure(value: f64) -> String {
    format!("{value:.*}", (2.0 - value.abs().log10().floor()).clamp(0.0, 4.0) as usize)
}

pub(crate) fn heading(title: &str, columns: &[&str]) {
    println!("\n## {title}\n\n| {} |\n|{}", columns.join(" | "), "---|".repeat(columns.len()));
}

pub(crate) fn line(label: &str, values: &[f64]) {
    let cells: Vec<_> =
        values.iter().map(|&value| if value.is_nan() { String::new() } else { figure(value) }).collect();
    println!("| {label} | {} |", cells.join(" | "));
}

/// What a figure must reach, and what it aims for.
#[derive(Clone, Copy)]
pub(crate) enum Goal {
    AtMost(f64, f64),
    AtLeast(f64, f64),
}

#[derive(Default)]
pub(crate) struct Verdicts(Vec<(String, f64, Goal)>);

impl Verdicts {
    pub(crate) fn add(&mut self, measure: impl Into<String>, value: f64, goal: Goal) {
        self.0.push((measure.into(), value, goal));
    }

    /// Says whether every figure reached what it must.
    pub(crate) fn print(&self) -> bool {
        heading("Verdicts", &["Measure", "Result", "Must reach", "Aim", "Verdict"]);
        let mut passed = true;
        for (measure, value, goal) in &self.0 {
            let (sign, must, aim, reached) = match *goal {
                Goal::AtMost(must, aim) => ('≤', must, aim, [must, aim].map(|bound| *value <= bound)),
                Goal::AtLeast(must, aim) => ('≥', must, aim, [must, aim].map(|bound| *value >= bound)),
            };
            let verdict = match reached {
                [false, _] => "MISSED",
                [true, false] => "reached",
                [true, true] => "aim reached",
            };
            println!("| {measure} | {} | {sign} {must} | {aim} | {verdict} |", figure(*value));
            passed &= reached[0];
        }
        passed
    }
}
