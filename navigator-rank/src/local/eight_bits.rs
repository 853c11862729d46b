//! Matrices in 8 bits, and their product in integers.
//!
//! Each column of a weight matrix has a scale of its own, and so has each token that is multiplied with it. Published
//! 8-bit files have one scale for a whole batch, which is less exact and makes a vector depend on its neighbours.

use rten_gemm::{GemmError, GemmExecutor, GemmInputA, GemmInputB, GemmOptions, PackedBMatrix, QuantParams};
use rten_simd::SimdOp;
use rten_tensor::NdTensorView;
use rten_vecmath::{ExtendInit, MinMax, Quantize};

#[cfg(target_arch = "x86_64")]
use super::pairs::Pairs;
use super::priority::give_way;

/// The largest integer that a value becomes.
const FULL_RANGE: f32 = 127.0;
/// Without VNNI, x86 adds pairs of products in 16 bits, and these would overflow with larger weights.
const HALF_RANGE: f32 = 63.0;
/// What zero becomes.
const MIDDLE: u8 = 128;

thread_local! {
    /// The processor's fastest way to multiply bytes. Finding it is slow in a virtual machine, so it is kept.
    static KERNEL: GemmExecutor<u8, i8, i32> = GemmExecutor::new();
}

/// Whether this is x86 without VNNI.
pub(super) fn lacks_dot_product() -> bool {
    KERNEL.with(GemmExecutor::may_saturate)
}

/// Rows of one width, each with its scale.
pub(super) struct Rows {
    width: usize,
    integers: Vec<u8>,
    scales: Vec<f32>,
}

impl Rows {
    pub(super) fn with_room(count: usize, width: usize) -> Self {
        Self { width, integers: Vec::with_capacity(count * width), scales: Vec::with_capacity(count) }
    }

    pub(super) fn of(values: &[f32], width: usize) -> Self {
        let mut rows = Self::with_room(values.len() / width, width);
        values.chunks(width).for_each(|row| rows.push(row));
        rows
    }

    pub(super) fn push(&mut self, row: &[f32]) {
        let (least, most) = MinMax::new(row).dispatch();
        let largest = most.max(-least);
        append_rounded(&mut self.integers, row, FULL_RANGE / largest);
        self.scales.push(largest / FULL_RANGE);
        give_way();
    }

    /// A row in floats again.
    pub(super) fn get(&self, row: usize) -> Option<impl Iterator<Item = f32>> {
        let scale = *self.scales.get(row)?;
        let integers = &self.integers[row * self.width..][..self.width];
        Some(integers.iter().map(move |&integer| (f32::from(integer) - f32::from(MIDDLE)) * scale))
    }
}

fn append_rounded(integers: &mut Vec<u8>, values: &[f32], factor: f32) {
    integers.reserve(values.len());
    integers.extend_init(|room| Quantize::new(values, &mut room[..values.len()], factor, MIDDLE).dispatch());
}

/// A weight matrix and a bias.
pub(super) struct Linear {
    weights: Matrix,
    scales: Vec<f32>,
    bias: Vec<f32>,
}

enum Matrix {
    Packed(PackedBMatrix<i8>),
    #[cfg(target_arch = "x86_64")]
    Pairs(Pairs),
}

impl Linear {
    /// `weights` has a row for each input, as wide as `bias`.
    pub(super) fn new(weights: Vec<f32>, bias: Vec<f32>) -> Self {
        let width = bias.len();
        #[cfg(target_arch = "x86_64")]
        if let Some(avx2) = Pairs::processor().filter(|_| lacks_dot_product()) {
            let scales = Pairs::scales(&weights, width);
            let pairs = Pairs::new(avx2, &in_steps(weights, &scales), width, MIDDLE);
            return Self { weights: Matrix::Pairs(pairs), scales, bias };
        }
        let (range, mut scales) = (if lacks_dot_product() { HALF_RANGE } else { FULL_RANGE }, vec![0f32; width]);
        for row in weights.chunks(width) {
            scales.iter_mut().zip(row).for_each(|(scale, weight)| *scale = scale.max(weight.abs() / range));
        }
        let integers = in_steps(weights, &scales);
        let integers = NdTensorView::from_data([integers.len() / width, width], integers.as_slice());
        Self { weights: Matrix::Packed(KERNEL.with(|kernel| kernel.prepack_b(integers))), scales, bias }
    }

    pub(super) fn apply(&self, input: &Rows) -> Result<Vec<f32>, GemmError> {
        let (count, width) = (input.scales.len(), self.bias.len());
        let mut sums = vec![0; count * width];
        match &self.weights {
            Matrix::Packed(weights) => {
                let (rows, middles) =
                    (NdTensorView::from_data([count, input.width], input.integers.as_slice()), vec![MIDDLE; count]);
                let options = GemmOptions { a_quant: Some(QuantParams { zero_point: &middles }), ..Default::default() };
                KERNEL
                    .with(|it| it.gemm(&mut sums, GemmInputA::Unpacked(rows), GemmInputB::Packed(weights), options))?;
            }
            #[cfg(target_arch = "x86_64")]
            Matrix::Pairs(weights) => weights.multiply(&input.integers, &mut sums),
        }
        let mut output = Vec::with_capacity(sums.len());
        for (sums, of_row) in sums.chunks(width).zip(&input.scales) {
            let columns = sums.iter().zip(&self.scales).zip(&self.bias);
            output.extend(columns.map(|((&sum, of_column), bias)| sum as f32 * of_column * of_row + bias));
            give_way();
        }
        Ok(output)
    }
}

/// Each weight as a multiple of its column's scale.
fn in_steps(mut weights: Vec<f32>, scales: &[f32]) -> Vec<i8> {
    for row in weights.chunks_mut(scales.len()) {
        row.iter_mut().zip(scales).for_each(|(weight, scale)| *weight /= scale);
    }
    let mut integers = Vec::new();
    append_rounded(&mut integers, &weights, 1.0);
    integers.into_iter().map(|integer| (integer ^ MIDDLE).cast_signed()).collect()
}
