//! Time series as inline SVG. Positions are percentages, so a chart fits any width while its text keeps its size.

use std::time::{Duration, SystemTime};

use maud::{Markup, html};
use navigator_core::ports::{Overview, SeriesPoint, Timestamp};

use super::format::{clock, length};
use super::visit::Visit;

const GRID_LINES: u32 = 4;
const TIME_LABELS: usize = 6;

pub(super) struct Series {
    pub(super) name: &'static str,
    /// Its colour.
    pub(super) class: &'static str,
    pub(super) value: fn(&SeriesPoint) -> Option<f64>,
}

pub(super) struct Chart<'a> {
    pub(super) visit: &'a Visit,
    pub(super) overview: &'a Overview,
    pub(super) series: &'a [Series],
    pub(super) format: fn(f64) -> String,
}

impl Chart<'_> {
    pub(super) fn legend(&self) -> Markup {
        html! { @for series in self.series { span.key { i class=(series.class) {} (series.name) } } }
    }

    /// Stacked counts.
    pub(super) fn columns(&self) -> Markup {
        let sum = |point, series: &[Series]| series.iter().filter_map(|series| (series.value)(point)).sum::<f64>();
        let top = axis_top(self.points().map(|(_, point)| sum(point, self.series)).fold(0., f64::max), 1.);
        let marks = html! {
            @for (position, point) in self.points() {
                @for (level, series) in self.series.iter().enumerate() {
                    @if let Some(value) = (series.value)(point).filter(|value| *value > 0.) {
                        rect class=(series.class) x=(length(self.x(position, 0.16))) width=(length(self.x(0, 0.68)))
                            y=(length(1. - sum(point, &self.series[..=level]) / top)) height=(length(value / top)) {}
                    }
                }
            }
        };
        self.frame(top, marks)
    }

    /// Lines, broken where a step has no value. Grid lines are multiples of `unit`.
    pub(super) fn lines(&self, unit: f64) -> Markup {
        let values = self.series.iter().flat_map(|series| self.overview.series.iter().filter_map(series.value));
        let top = axis_top(values.fold(0., f64::max), unit);
        let spot = |series: &Series, position: usize| {
            let value = (series.value)(self.overview.series.get(position)?)?;
            Some((length(self.x(position, 0.5)), length(1. - value / top)))
        };
        let marks = html! {
            @for series in self.series {
                g class={ "line " (series.class) } {
                    @for (position, _) in self.points() {
                        @if let Some((x, y)) = spot(series, position) {
                            circle cx=(x) cy=(y) r="2" {}
                            @if let Some((x2, y2)) = spot(series, position + 1) { line x1=(x) y1=(y) x2=(x2) y2=(y2) {} }
                        }
                    }
                }
            }
        };
        self.frame(top, marks)
    }

    fn points(&self) -> impl Iterator<Item = (usize, &SeriesPoint)> {
        self.overview.series.iter().enumerate()
    }

    fn x(&self, position: usize, within: f64) -> f64 {
        (position as f64 + within) / self.overview.series.len() as f64
    }

    fn frame(&self, top: f64, marks: Markup) -> Markup {
        let step = Duration::from_secs(self.overview.step_seconds);
        let pattern = if step.as_secs() < 86_400 { "%R" } else { "%b %-d" };
        let every = self.overview.series.len().div_ceil(TIME_LABELS).max(1);
        let levels = (0..=GRID_LINES).map(|line| f64::from(line) / f64::from(GRID_LINES));
        html! {
            .chart {
                svg {
                    @for level in levels {
                        @let y = length(1. - level);
                        line.grid x2="100%" y1=(y) y2=(y) {}
                        text x="-8" y=(y) dy="4" text-anchor="end" { ((self.format)(top * level)) }
                    }
                    (marks)
                    @for (position, point) in self.points() {
                        @if position % every == every / 2 {
                            text x=(length(self.x(position, 0.5))) y="100%" dy="18" text-anchor="middle" { (clock(point.start, pattern)) }
                        }
                        (self.step_link(position, point, step))
                    }
                }
            }
        }
    }

    /// Shows a step's figures on hover, and leads to its sessions.
    fn step_link(&self, position: usize, point: &SeriesPoint, step: Duration) -> Markup {
        let (from, to) = (point.start.to_string(), Timestamp::from(SystemTime::from(point.start) + step).to_string());
        html! {
            a href=(self.visit.filtered("sessions", &[("from", &from), ("to", &to)])) tabindex="-1" {
                title {
                    (clock(point.start, "%b %-d, %R UTC"))
                    @for series in self.series {
                        @if let Some(value) = (series.value)(point) { "\n" (series.name) ": " ((self.format)(value)) }
                    }
                }
                rect.step x=(length(self.x(position, 0.))) width=(length(self.x(0, 1.))) height="100%" {}
            }
        }
    }
}

/// The top of an axis that holds `most`, such that each grid line is a round multiple of `unit`.
pub(super) fn axis_top(most: f64, unit: f64) -> f64 {
    let least = (most / f64::from(GRID_LINES) / unit).max(1.);
    let magnitude = 10f64.powf(least.log10().floor());
    let mut steps = [1., 1.5, 2., 2.5, 3., 4., 5., 6., 8., 10.].into_iter().map(|factor| factor * magnitude);
    steps.find(|step| *step >= least && step.fract() == 0.).unwrap_or(least) * unit * f64::from(GRID_LINES)
}

#[cfg(test)]
mod tests {
    use super::axis_top;

    #[test]
    fn an_axis_of_counts_holds_its_values_on_whole_grid_lines() {
        for most in (0..3000).map(f64::from) {
            let top = axis_top(most, 1.);
            assert!(top >= most && top % 4. == 0. && top <= (most * 2.).max(4.), "{top} for {most}");
        }
    }
}
