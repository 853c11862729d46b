//! Unit vectors at one byte a dimension. That moves a cosine by less than 0.002, and makes a scan four times smaller.

use wide::{i8x16, i16x16, i32x8};

const LANES: usize = 16;
const SCALE_BYTES: usize = 4;
/// Keeps the integer dot product far from overflow.
const MAX_DIMENSIONS: usize = 16_384;

/// The components, padded to whole lanes, then the bytes of their scale. It is one slice so that rows of a [`Matrix`]
/// and points of the graph have the same form.
#[derive(Clone, Debug)]
pub(crate) struct Vector(Box<[i8]>);

impl Vector {
    /// The direction of `values`, if they have one.
    pub(crate) fn new(values: &[f32]) -> Option<Self> {
        let length = length(values);
        if !length.is_normal() || values.len() > MAX_DIMENSIONS {
            return None;
        }
        let step = values.iter().fold(0f32, |peak, value| peak.max(value.abs())) / 127.0;
        let padded = values.len().next_multiple_of(LANES);
        let mut bytes = Vec::with_capacity(padded + SCALE_BYTES);
        bytes.extend(values.iter().map(|value| (value / step + 0.5f32.copysign(*value)) as i8));
        bytes.resize(padded, 0);
        bytes.extend((step / length).to_le_bytes().map(u8::cast_signed));
        Some(Self(bytes.into()))
    }

    /// The direction and the length of a weighted sum.
    pub(crate) fn sum<'a>(terms: impl IntoIterator<Item = (&'a Vector, f32)>) -> Option<(Self, f32)> {
        let mut total = Vec::new();
        for (vector, weight) in terms {
            let (components, scale) = parts(&vector.0);
            total.resize(total.len().max(components.len()), 0.0);
            for (sum, &component) in total.iter_mut().zip(components) {
                *sum += f32::from(component) * scale * weight;
            }
        }
        Some((Self::new(&total)?, length(&total)))
    }

    pub(crate) fn bytes(&self) -> &[i8] {
        &self.0
    }
}

pub(crate) fn length(values: &[f32]) -> f32 {
    values.iter().map(|value| value * value).sum::<f32>().sqrt()
}

fn parts(bytes: &[i8]) -> (&[i8], f32) {
    match bytes.split_last_chunk::<SCALE_BYTES>() {
        Some((components, scale)) => (components, f32::from_le_bytes(scale.map(i8::cast_unsigned))),
        None => (&[], 0.0),
    }
}

/// The cosine of two vectors' bytes.
pub(crate) fn cosine(a: &[i8], b: &[i8]) -> f32 {
    let ((a, a_scale), (b, b_scale)) = (parts(a), parts(b));
    let widen = |lanes: &[i8; LANES]| i16x16::from(i8x16::from(*lanes));
    let lanes = a.as_chunks().0.iter().zip(b.as_chunks().0);
    let sums = lanes.fold(i32x8::ZERO, |sums, (a, b)| sums + widen(a).dot(widen(b)));
    sums.reduce_add() as f32 * a_scale * b_scale
}

/// Vectors of one size, side by side, so that a scan reads memory in order.
#[derive(Default)]
pub(crate) struct Matrix {
    width: usize,
    bytes: Vec<i8>,
}

impl Matrix {
    /// Returns false for a vector whose size differs from the first one's.
    pub(crate) fn set(&mut self, row: usize, vector: &Vector) -> bool {
        if self.bytes.is_empty() {
            self.width = vector.0.len();
        } else if self.width != vector.0.len() {
            return false;
        }
        let end = (row + 1) * self.width;
        self.bytes.resize(self.bytes.len().max(end), 0);
        self.bytes[end - self.width..end].copy_from_slice(&vector.0);
        true
    }

    pub(crate) fn clear(&mut self, row: usize) {
        if let Some(bytes) = self.bytes.get_mut(row * self.width..(row + 1) * self.width) {
            bytes.fill(0);
        }
    }

    /// A row that is not set has a cosine of 0 with everything.
    pub(crate) fn row(&self, row: usize) -> &[i8] {
        self.bytes.get(row * self.width..(row + 1) * self.width).unwrap_or_default()
    }
}

#[cfg(test)]
mod tests {
    use rand::rngs::StdRng;
    use rand::{RngExt, SeedableRng};

    use super::*;

    #[test]
    fn a_cosine_of_bytes_is_close_to_the_true_one() {
        let mut random = StdRng::seed_from_u64(1);
        for dimensions in [100, 384, 1536] {
            for _ in 0..20 {
                let a: Vec<f32> = (0..dimensions).map(|_| random.random_range(-1.0..1.0)).collect();
                let b: Vec<f32> = a.iter().map(|value| value + random.random_range(-1.0..1.0)).collect();
                let exact = a.iter().zip(&b).map(|(a, b)| a * b).sum::<f32>() / length(&a) / length(&b);
                let found = cosine(Vector::new(&a).unwrap().bytes(), Vector::new(&b).unwrap().bytes());
                assert!((found - exact).abs() < 0.002, "{found} for {exact}");
            }
        }
    }

    #[test]
    fn values_without_a_direction_make_no_vector() {
        for values in [&[][..], &[0.0, 0.0], &[1.0, f32::NAN], &[f32::INFINITY]] {
            assert!(Vector::new(values).is_none());
        }
    }
}
