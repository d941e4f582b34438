//! The way to a daemon. Each request has a connection of its own, so a slow stream delays no other.

use std::{io, sync::Arc, time::Duration};

use futures_util::{SinkExt, StreamExt, stream};
use perennial_config::Config;
use perennial_protocol::session::{Environment, Refusal, Update};
use tokio::time::{Instant, sleep, timeout};

use super::{dial::Target, mismatch};
use crate::{
    dispatch::Replies,
    pipe::{Frame, Pipe},
    wire::{ClientFrame, Credential, MAX_FRAME_BYTES, Reply, Request, ServerFrame},
};

/// How long a daemon may be away, or silent at a login.
const PATIENCE: Duration = Duration::from_secs(30);
const FIRST_PAUSE: Duration = Duration::from_millis(10);
const LONGEST_PAUSE: Duration = Duration::from_millis(500);

pub(super) struct Link {
    pub target: Target,
    /// Without one, all that it can do is pair.
    pub token: Option<Credential>,
    pub environment: Option<Environment>,
}

pub(super) enum Trouble {
    /// Trying again may help.
    Lost(io::Error),
    Refused(Refusal),
}

impl From<io::Error> for Trouble {
    fn from(error: io::Error) -> Self {
        Self::Lost(error)
    }
}

impl Link {
    pub async fn local(config: &Config) -> Result<Option<Self>, Refusal> {
        let home = config.home.clone();
        if !home.socket().exists() {
            return Ok(None);
        }
        // A daemon on its first start may have written the token since the config was read.
        let token = match config.gateway.token.clone() {
            Some(token) => Some(token),
            None => Config::load(&home).map_err(|error| Refusal::Invalid(error.to_string()))?.gateway.token,
        };
        let token = Some(Credential(token.map(|token| token.expose().into()).unwrap_or_default()));
        let variables = std::env::vars_os()
            .filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok()));
        let link = Self {
            target: Target::Socket(home.socket()),
            token,
            environment: Some(Environment(Arc::new(variables.collect()))),
        };
        match link.log_in(None).await {
            Ok(_) => Ok(Some(link)),
            Err(Trouble::Refused(refusal)) => Err(refusal),
            Err(Trouble::Lost(error)) => match error.kind() {
                io::ErrorKind::NotFound | io::ErrorKind::ConnectionRefused => Ok(None),
                io::ErrorKind::TimedOut | io::ErrorKind::PermissionDenied => Err(gone(&error)),
                // It is restarting, and the first request waits for it.
                _ => Ok(Some(link)),
            },
        }
    }

    pub fn replies(self: Arc<Self>, key: String, request: Request) -> Replies {
        let exchange = Exchange {
            link: self,
            frame: ClientFrame { id: 2, key: Some(key), request },
            pipe: None,
            is_repeat: false,
        };
        let replies = stream::unfold(Some(exchange), |exchange| async move {
            let mut exchange = exchange?;
            let reply = exchange.next().await;
            let rest = (!reply.is_last()).then_some(exchange);
            Some((reply, rest))
        });
        replies.boxed()
    }

    async fn log_in(&self, name: Option<String>) -> Result<Pipe, Trouble> {
        let log_in = async {
            let mut pipe = self.target.dial().await?;
            let Some(token) = self.token.clone() else { return Ok(pipe) };
            let request = Request::Hello { token, name };
            send(&mut pipe, &ClientFrame { id: 1, key: None, request }).await?;
            match receive(&mut pipe).await? {
                Reply::Refusal(refusal) => Err(Trouble::Refused(refusal)),
                _ => Ok(pipe),
            }
        };
        timeout(PATIENCE, log_in).await.map_err(io::Error::from)?
    }
}

/// One request, over as many connections as it takes.
struct Exchange {
    link: Arc<Link>,
    frame: ClientFrame,
    pipe: Option<Pipe>,
    is_repeat: bool,
}

impl Exchange {
    async fn next(&mut self) -> Reply {
        let (mut lost_at, mut pause) = (None, FIRST_PAUSE);
        loop {
            let began = Instant::now();
            let error = match self.attempt().await {
                Ok(reply) => return self.note(reply),
                Err(Trouble::Refused(refusal)) => return Reply::Refusal(refusal),
                Err(Trouble::Lost(error)) => error,
            };
            // A connection that lasted was a success, though its stream had nothing to say.
            if self.pipe.take().is_some() && began.elapsed() > LONGEST_PAUSE {
                lost_at = None;
            }
            if lost_at.get_or_insert_with(Instant::now).elapsed() > PATIENCE {
                return Reply::Refusal(gone(&error));
            }
            self.is_repeat = true;
            sleep(pause).await;
            pause = LONGEST_PAUSE.min(pause * 2);
        }
    }

    async fn attempt(&mut self) -> Result<Reply, Trouble> {
        let pipe = match &mut self.pipe {
            Some(pipe) => pipe,
            unconnected => {
                let name = match &self.frame.request {
                    Request::Lend(_) => Some("node"),
                    request => request.is_stream().then_some("cli"),
                };
                let mut pipe = self.link.log_in(name.map(Into::into)).await?;
                if let (true, Request::Turn { session, .. }, environment @ Some(_)) =
                    (self.is_repeat, &self.frame.request, &self.link.environment)
                {
                    // It is never journaled, so a new daemon does not have it. A refusal would meet the turn too.
                    let request =
                        Request::Resume { session: session.clone(), environment: environment.clone() };
                    send(&mut pipe, &ClientFrame { id: 1, key: None, request }).await?;
                    receive(&mut pipe).await?;
                }
                send(&mut pipe, &self.frame).await?;
                unconnected.insert(pipe)
            }
        };
        receive(pipe).await
    }

    /// Moves a stream's start past what has been seen.
    fn note(&mut self, reply: Reply) -> Reply {
        if let Reply::Update(Update::Event(entry)) = &reply
            && let Request::Turn { after, .. } | Request::Follow { after, .. } = &mut self.frame.request
        {
            *after = entry.seq;
        }
        reply
    }
}

async fn send(pipe: &mut Pipe, frame: &ClientFrame) -> Result<(), Trouble> {
    let invalid = |why: String| Trouble::Refused(Refusal::Invalid(why));
    let text = serde_json::to_string(frame).map_err(|error| invalid(error.to_string()))?;
    if text.len() > MAX_FRAME_BYTES {
        return Err(invalid(format!("the request is over {} MiB; send less at once", MAX_FRAME_BYTES >> 20)));
    }
    Ok(pipe.outgoing.send(Frame::Text(text)).await?)
}

async fn receive(pipe: &mut Pipe) -> Result<Reply, Trouble> {
    let text = pipe.incoming.next().await?;
    match serde_json::from_str::<ServerFrame>(&text) {
        Ok(frame) => Ok(frame.reply),
        // The daemon died in the middle of a line.
        Err(error) if error.is_eof() => Err(Trouble::Lost(error.into())),
        Err(_) => Err(Trouble::Refused(mismatch())),
    }
}

fn gone(error: &io::Error) -> Refusal {
    Refusal::Unavailable(format!(
        "the daemon does not answer ({error}); what it has accepted goes on when `perennial serve` runs again"
    ))
}
