//! Sentence embeddings: the mean of BERT's outputs, scaled to unit length.

use anyhow::{Error, Result};
use candle_core::{DType, Device, Tensor};
use candle_nn::VarBuilder;
use candle_transformers::models::bert::BertModel;
use rayon::prelude::*;
use tokenizers::{Tokenizer, TruncationParams};

use super::Cancellation;
use crate::{gguf::Gguf, wire::Stopped};

/// As many as the model's makers give it.
const TOKENS: usize = 256;

pub struct Embedder {
    model: BertModel,
    tokenizer: Tokenizer,
}

impl Embedder {
    pub fn load(file: Gguf) -> Result<Self> {
        let tensor = |name: &str| Ok((name.to_owned(), file.tensor(name)?.dequantise()?));
        let tensors = file.names().map(tensor).collect::<Result<_>>()?;
        let model =
            BertModel::load(VarBuilder::from_tensors(tensors, DType::F32, &Device::Cpu), &file.config()?)?;
        let mut tokenizer = file.tokenizer()?;
        let truncation = TruncationParams { max_length: TOKENS, ..TruncationParams::default() };
        tokenizer.with_padding(None).with_truncation(Some(truncation)).map_err(Error::from_boxed)?;
        Ok(Self { model, tokenizer })
    }

    /// Texts go through side by side, not as a batch: none is padded, and none affects another.
    pub fn embed(&self, texts: &[String], cancellation: &Cancellation) -> Result<Vec<Vec<f32>>, Stopped> {
        texts.par_iter().map(|text| cancellation.check().and_then(|()| Ok(self.vector(text)?))).collect()
    }

    fn vector(&self, text: &str) -> Result<Vec<f32>> {
        let encoding = self.tokenizer.encode_fast(text, true).map_err(Error::from_boxed)?;
        let tokens = Tensor::new(encoding.get_ids(), &Device::Cpu)?.unsqueeze(0)?;
        let mean = self.model.forward(&tokens, &tokens.zeros_like()?, None)?.squeeze(0)?.mean(0)?;
        Ok(mean.broadcast_div(&mean.norm()?)?.to_vec1()?)
    }
}
