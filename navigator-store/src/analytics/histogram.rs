//! Latency histograms that can be added and subtracted.

use navigator_core::ports::Percentiles;
use serde::{Deserialize, Serialize};

/// Each doubling of the time is cut into 2^4 bins, so a bin's middle is within 3.2% of anything in it.
const PRECISION: u32 = 4;

/// Counts by bin, in the order of the bins and without the empty ones. The bins are part of the stored format.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Histogram(Vec<(u16, i64)>);

fn bin(micros: i64) -> u16 {
    let shift = micros.max(1).ilog2().saturating_sub(PRECISION);
    (i64::from(shift << PRECISION) + (micros >> shift)) as u16
}

fn middle_ms(bin: u16) -> f64 {
    let shift = (bin >> PRECISION).saturating_sub(1);
    let width = f64::from(shift).exp2();
    let lowest = f64::from(bin - (shift << PRECISION)) * width;
    (lowest + (width / 2.0).floor()) / 1000.0
}

impl Histogram {
    pub(crate) fn add(&mut self, micros: i64, count: i64) {
        self.add_to_bin(bin(micros), count);
    }

    pub(crate) fn merge(&mut self, other: &Self) {
        for &(bin, count) in &other.0 {
            self.add_to_bin(bin, count);
        }
    }

    fn add_to_bin(&mut self, bin: u16, count: i64) {
        match self.0.binary_search_by_key(&bin, |&(bin, _)| bin) {
            Ok(found) if self.0[found].1 == -count => drop(self.0.remove(found)),
            Ok(found) => self.0[found].1 += count,
            Err(place) => self.0.insert(place, (bin, count)),
        }
    }

    /// Percentiles by nearest rank, unless nothing was counted.
    pub(crate) fn percentiles(&self) -> Option<Percentiles> {
        let total: i64 = self.0.iter().map(|(_, count)| count).sum();
        let at = |percent: i64| {
            let mut seen = 0;
            self.0.iter().find_map(|&(bin, count)| {
                seen += count;
                (seen * 100 >= total * percent).then(|| middle_ms(bin))
            })
        };
        let mut percentiles = Percentiles::default();
        (percentiles.p50_ms, percentiles.p95_ms, percentiles.p99_ms) = (at(50)?, at(95)?, at(99)?);
        Some(percentiles)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_bins_middle_is_close_to_every_time_in_it() {
        let times = (0..5000).chain((1..58).flat_map(|power| [(1 << power) - 1, 1 << power, 3 << power >> 1]));
        for micros in times {
            let error = (middle_ms(bin(micros)) * 1000.0 - micros as f64).abs();
            assert!(error <= micros as f64 * 0.032, "{micros} is off by {error}");
        }
    }
}
