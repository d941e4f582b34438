//! Internal to Perennial: cron, heartbeats and webhooks.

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
impl perennial_protocol::services::Service<perennial_protocol::services::cron::CronQuery> for Handle {
    async fn serve(
        &self,
        _: &perennial_protocol::envelope::Sender,
        _: &str,
        query: perennial_protocol::services::cron::CronQuery,
    ) -> Result<perennial_protocol::services::cron::CronAnswer, perennial_protocol::session::Refusal> {
        match query {}
    }
}

#[async_trait::async_trait]
impl perennial_protocol::services::Webhooks for Handle {
    async fn receive(
        &self,
        name: &str,
        _: &[(String, String)],
        _: &[u8],
    ) -> Result<(), perennial_protocol::session::Refusal> {
        Err(perennial_protocol::session::Refusal::NotFound(format!("there is no webhook named {name}")))
    }
}
