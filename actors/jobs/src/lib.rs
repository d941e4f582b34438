//! Internal to Perennial: long jobs and flows.

#[derive(Clone)]
pub struct Handle;

impl Handle {
    pub fn new(_env: &perennial_env::Env) -> Self {
        Self
    }

    pub fn children(&self) -> Vec<perennial_supervisor::Child> {
        Vec::new()
    }
}

impl perennial_protocol::extension::Extension for Handle {}

#[async_trait::async_trait]
impl perennial_protocol::services::Service<perennial_protocol::services::jobs::JobsQuery> for Handle {
    async fn serve(
        &self,
        _: &perennial_protocol::envelope::Sender,
        _: &str,
        query: perennial_protocol::services::jobs::JobsQuery,
    ) -> Result<perennial_protocol::services::jobs::JobsAnswer, perennial_protocol::session::Refusal> {
        match query {}
    }
}
