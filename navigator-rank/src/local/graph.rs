//! Any sentence model, run as its ONNX file has it.

use std::path::Path;
use std::sync::Arc;

use navigator_core::BoxError;
use rten::{Model, ModelOptions, NodeId, RunOptions, ThreadPool};
use rten_tensor::prelude::*;
use rten_tensor::{NdTensor, Tensor};

#[derive(Clone, Copy)]
enum Input {
    Tokens,
    Mask,
    Segments,
}

pub(super) struct Graph {
    model: Model,
    inputs: Vec<(NodeId, Input)>,
    output: NodeId,
}

/// The same number of states for each text, of which some are padding.
pub(super) struct Padded {
    pub(super) states: Vec<f32>,
    pub(super) tokens: usize,
    pub(super) dimensions: usize,
}

impl Graph {
    pub(super) fn load(weights: &Path) -> Result<Self, BoxError> {
        let model = ModelOptions::with_all_ops().prepack_weights(true).load_file(weights)?;
        let input = |&node: &NodeId| match model.node_info(node).and_then(|info| info.name()).unwrap_or_default() {
            "input_ids" => Ok((node, Input::Tokens)),
            "attention_mask" => Ok((node, Input::Mask)),
            "token_type_ids" => Ok((node, Input::Segments)),
            other => Err(format!("it has an unknown input, {other:?}")),
        };
        let inputs = model.input_ids().iter().map(input).collect::<Result<_, _>>()?;
        let output = *model.output_ids().first().ok_or("it has no output")?;
        Ok(Self { model, inputs, output })
    }

    pub(super) fn run(&self, texts: &[&[u32]], pool: &Arc<ThreadPool>) -> Result<Padded, BoxError> {
        let width = texts.iter().map(|text| text.len()).max().unwrap_or_default().max(1);
        let inputs = self.inputs.iter().map(|&(node, input)| {
            let values = NdTensor::from_fn([texts.len(), width], |[text, at]| match (input, texts[text].get(at)) {
                (Input::Tokens, Some(&token)) => token.cast_signed(),
                (Input::Mask, Some(_)) => 1,
                _ => 0,
            });
            (node, values.into())
        });
        let options = RunOptions::default().with_thread_pool(Some(pool.clone()));
        let [output] = self.model.run_n(inputs.collect(), [self.output], Some(options))?;
        let output = Tensor::<f32>::try_from(output)?;
        // Some exports pool by themselves, which is like having one token.
        let (tokens, dimensions) = match *output.shape() {
            [count, tokens @ (1..), dimensions @ (1..)] if count == texts.len() => (tokens, dimensions),
            [count, dimensions @ (1..)] if count == texts.len() => (1, dimensions),
            _ => return Err(format!("its output has the shape {:?}", output.shape()).into()),
        };
        Ok(Padded { states: output.into_data(), tokens, dimensions })
    }
}
