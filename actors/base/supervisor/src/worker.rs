//! Runs a ractor actor as a child.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use ractor::{Actor, ActorProcessingErr, ActorRef, ActorRuntime, SpawnErr, SupervisionEvent};

use crate::binding::Claim;
use crate::child::{Body, Launch};
use crate::context::panic_message;
use crate::life::Order;
use crate::{Address, Context, Exit, StartError};

pub(crate) struct Worker<A: Actor> {
    actor: A,
    address: Claim<ActorRef<A::Msg>>,
}

impl<A: Actor<Arguments = Context> + Clone> Worker<A> {
    pub fn new(actor: A, address: &Address<A::Msg>) -> Self {
        Self { actor, address: address.0.claim() }
    }

    async fn live(self: Arc<Self>, launch: Launch) -> Result<Exit, StartError> {
        let Launch { life, record, previous, siblings, started, .. } = launch;
        let context = Context::new(life.clone(), record.clone(), previous, siblings);
        let watched = Watched { actor: self.actor.clone(), context: context.clone() };

        // The actor holds off its `pre_start` until its address is bound.
        let (bound, is_bound) = tokio::sync::oneshot::channel();
        let (actor, mut starting) = ActorRuntime::spawn_instant(None, watched, is_bound)
            .map_err(|error| StartError::new(&record.path, error))?;
        let _address = self.address.binding.bind(actor.clone());
        bound.send(()).ok();

        let start = tokio::select! {
            start = &mut starting => start,
            () = life.ordered(Order::Stop) => {
                actor.kill();
                starting.await
            }
        };
        let has_started = matches!(start, Ok(Ok(_)));
        match start {
            Ok(Ok(running)) => {
                started();
                let obey = async {
                    life.ordered(Order::Stop).await;
                    if life.order() == Order::Stop {
                        actor.stop(None);
                        life.ordered(Order::Kill).await;
                    }
                    actor.kill();
                    std::future::pending().await
                };
                if let Err(error) = tokio::select! { end = running => end, never = obey => never } {
                    context.fail(error.to_string());
                }
            }
            // Its own failure is on record by now; what remains is the kill above.
            Ok(Err(SpawnErr::StartupFailed(_))) => {}
            Ok(Err(error)) => context.fail(error.to_string()),
            Err(error) => context.fail(error.to_string()),
        }

        let exit = match (context.finish().await, life.order()) {
            (Some(reason), _) => Exit::Failed(reason),
            (None, Order::Kill) => Exit::Killed,
            (None, Order::Run) if !life.is_leaving() => Exit::Failed("killed outside its tree".to_owned()),
            (None, _) => Exit::Normal,
        };
        // Whoever still holds its context must not act in its name.
        life.give(Order::Kill, false);
        match exit {
            Exit::Failed(reason) if !has_started => Err(StartError::new(&record.path, reason)),
            exit => Ok(exit),
        }
    }
}

impl<A: Actor<Arguments = Context> + Clone> Body for Worker<A> {
    fn run(self: Arc<Self>, launch: Launch) -> BoxFuture<'static, Result<Exit, StartError>> {
        Box::pin(self.live(launch))
    }

    fn expect(&self, expected: bool) {
        self.address.hold(expected);
    }
}

/// Notes how an actor ends, which ractor tells only to another actor.
struct Watched<A> {
    actor: A,
    context: Context,
}

type Outcome<T = ()> = Result<T, ActorProcessingErr>;

impl<A> Watched<A> {
    async fn watch<T>(&self, step: impl Future<Output = Outcome<T>>) -> Outcome<T> {
        let outcome = AssertUnwindSafe(step).catch_unwind().await;
        outcome
            .unwrap_or_else(|panic| Err(panic_message(&*panic).into()))
            .inspect_err(|error| self.context.fail(format!("{error:#}")))
    }
}

impl<A: Actor<Arguments = Context>> Actor for Watched<A> {
    type Msg = A::Msg;
    type State = A::State;
    type Arguments = tokio::sync::oneshot::Receiver<()>;

    async fn pre_start(&self, me: ActorRef<A::Msg>, is_bound: Self::Arguments) -> Outcome<A::State> {
        is_bound.await?;
        self.watch(async { self.actor.pre_start(me, self.context.clone()).await }).await
    }

    async fn post_start(&self, me: ActorRef<A::Msg>, state: &mut A::State) -> Outcome {
        self.watch(async { self.actor.post_start(me, state).await }).await
    }

    async fn handle(&self, me: ActorRef<A::Msg>, message: A::Msg, state: &mut A::State) -> Outcome {
        self.watch(async { self.actor.handle(me, message, state).await }).await
    }

    async fn handle_supervisor_evt(
        &self,
        me: ActorRef<A::Msg>,
        event: SupervisionEvent,
        state: &mut A::State,
    ) -> Outcome {
        self.watch(async { self.actor.handle_supervisor_evt(me, event, state).await }).await
    }

    async fn post_stop(&self, me: ActorRef<A::Msg>, state: &mut A::State) -> Outcome {
        if self.context.life().order() == Order::Run {
            self.context.life().leave();
        }
        self.watch(async { self.actor.post_stop(me, state).await }).await
    }
}
