//! Embeddings: where they come from, and how they are kept.

use std::{sync::Arc, time::Duration};

use perennial_env::Live;
use perennial_protocol::model::Embedder;
use serde::Deserialize;
use serde_json::json;

use crate::{
    error::{Fault, Result},
    http::Endpoint,
    shelf::Progress,
};

const REQUEST_TIME: Duration = Duration::from_secs(60);
const MAX_DIMENSIONS: usize = 8192;

/// The configured embedding model.
pub struct Encoder {
    /// Vectors of different names cannot be compared.
    pub name: String,
    live: Live,
    backend: Backend,
}

enum Backend {
    Builtin(Option<Arc<dyn Embedder>>),
    Remote(Endpoint),
}

impl Encoder {
    pub fn new(live: &Live, builtin: Option<Arc<dyn Embedder>>) -> Option<Self> {
        let config = live.config();
        let settings = config.search.embeddings.as_ref()?;
        let backend = settings.base_url.as_ref().map_or(Backend::Builtin(builtin), |url| {
            Backend::Remote(Endpoint {
                live: live.clone(),
                base_url: url.as_str().into(),
                scheme: "Bearer",
                key: settings.api_key.clone(),
                timeout: REQUEST_TIME,
            })
        });
        let name = config.search.builtin_model().unwrap_or(&settings.model).into();
        Some(Self { name, live: live.clone(), backend })
    }

    /// The serial up to which passages have a vector of this model's.
    pub fn done(&self, progress: &Progress) -> u64 {
        if progress.embedder == self.name { progress.embedded } else { 0 }
    }

    /// At most how many have none.
    pub fn backlog(&self, progress: &Progress) -> u64 {
        progress.serial - self.done(progress)
    }

    /// One vector for each text.
    pub async fn encode(&self, texts: &[&str]) -> Result<Vec<Vector>> {
        let texts: Vec<_> = texts.iter().map(|text| self.live.scrub(text)).collect();
        let vectors = match &self.backend {
            Backend::Builtin(Some(model)) => model.embed(&texts).await.map_err(|error| error.to_string()),
            Backend::Builtin(None) => Err("this build has no built-in model; set a base_url".into()),
            Backend::Remote(endpoint) => fetch(endpoint, &self.name, &texts).await,
        };
        let vectors: Vec<_> =
            vectors.map_err(Fault::Embedding)?.into_iter().filter_map(Vector::new).collect();
        if vectors.len() != texts.len() {
            let (got, wanted) = (vectors.len(), texts.len());
            return Err(Fault::Embedding(format!(
                "{} gave {got} usable vectors for {wanted} texts",
                self.name
            )));
        }
        Ok(vectors)
    }
}

async fn fetch(endpoint: &Endpoint, model: &str, texts: &[String]) -> Result<Vec<Vec<f32>>, String> {
    #[derive(Deserialize)]
    struct List {
        data: Vec<Item>,
    }
    #[derive(Deserialize)]
    struct Item {
        #[serde(default)]
        index: usize,
        embedding: Vec<f32>,
    }

    let list = endpoint.post("/embeddings", &json!({ "model": model, "input": texts })).await;
    let List { mut data } = list.map_err(|failure| failure.to_string())?;
    data.sort_by_key(|item| item.index);
    Ok(data.into_iter().map(|item| item.embedding).collect())
}

/// Of unit length, and padded to a multiple of eight dimensions.
pub struct Vector(Vec<f32>);

impl Vector {
    fn new(mut values: Vec<f32>) -> Option<Self> {
        let length = values.iter().map(|value| value * value).sum::<f32>().sqrt();
        values.iter_mut().for_each(|value| *value /= length);
        values.resize(values.len().next_multiple_of(8), 0.0);
        (length.is_normal() && values.len() <= MAX_DIMENSIONS).then_some(Self(values))
    }

    /// A scale, and then a byte for each dimension.
    pub fn packed(&self) -> impl Iterator<Item = u64> {
        let scale = self.0.iter().fold(0.0, |most, value| value.abs().max(most)) / f32::from(i8::MAX);
        let byte = move |value: f32| ((value / scale).round() as i8).cast_unsigned();
        let words = self.0.as_chunks().0.iter().map(move |eight| u64::from_le_bytes(eight.map(byte)));
        std::iter::once(scale.to_bits().into()).chain(words)
    }

    pub fn cosine(&self, mut packed: impl Iterator<Item = u64>) -> f32 {
        let scale = f32::from_bits(packed.next().unwrap_or_default() as u32);
        // Eight sums that do not wait for each other.
        let mut sums = [0.0; 8];
        for (values, word) in self.0.as_chunks::<8>().0.iter().zip(packed) {
            for ((sum, value), byte) in sums.iter_mut().zip(values).zip(word.to_le_bytes()) {
                *sum += value * f32::from(byte.cast_signed());
            }
        }
        scale * sums.iter().sum::<f32>()
    }
}
