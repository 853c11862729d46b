//! The product of bytes on x86 without VNNI.
//!
//! There, one instruction adds pairs of products in 16 bits, and a second widens them to 32. Both need the multiplier, so a
//! general kernel is no faster than floats. These weights are scaled so that sixteen products always fit in 16 bits, and
//! only their sum is widened.

use std::arch::x86_64::{
    __m256i, _mm256_add_epi16, _mm256_add_epi32, _mm256_madd_epi16, _mm256_maddubs_epi16, _mm256_set1_epi16,
    _mm256_set1_epi32, _mm256_setzero_si256,
};
use std::array::from_fn;

use bytemuck::cast;
use fearless_simd::{Avx2, Level};
use rayon::prelude::*;

use super::priority::give_way;

/// Inputs that are summed before widening. Each column has two sums, which take pairs of inputs in turns.
const GROUP: usize = 32;
/// Inputs that one instruction takes for each column.
const STEP: usize = 4;
/// Columns in one register, and in the two that are worked on together.
const LANES: usize = 8;
const PANEL: usize = 2 * LANES;
/// The most that the sizes of a pair's weights add up to: 32,767 over the largest unsigned input, 255, less their rounding.
const MAX_PAIR: f32 = 127.0;
/// The same for a whole sum, where an input counts without its offset and so is 127 at most.
const MAX_TOTAL: f32 = 250.0;

/// A matrix whose inputs are a multiple of [`GROUP`], and whose columns are a multiple of [`PANEL`].
pub(super) struct Pairs {
    avx2: Avx2,
    inputs: usize,
    /// Panel after panel.
    groups: Vec<Group>,
}

struct Group {
    /// Takes out what the inputs' offset adds. A sum may wrap on its way, but ends in range.
    start: [__m256i; 2],
    steps: [[__m256i; 2]; GROUP / STEP],
}

/// Which of a column's two sums an input belongs to.
fn half(input: usize) -> usize {
    input % STEP / 2
}

impl Pairs {
    pub(super) fn processor() -> Option<Avx2> {
        Level::new().as_avx2()
    }

    /// For each column, the weight of one integer step.
    pub(super) fn scales(weights: &[f32], width: usize) -> Vec<f32> {
        let mut scales = vec![0f32; width];
        for group in weights.chunks(GROUP * width) {
            let mut totals = [vec![0f32; width], vec![0f32; width]];
            for (number, pair) in group.chunks(2 * width).enumerate() {
                let sizes = pair.iter().zip(&pair[width..]).map(|(one, other)| one.abs() + other.abs());
                for ((scale, total), size) in scales.iter_mut().zip(&mut totals[half(2 * number)]).zip(sizes) {
                    *total += size;
                    *scale = scale.max(size / MAX_PAIR).max(*total / MAX_TOTAL);
                }
            }
        }
        scales
    }

    /// `weights` are in the steps of [`scales`](Self::scales), and `offset` is the input that stands for zero.
    pub(super) fn new(avx2: Avx2, weights: &[i8], width: usize, offset: u8) -> Self {
        let group = |rows: &[i8], first: usize| {
            let weight =
                |input: usize, register: usize, lane: usize| rows[input * width + first + register * LANES + lane];
            let start = |register, sum: usize| {
                let own = (0..GROUP).filter(|&input| half(input) == sum % 2);
                own.map(|input| i16::from(weight(input, register, sum / 2)))
                    .sum::<i16>()
                    .wrapping_mul(-i16::from(offset))
            };
            let step = |step: usize, register| from_fn(|byte| weight(step * STEP + byte % STEP, register, byte / STEP));
            Group {
                start: from_fn(|register| cast::<[i16; 2 * LANES], _>(from_fn(|sum| start(register, sum)))),
                steps: from_fn(|number| from_fn(|register| cast::<[i8; STEP * LANES], _>(step(number, register)))),
            }
        };
        let mut groups = Vec::with_capacity(weights.len() / (GROUP * PANEL));
        for first in (0..width).step_by(PANEL) {
            groups.extend(weights.chunks(GROUP * width).map(|rows| group(rows, first)));
        }
        Self { avx2, inputs: weights.len() / width, groups }
    }

    /// Fills `sums` with the product of each row, on the threads of the current pool.
    pub(super) fn multiply(&self, rows: &[u8], sums: &mut [i32]) {
        let (count, width) = (rows.len() / self.inputs, self.groups.len() * GROUP * PANEL / self.inputs);
        let each = count.div_ceil(rayon::current_num_threads()).max(1).next_multiple_of(2);
        rows.par_chunks(each * self.inputs).zip(sums.par_chunks_mut(each * width)).for_each(|(rows, sums)| {
            for (number, panel) in self.groups.chunks(self.inputs / GROUP).enumerate() {
                multiply_panel(self.avx2, rows, panel, &mut sums[number * PANEL..], width);
                give_way();
            }
        });
    }
}

fearless_simd::kernel!(
    /// Fills the start of each row of `sums`, which are `width` apart. It takes two rows at a time, since the sums of more
    /// would not stay in registers.
    fn multiply_panel(avx2: Avx2, rows: &[u8], panel: &[Group], sums: &mut [i32], width: usize) {
        let (rows, groups) = (rows.as_chunks::<GROUP>().0, panel.len());
        for (rows, sums) in rows.chunks(2 * groups).zip(sums.chunks_mut(2 * width)) {
            let mut wide = [[_mm256_setzero_si256(); 2]; 2];
            // A row without a partner is taken twice.
            for ((group, one), other) in panel.iter().zip(rows).zip(&rows[rows.len() - groups..]) {
                let mut narrow = [group.start; 2];
                for (step, weights) in group.steps.iter().enumerate() {
                    for (sums, row) in narrow.iter_mut().zip([one, other]) {
                        let inputs = _mm256_set1_epi32(i32::from_le_bytes(row.as_chunks().0[step]));
                        for (sum, &weights) in sums.iter_mut().zip(weights) {
                            *sum = _mm256_add_epi16(*sum, _mm256_maddubs_epi16(inputs, weights));
                        }
                    }
                }
                for (wide, &narrow) in wide.as_flattened_mut().iter_mut().zip(narrow.as_flattened()) {
                    *wide = _mm256_add_epi32(*wide, _mm256_madd_epi16(narrow, _mm256_set1_epi16(1)));
                }
            }
            for (sums, wide) in sums.chunks_mut(width).zip(wide) {
                sums[..PANEL].copy_from_slice(&cast::<_, [i32; PANEL]>(wide));
            }
        }
    }
);

#[cfg(test)]
mod tests {
    use rand::rngs::StdRng;
    use rand::{RngExt, SeedableRng};

    use super::*;

    #[test]
    fn the_product_is_exact_also_where_every_input_is_at_its_limit() {
        let Some(avx2) = Pairs::processor() else { return };
        let (inputs, width, mut random) = (3 * GROUP, 2 * PANEL, StdRng::seed_from_u64(1));
        // Columns of one size and sign reach the limit on a sum, and those with an outlier the limit on a pair.
        let mut weight = |at: usize| match at % 4 {
            0 => 1.0,
            1 => -1.0,
            2 if at / width < 2 => 100.0,
            _ => random.random_range(-1.0..1.0),
        };
        let weights: Vec<f32> = (0..inputs * width).map(&mut weight).collect();
        let scales = Pairs::scales(&weights, width);
        let weights: Vec<_> =
            weights.iter().zip(scales.iter().cycle()).map(|(it, scale)| (it / scale).round() as i8).collect();
        let pairs = Pairs::new(avx2, &weights, width, 128);
        for count in 0..=11 {
            let mut input = |at: usize| [255, 1, random.random_range(1..=255)][(at / inputs).min(2)];
            let rows: Vec<u8> = (0..count * inputs).map(&mut input).collect();
            let product = |at: usize| {
                let (row, column) =
                    (&rows[at / width * inputs..][..inputs], weights[at % width..].iter().step_by(width));
                row.iter().zip(column).map(|(&input, &weight)| (i32::from(input) - 128) * i32::from(weight)).sum()
            };
            let mut sums = vec![0; count * width];
            pairs.multiply(&rows, &mut sums);
            assert_eq!(sums, (0..count * width).map(product).collect::<Vec<i32>>(), "{count} rows");
        }
    }
}
