//! The built-in models, or nothing in a build without the `builtin` feature.

use std::sync::Arc;

use perennial_env::Live;
use perennial_protocol::model::{Embedder, Model};
use perennial_supervisor::Child;

#[cfg(feature = "builtin")]
pub struct Builtin(perennial_inference::Handle);

#[cfg(feature = "builtin")]
impl Builtin {
    pub fn new(live: &Live) -> Self {
        Self(perennial_inference::Handle::new(live))
    }

    pub fn child(&self) -> Option<Child> {
        Some(self.0.child())
    }

    pub fn model(&self) -> Option<Arc<dyn Model>> {
        Some(Arc::new(self.0.clone()))
    }

    pub fn embedder(&self) -> Option<Arc<dyn Embedder>> {
        Some(Arc::new(self.0.clone()))
    }
}

#[cfg(not(feature = "builtin"))]
pub struct Builtin;

#[cfg(not(feature = "builtin"))]
impl Builtin {
    pub fn new(_: &Live) -> Self {
        Self
    }

    pub fn child(&self) -> Option<Child> {
        None
    }

    pub fn model(&self) -> Option<Arc<dyn Model>> {
        None
    }

    pub fn embedder(&self) -> Option<Arc<dyn Embedder>> {
        None
    }
}
