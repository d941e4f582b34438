//! From a publisher's files to one quantised GGUF file. A chat model's also loads in llama.cpp.

use std::{
    collections::{BTreeMap, HashMap},
    fs::{self, File},
    io::{BufWriter, Read},
    os::unix::fs::FileExt,
    path::Path,
};

use anyhow::{Context, Result};
use candle_core::{
    DType, Device, Tensor,
    quantized::{
        GgmlDType, QTensor,
        gguf_file::{self, Value},
    },
};
use indicatif::ProgressBar;
use rayon::prelude::*;
use serde::Deserialize;

use super::unwritable;
use crate::{
    Kind, Source, catalog,
    gguf::{CONFIG_KEY, TOKENIZER_KEY},
    llama::{EMBEDDINGS, HEAD, Shape},
};

/// An entry in the header of a safetensors file. That of its metadata has none of these fields.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Entry {
    dtype: String,
    shape: Vec<usize>,
    data_offsets: (u64, u64),
}

pub fn quantise(source: &Source, folder: &Path, to: &Path, bar: &ProgressBar) -> Result<()> {
    let config = fs::read_to_string(folder.join(catalog::CONFIG))?;
    let tokenizer = fs::read_to_string(folder.join(catalog::TOKENIZER))?;
    let mut metadata = match source.kind {
        Kind::Chat | Kind::TinyChat => llama_metadata(serde_json::from_str(&config)?, &tokenizer)?,
        Kind::Embedding => Vec::new(),
    };
    metadata.extend([
        ("general.name", Value::String(source.name.into())),
        (CONFIG_KEY, Value::String(config)),
        (TOKENIZER_KEY, Value::String(tokenizer)),
    ]);
    let tensors = tensors(source.kind, &folder.join(catalog::WEIGHTS), bar)?;

    let metadata: Vec<_> = metadata.iter().map(|(key, value)| (*key, value)).collect();
    let tensors: Vec<_> = tensors.iter().map(|(name, tensor)| (name.as_str(), tensor)).collect();
    let write = || {
        let mut file = BufWriter::new(File::create(to)?);
        gguf_file::write(&mut file, &metadata, &tensors)?;
        anyhow::Ok(file.into_inner()?.sync_all()?)
    };
    write().with_context(|| unwritable(to))
}

/// Reads the weights a tensor at a time, so that only their quantised form is ever in memory at once.
fn tensors(kind: Kind, path: &Path, bar: &ProgressBar) -> Result<Vec<(String, QTensor)>> {
    let mut file = File::open(path)?;
    let mut length = [0; 8];
    file.read_exact(&mut length)?;
    let length = u64::from_le_bytes(length);
    let mut header = Vec::new();
    (&file).take(length).read_to_end(&mut header)?;
    let mut entries: BTreeMap<String, Entry> = serde_json::from_slice(&header)?;
    entries.retain(|_, entry| matches!(entry.dtype.as_str(), "BF16" | "F32"));
    bar.set_length(entries.len() as u64);

    let convert = |(name, entry): (String, Entry)| {
        let (start, end) = entry.data_offsets;
        let dtype: DType = entry.dtype.to_lowercase().parse()?;
        let mut tensor = {
            let mut bytes = vec![0; usize::try_from(end - start)?];
            file.read_exact_at(&mut bytes, 8 + length + start)?;
            Tensor::from_raw_buffer(&bytes, dtype, &entry.shape, &Device::Cpu)?
        };
        let name = if kind == Kind::Embedding { name } else { llama_name(name) };
        if name.ends_with("attn_q.weight") || name.ends_with("attn_k.weight") {
            // Rotary pairs are half a head apart in the source, and side by side in GGUF.
            let (rows, columns) = tensor.dims2()?;
            let halves = tensor.reshape((rows / HEAD, 2, HEAD / 2, columns))?;
            tensor = halves.transpose(1, 2)?.reshape((rows, columns))?;
        }
        let format = match kind {
            _ if tensor.rank() == 1 => GgmlDType::F32,
            Kind::Chat if name != EMBEDDINGS => GgmlDType::Q4_0,
            _ => GgmlDType::Q8_0,
        };
        let tensor = QTensor::quantize(&tensor, format)?;
        bar.inc(1);
        Ok((name, tensor))
    };
    rayon::ThreadPoolBuilder::new().build()?.install(|| entries.into_par_iter().map(convert).collect())
}

fn llama_name(name: String) -> String {
    const NAMES: [(&str, &str); 12] = [
        ("model.embed_tokens", "token_embd"),
        ("model.norm", "output_norm"),
        ("model.layers", "blk"),
        ("input_layernorm", "attn_norm"),
        ("self_attn.q_proj", "attn_q"),
        ("self_attn.k_proj", "attn_k"),
        ("self_attn.v_proj", "attn_v"),
        ("self_attn.o_proj", "attn_output"),
        ("post_attention_layernorm", "ffn_norm"),
        ("mlp.gate_proj", "ffn_gate"),
        ("mlp.up_proj", "ffn_up"),
        ("mlp.down_proj", "ffn_down"),
    ];
    NAMES.iter().fold(name, |name, (from, to)| name.replace(from, to))
}

/// What other programs need to run the file.
fn llama_metadata(shape: Shape, tokenizer: &str) -> Result<Vec<(&'static str, Value)>> {
    const NORMAL: i32 = 1;
    const CONTROL: i32 = 3;
    #[derive(Deserialize)]
    struct Tokenizer {
        model: Bpe,
        added_tokens: Vec<Added>,
    }
    #[derive(Deserialize)]
    struct Bpe {
        vocab: HashMap<String, u32>,
        merges: Vec<String>,
    }
    #[derive(Deserialize)]
    struct Added {
        id: u32,
    }

    let Tokenizer { model, added_tokens } = serde_json::from_str(tokenizer)?;
    let tokens: BTreeMap<_, _> = model.vocab.into_iter().map(|(token, id)| (id, token)).collect();
    let role = |id: &u32| if added_tokens.iter().any(|added| added.id == *id) { CONTROL } else { NORMAL };
    let count = |number: usize| Value::U32(number as u32);
    Ok(vec![
        ("general.architecture", Value::String("llama".into())),
        ("llama.context_length", count(shape.max_position_embeddings)),
        ("llama.block_count", count(shape.num_hidden_layers)),
        ("llama.embedding_length", count(shape.hidden_size)),
        ("llama.feed_forward_length", count(shape.intermediate_size)),
        ("llama.attention.head_count", count(shape.num_attention_heads)),
        ("llama.attention.head_count_kv", count(shape.num_key_value_heads)),
        ("llama.attention.layer_norm_rms_epsilon", Value::F32(shape.rms_norm_eps)),
        ("llama.rope.freq_base", Value::F32(shape.rope_theta)),
        ("tokenizer.ggml.model", Value::String("gpt2".into())),
        ("tokenizer.ggml.pre", Value::String("smollm".into())),
        ("tokenizer.ggml.token_type", Value::Array(tokens.keys().map(role).map(Value::I32).collect())),
        ("tokenizer.ggml.tokens", Value::Array(tokens.into_values().map(Value::String).collect())),
        ("tokenizer.ggml.merges", Value::Array(model.merges.into_iter().map(Value::String).collect())),
        ("tokenizer.ggml.bos_token_id", Value::U32(shape.bos_token_id)),
        ("tokenizer.ggml.eos_token_id", Value::U32(shape.eos_token_id)),
        ("tokenizer.ggml.add_bos_token", Value::Bool(false)),
    ])
}
