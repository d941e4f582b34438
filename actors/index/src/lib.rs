//! Internal to Perennial: search over sessions and notes.

#[derive(Clone)]
pub struct Handle;

impl Handle {
    pub fn new(
        _env: &perennial_env::Env,
        _builtin: Option<std::sync::Arc<dyn perennial_protocol::model::Embedder>>,
    ) -> Self {
        Self
    }

    pub fn children(&self) -> Vec<perennial_supervisor::Child> {
        Vec::new()
    }
}

impl perennial_protocol::extension::Extension for Handle {}

#[async_trait::async_trait]
impl perennial_protocol::services::Service<perennial_protocol::services::search::SearchQuery> for Handle {
    async fn serve(
        &self,
        _: &perennial_protocol::envelope::Sender,
        _: &str,
        query: perennial_protocol::services::search::SearchQuery,
    ) -> Result<perennial_protocol::services::search::SearchAnswer, perennial_protocol::session::Refusal>
    {
        match query {}
    }
}
