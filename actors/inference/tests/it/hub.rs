//! Hugging Face's file downloads: a redirect to storage, which serves ranges.

use std::{
    collections::{HashMap, VecDeque},
    sync::{Arc, Mutex},
};

use axum::{
    Router,
    extract::State,
    http::{HeaderMap, StatusCode, Uri, header::RANGE},
    response::{IntoResponse, Redirect, Response},
};
use perennial_inference::{Artifact, Source};
use sha2::{Digest, Sha256};

use crate::tiny::Tiny;

pub struct Hub {
    pub url: String,
    storage: Arc<Mutex<Storage>>,
}

/// What goes wrong with one request for the weights.
pub enum Fault {
    CutAfter(usize),
    Refuse(StatusCode),
    IgnoreRange,
    Corrupt,
    Overrun,
}

#[derive(Default)]
struct Storage {
    files: HashMap<String, Vec<u8>>,
    faults: VecDeque<Fault>,
    offsets: Vec<usize>,
}

impl Hub {
    pub async fn start() -> Self {
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let (url, storage) = (format!("http://{}", listener.local_addr().unwrap()), Arc::default());
        tokio::spawn(
            axum::serve(listener, Router::new().fallback(get).with_state(Arc::clone(&storage))).into_future(),
        );
        Self { url, storage }
    }

    pub fn publish(&self, Tiny(source, [config, tokenizer, weights]): Tiny) -> Source {
        let Source { publisher, name, revision, .. } = source;
        let put = |file: &str, bytes: Vec<u8>| {
            let artifact =
                Artifact { bytes: bytes.len() as u64, sha256: hex::encode(Sha256::digest(&bytes)).leak() };
            self.storage
                .lock()
                .unwrap()
                .files
                .insert(format!("/{publisher}/{name}/resolve/{revision}/{file}"), bytes);
            artifact
        };
        Source {
            config: put("config.json", config),
            tokenizer: put("tokenizer.json", tokenizer),
            weights: put("model.safetensors", weights),
            ..source
        }
    }

    pub fn suffer(&self, faults: impl IntoIterator<Item = Fault>) {
        self.storage.lock().unwrap().faults.extend(faults);
    }

    /// Where each request for the weights asked to start.
    pub fn offsets(&self) -> Vec<usize> {
        self.storage.lock().unwrap().offsets.clone()
    }
}

async fn get(State(storage): State<Arc<Mutex<Storage>>>, uri: Uri, headers: HeaderMap) -> Response {
    let Some(path) = uri.path().strip_prefix("/storage") else {
        return Redirect::temporary(&format!("/storage{uri}")).into_response();
    };
    let mut storage = storage.lock().unwrap();
    let Some(whole) = storage.files.get(path).cloned() else { return StatusCode::NOT_FOUND.into_response() };
    let range = headers[RANGE].to_str().unwrap();
    let from: usize = range.strip_prefix("bytes=").unwrap().strip_suffix('-').unwrap().parse().unwrap();
    if from >= whole.len() {
        return StatusCode::RANGE_NOT_SATISFIABLE.into_response();
    }
    let mut rest = whole[from..].to_vec();
    if path.ends_with(".safetensors") {
        storage.offsets.push(from);
        match storage.faults.pop_front() {
            Some(Fault::CutAfter(bytes)) => rest.truncate(bytes),
            Some(Fault::Refuse(status)) => return status.into_response(),
            Some(Fault::IgnoreRange) => return whole.into_response(),
            Some(Fault::Corrupt) => *rest.last_mut().unwrap() ^= 1,
            Some(Fault::Overrun) => rest.push(0),
            None => {}
        }
    }
    (StatusCode::PARTIAL_CONTENT, rest).into_response()
}
