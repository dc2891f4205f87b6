//! What trials measure, and the statistics over their runs.

use std::fmt::Write;

/// The results of one run of one trial. A name ends in its unit, if it has one.
#[derive(Default)]
pub struct Figures(Vec<(String, f64)>);

impl Figures {
    pub fn note(&mut self, name: impl Into<String>, value: f64) {
        self.0.push((name.into(), value));
    }

    pub fn count(&mut self, name: impl Into<String>, count: usize) {
        self.note(name, count as f64);
    }

    pub fn to_json(&self) -> String {
        serde_json::json!(self.0).to_string()
    }

    pub fn from_json(text: &[u8]) -> Option<Self> {
        serde_json::from_slice(text).ok().map(Self)
    }
}

/// Every run's value of every figure, in the order in which the figures first came.
#[derive(Default)]
pub struct Samples(Vec<Series>);

struct Series {
    trial: &'static str,
    figure: String,
    values: Vec<f64>,
}

impl Samples {
    pub fn add(&mut self, trial: &'static str, figures: Figures) {
        for (figure, value) in figures.0 {
            match self.0.iter_mut().find(|each| each.trial == trial && each.figure == figure) {
                Some(series) => series.values.push(value),
                None => self.0.push(Series { trial, figure, values: vec![value] }),
            }
        }
    }

    /// `None` if the trial was not run.
    ///
    /// # Panics
    /// If the trial was run and has no such figure.
    pub fn values(&self, trial: &str, figure: &str) -> Option<&[f64]> {
        let mut of_trial = self.0.iter().filter(|each| each.trial == trial).peekable();
        of_trial.peek()?;
        let series = of_trial.find(|each| each.figure == figure);
        Some(&series.unwrap_or_else(|| panic!("{trial} has no figure {figure}")).values)
    }

    pub fn table(&self) -> String {
        let mut table = "| Trial | Figure | Median | Range |\n|---|---|---|---|\n".to_owned();
        for Series { trial, figure, values } in &self.0 {
            let [least, median, most] = [0.0, 0.5, 1.0].map(|at| show(quantile(values, at)));
            writeln!(table, "| {trial} | {figure} | {median} | {least} to {most} |").ok();
        }
        table
    }
}

/// The smallest of the values that at least the share `at` of them do not exceed.
pub fn quantile(values: &[f64], at: f64) -> f64 {
    let mut sorted = values.to_vec();
    sorted.sort_by(f64::total_cmp);
    sorted[((at * sorted.len() as f64).ceil() as usize).saturating_sub(1)]
}

/// Formats `value` with about three significant digits.
pub fn show(value: f64) -> String {
    let decimals = match value.abs() {
        _ if value.fract() == 0.0 => 0,
        100.0.. => 0,
        10.0.. => 1,
        _ => 2,
    };
    format!("{value:.decimals$}")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_quantile_is_one_of_the_values() {
        assert_eq!(quantile(&[9.0, 1.0, 2.0], 0.5), 2.0);
        let hundred: Vec<f64> = (1..=100).rev().map(f64::from).collect();
        assert_eq!([0.0, 0.99, 1.0].map(|at| quantile(&hundred, at)), [1.0, 99.0, 100.0]);
    }
}
