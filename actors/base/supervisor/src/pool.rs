//! Adding and removing children while a supervisor runs.

use std::fmt;
use std::sync::Arc;

use tokio::sync::oneshot;

use crate::binding::Binding;
use crate::life::{Life, Order};
use crate::running::{Inbox, Message, Request};
use crate::{Child, Reply, StartError};

/// A handle on a supervisor's children, bound by [`Supervisor::pool`](crate::Supervisor::pool).
///
/// Requests wait while the supervisor is yet to start or is restarting. The children that a pool adds
/// are dynamic: they are forgotten when they stop for good, and when the supervisor itself restarts.
#[derive(Clone, Default)]
pub struct Pool {
    pub(crate) binding: Binding<Inbox>,
    /// The sibling that holds this pool. It must not wait on a supervisor that is waiting for it to stop.
    pub(crate) holder: Option<Arc<Life>>,
}

impl Pool {
    /// A pool for a supervisor that is yet to be declared.
    pub fn new() -> Self {
        Self::default()
    }

    /// Starts a child and waits until it is up. A child that fails to start is forgotten, unless it is
    /// [degradable](Child::degradable).
    ///
    /// Returns false if one of that name is starting, running or waiting to restart. If one is on its
    /// way out (it, or its significant child, has reached `post_stop`), this one starts once it is gone.
    pub async fn start(&self, child: impl Into<Child>) -> Result<bool, StartError> {
        self.add(child.into(), Request::Start).await
    }

    /// Stops the child of this name, if there is one, and starts this one in its place.
    pub async fn replace(&self, child: impl Into<Child>) -> Result<(), StartError> {
        self.add(child.into(), Request::Replace).await.map(drop)
    }

    /// Stops and forgets the child of this name, listed or dynamic, and waits until it is gone.
    pub async fn stop(&self, name: impl AsRef<str>) {
        let name = Arc::<str>::from(name.as_ref());
        self.ask(|reply| Request::Stop(name.clone(), reply)).await;
    }

    /// The children that have not stopped for good, in order.
    pub async fn names(&self) -> Vec<String> {
        self.ask(Request::Names).await.unwrap_or_default()
    }

    async fn add(
        &self,
        child: Child,
        request: fn(Arc<Child>, Reply<Result<bool, StartError>>) -> Request,
    ) -> Result<bool, StartError> {
        let child = Arc::new(child);
        let answer = self.ask(|reply| request(child.clone(), reply)).await;
        answer.unwrap_or_else(|| Err(StartError::interrupted(&child.name)))
    }

    async fn ask<R>(&self, request: impl Fn(Reply<R>) -> Request) -> Option<R> {
        let ask = async {
            let mut generation = 0;
            loop {
                let inbox = self.binding.next(&mut generation).await.ok()?;
                let (reply, answer) = oneshot::channel();
                inbox.post(Message::Request(request(reply)));
                tokio::select! {
                    biased;
                    Ok(answer) = answer => return Some(answer),
                    () = self.binding.lost(generation) => {}
                }
            }
        };
        let Some(holder) = &self.holder else { return ask.await };
        tokio::select! {
            biased;
            () = holder.ordered(Order::Stop) => None,
            answer = ask => answer,
        }
    }
}

impl fmt::Debug for Pool {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Pool").finish_non_exhaustive()
    }
}
