//! The default model, all-MiniLM-L6-v2, run in 8 bits on the runtime's kernels.
//!
//! As a graph it is hundreds of small operators, and going through them takes longer than an intent's arithmetic. The
//! runtime would also keep each matrix twice. Here texts of any lengths share a run, with no padding.

use std::collections::HashMap;
use std::fs::File;
use std::path::Path;

use navigator_core::BoxError;
use rten_gemm::{GemmExecutor, GemmInputA, GemmInputB, GemmOptions};
use rten_onnx::onnx::{ModelProto, TensorProto};
use rten_simd::{SimdOp, SimdUnaryOp};
use rten_tensor::NdTensorView;
use rten_vecmath::{Gelu, Normalize, NormalizeOptions, Softmax, Sum, SumSquareSub};

use super::eight_bits::{Linear, Rows};
use super::priority::give_way;

type Result<T> = std::result::Result<T, BoxError>;

const LAYERS: usize = 6;
/// The length of a token's state, and of the part of it that each head of attention has.
pub(super) const WIDTH: usize = 384;
const HEAD_WIDTH: usize = 32;
/// The same inside a layer's feed-forward step.
const INNER_WIDTH: usize = 1536;
const EPSILON: f32 = 1e-12;

pub(super) struct MiniLm {
    tokens: Rows,
    /// For each position, with the vector of the first segment added.
    positions: Vec<f32>,
    norm: Norm,
    layers: Vec<Layer>,
}

struct Layer {
    query: Linear,
    key: Linear,
    value: Linear,
    attended: Linear,
    after_attention: Norm,
    widen: Linear,
    narrow: Linear,
    at_end: Norm,
}

struct Norm {
    scale: Vec<f32>,
    bias: Vec<f32>,
}

impl Norm {
    /// Adds `change` to the states, and gives each a mean of zero and a variance of one.
    fn add(&self, states: &mut [f32], change: impl IntoIterator<Item = f32>) {
        states.iter_mut().zip(change).for_each(|(state, change)| *state += change);
        for state in states.chunks_mut(WIDTH) {
            let mean = Sum::new(state).dispatch() / WIDTH as f32;
            let variance = SumSquareSub::new(state, mean).dispatch() / WIDTH as f32;
            let options = NormalizeOptions {
                pre_scale_bias: mean,
                scale: (variance + EPSILON).sqrt().recip(),
                element_scale: Some(&self.scale),
                element_bias: Some(&self.bias),
                bias: 0.0,
            };
            Normalize::new_mut(state, options).dispatch();
        }
    }
}

/// The constants of the ONNX file. Each is freed as it is taken.
struct Weights {
    constants: HashMap<String, TensorProto>,
    /// A matrix has no name of its own, and is known by the operator that multiplies with it.
    operands: HashMap<String, String>,
}

impl Weights {
    fn read(path: &Path) -> Result<Self> {
        let graph = ModelProto::parse_file(File::open(path)?)?.graph.ok_or("it has no graph")?;
        Ok(Self {
            constants: graph.initializer.into_iter().filter_map(|it| Some((it.name.clone()?, it))).collect(),
            operands: graph.node.into_iter().filter_map(|mut node| node.name.zip(node.input.pop())).collect(),
        })
    }

    fn bytes(&mut self, name: &str) -> Result<Vec<u8>> {
        let bytes = self.constants.remove(name).and_then(|constant| constant.raw_data);
        Ok(bytes.ok_or_else(|| format!("it lacks `{name}`"))?.into_inner())
    }

    fn floats(&mut self, name: &str) -> Result<Vec<f32>> {
        Ok(floats(&self.bytes(name)?))
    }

    fn norm(&mut self, part: &str) -> Result<Norm> {
        let mut take = |what| self.floats(&format!("{}.LayerNorm.{what}", part.replace('/', ".")));
        Ok(Norm { scale: take("weight")?, bias: take("bias")? })
    }

    fn linear(&mut self, part: &str) -> Result<Linear> {
        let matrix = self.operands.remove(&format!("/{part}/MatMul")).ok_or_else(|| format!("it lacks `{part}`"))?;
        Ok(Linear::new(self.floats(&matrix)?, self.floats(&format!("{}.bias", part.replace('/', ".")))?))
    }

    fn layer(&mut self, number: usize) -> Result<Layer> {
        let part = |name| format!("encoder/layer.{number}/{name}");
        Ok(Layer {
            query: self.linear(&part("attention/self/query"))?,
            key: self.linear(&part("attention/self/key"))?,
            value: self.linear(&part("attention/self/value"))?,
            attended: self.linear(&part("attention/output/dense"))?,
            after_attention: self.norm(&part("attention/output"))?,
            widen: self.linear(&part("intermediate/dense"))?,
            narrow: self.linear(&part("output/dense"))?,
            at_end: self.norm(&part("output"))?,
        })
    }

    fn token_table(&mut self) -> Result<Rows> {
        let table = self.bytes("embeddings.word_embeddings.weight")?;
        let rows = table.chunks(WIDTH * size_of::<f32>());
        let mut tokens = Rows::with_room(rows.len(), WIDTH);
        rows.for_each(|row| tokens.push(&floats(row)));
        Ok(tokens)
    }
}

fn floats(bytes: &[u8]) -> Vec<f32> {
    bytes.as_chunks().0.iter().copied().map(f32::from_le_bytes).collect()
}

impl MiniLm {
    pub(super) fn load(path: &Path) -> Result<Self> {
        let mut weights = Weights::read(path)?;
        let mut positions = weights.floats("embeddings.position_embeddings.weight")?;
        let segments = weights.floats("embeddings.token_type_embeddings.weight")?;
        for position in positions.chunks_mut(WIDTH) {
            position.iter_mut().zip(&segments).for_each(|(value, of_segment)| *value += of_segment);
        }
        let (tokens, norm) = (weights.token_table()?, weights.norm("embeddings")?);
        let layers = (0..LAYERS).map(|number| weights.layer(number)).collect::<Result<_>>()?;
        Ok(Self { tokens, positions, norm, layers })
    }

    /// The last state of every token, text after text.
    pub(super) fn run(&self, texts: &[&[u32]]) -> Result<Vec<f32>> {
        let mut states = Vec::with_capacity(texts.iter().map(|text| text.len() * WIDTH).sum());
        for text in texts {
            let start = states.len();
            for &token in *text {
                states.extend(self.tokens.get(token as usize).ok_or("a token is not in the model's table")?);
            }
            let positions = self.positions.get(..text.len() * WIDTH).ok_or("`max_tokens` is more than it takes")?;
            self.norm.add(&mut states[start..], positions.iter().copied());
        }
        let kernel = GemmExecutor::new();
        for layer in &self.layers {
            let input = Rows::of(&states, WIDTH);
            let [query, key, value] = [&layer.query, &layer.key, &layer.value].map(|it| it.apply(&input));
            let (projected, mut attended, mut start) = ([query?, key?, value?], vec![0.0; states.len()], 0);
            for text in texts {
                let own = start..start + text.len() * WIDTH;
                start = own.end;
                attend(&kernel, projected.each_ref().map(|all| &all[own.clone()]), &mut attended[own])?;
            }
            layer.after_attention.add(&mut states, layer.attended.apply(&Rows::of(&attended, WIDTH))?);
            let mut inner = layer.widen.apply(&Rows::of(&states, WIDTH))?;
            let mut activated = Rows::with_room(inner.len() / INNER_WIDTH, INNER_WIDTH);
            for row in inner.chunks_mut(INNER_WIDTH) {
                Gelu {}.map_mut(row);
                activated.push(row);
            }
            layer.at_end.add(&mut states, layer.narrow.apply(&activated)?);
        }
        Ok(states)
    }
}

/// Attention within one text, from its queries, keys and values.
fn attend(kernel: &GemmExecutor, projected: [&[f32]; 3], attended: &mut [f32]) -> Result<()> {
    let count = attended.len() / WIDTH;
    let projected = projected.map(|part| NdTensorView::from_data([count, WIDTH], part));
    let (mut shares, mut mixed) = (vec![0.0; count * count], vec![0.0; count * HEAD_WIDTH]);
    for start in (0..WIDTH).step_by(HEAD_WIDTH).filter(|_| count > 0) {
        let head = start..start + HEAD_WIDTH;
        let [query, key, value] = projected.each_ref().map(|part| part.slice_axis(1, head.clone()));
        let scaled = GemmOptions { alpha: (HEAD_WIDTH as f32).sqrt().recip(), ..Default::default() };
        kernel.gemm(&mut shares, GemmInputA::Unpacked(query), GemmInputB::Unpacked(key.transposed()), scaled)?;
        for row in shares.chunks_mut(count) {
            Softmax::new_mut(row).dispatch();
        }
        let shares = GemmInputA::Unpacked(NdTensorView::from_data([count, count], shares.as_slice()));
        kernel.gemm(&mut mixed, shares, GemmInputB::Unpacked(value), GemmOptions::default())?;
        for (state, part) in attended.chunks_mut(WIDTH).zip(mixed.chunks(HEAD_WIDTH)) {
            state[head.clone()].copy_from_slice(part);
        }
        give_way();
    }
    Ok(())
}
