//! Models of the real architectures, published as the real ones are, with a token for each character.

use perennial_inference::{EMBEDDING_MODEL, Source};
use serde_json::{Map, Value, json};

const TOKENS: usize = 96;
const WIDTH: usize = 128;

/// The catalog's entry that it stands in for, and its config, tokenizer and weights.
pub struct Tiny(pub Source, pub [Vec<u8>; 3]);

/// It never ends its turn.
pub fn llama() -> Tiny {
    let config = json!({
        "hidden_size": WIDTH, "intermediate_size": 32, "num_hidden_layers": 1,
        "num_attention_heads": 2, "num_key_value_heads": 1, "max_position_embeddings": 8192,
        "rms_norm_eps": 1e-5, "rope_theta": 10_000, "bos_token_id": 0, "eos_token_id": 1,
    });
    let layer = |part: &str| format!("model.layers.0.{part}.weight");
    let tensors = [
        ("model.embed_tokens.weight".into(), vec![TOKENS, WIDTH]),
        ("model.norm.weight".into(), vec![WIDTH]),
        (layer("input_layernorm"), vec![WIDTH]),
        (layer("self_attn.q_proj"), vec![WIDTH, WIDTH]),
        (layer("self_attn.k_proj"), vec![64, WIDTH]),
        (layer("self_attn.v_proj"), vec![64, WIDTH]),
        (layer("self_attn.o_proj"), vec![WIDTH, WIDTH]),
        (layer("post_attention_layernorm"), vec![WIDTH]),
        (layer("mlp.gate_proj"), vec![32, WIDTH]),
        (layer("mlp.up_proj"), vec![32, WIDTH]),
        (layer("mlp.down_proj"), vec![WIDTH, 32]),
    ];
    tiny(crate::MODEL, config, tensors.into())
}

pub fn bert() -> Tiny {
    let config = json!({
        "vocab_size": TOKENS, "hidden_size": WIDTH, "num_hidden_layers": 0, "num_attention_heads": 2,
        "intermediate_size": 32, "hidden_act": "gelu", "hidden_dropout_prob": 0.1, "pad_token_id": 0,
        "max_position_embeddings": 256, "type_vocab_size": 2, "initializer_range": 0.02,
        "layer_norm_eps": 1e-12,
    });
    let tensors = [
        ("word_embeddings.weight", vec![TOKENS, WIDTH]),
        ("position_embeddings.weight", vec![256, WIDTH]),
        ("token_type_embeddings.weight", vec![2, WIDTH]),
        ("LayerNorm.weight", vec![WIDTH]),
        ("LayerNorm.bias", vec![WIDTH]),
    ];
    tiny(EMBEDDING_MODEL, config, tensors.map(|(name, shape)| (format!("embeddings.{name}"), shape)).into())
}

fn tiny(model: &str, config: Value, tensors: Vec<(String, Vec<usize>)>) -> Tiny {
    let files = [config.to_string().into(), tokenizer().to_string().into(), safetensors(tensors)];
    Tiny(*Source::find(model).unwrap(), files)
}

fn tokenizer() -> Value {
    let special = ["<|im_start|>", "<|im_end|>"];
    let tokens =
        special.map(String::from).into_iter().chain(['\n'].into_iter().chain(' '..).map(String::from));
    let vocab: Map<_, _> = tokens.zip(0..TOKENS).map(|(token, id)| (token, id.into())).collect();
    let added = [0, 1].map(|id| {
        json!({ "id": id, "content": special[id], "special": true,
                "single_word": false, "lstrip": false, "rstrip": false, "normalized": false })
    });
    json!({
        "added_tokens": added,
        "decoder": { "type": "Fuse" },
        "model": { "type": "BPE", "vocab": vocab, "merges": [] },
    })
}

fn safetensors(tensors: Vec<(String, Vec<usize>)>) -> Vec<u8> {
    let mut random = fastrand::Rng::with_seed(7);
    let (mut header, mut data) = (json!({ "__metadata__": { "format": "pt" } }), Vec::new());
    for (name, shape) in tensors {
        let start = data.len();
        for index in 0..shape.iter().product() {
            // The markers of turns and white space score 0, so some other token is always likelier.
            let is_unspoken = name.contains("embed_tokens") && index < 4 * WIDTH;
            let weight = if is_unspoken { 0.0 } else { random.f32() - 0.5 };
            data.extend(half::bf16::from_f32(weight).to_le_bytes());
        }
        header[name] = json!({ "dtype": "BF16", "shape": shape, "data_offsets": [start, data.len()] });
    }
    let header = header.to_string().into_bytes();
    [&(header.len() as u64).to_le_bytes()[..], &header, &data].concat()
}
