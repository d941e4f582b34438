//! The actor that owns every connection. When it dies they drop, and clients connect again.

use std::{sync::Arc, time::Duration};

use axum::serve::Listener;
use perennial_supervisor::Context;
use ractor::{Actor, ActorProcessingErr, ActorRef};
use tokio::net::{TcpListener, UnixListener};

use crate::{
    Control, auth::Door, connection, control::Plane, doors, http, pipe::Pipe, wire::MAX_FRAME_BYTES,
};

const LAST_EXPORT_WITHIN: Duration = Duration::from_millis(300);

#[derive(Clone)]
pub(crate) struct Gateway(pub Control);

impl Actor for Gateway {
    type Msg = ();
    type State = ();
    type Arguments = Context;

    async fn pre_start(&self, _: ActorRef<()>, context: Context) -> Result<(), ActorProcessingErr> {
        let Self(control @ Control(plane)) = self;
        control.claim()?;
        doors::raise_file_limit();
        context.spawn(accept_local(plane.clone(), context.clone(), plane.doors.local()?));
        context.spawn(accept_http(plane.clone(), context.clone(), plane.doors.http()?));
        context.spawn(follow_reloads(plane.clone()));
        context.spawn(plane.telemetry.clone().export());
        Ok(())
    }

    async fn post_stop(&self, _: ActorRef<()>, (): &mut ()) -> Result<(), ActorProcessingErr> {
        let Self(Control(plane)) = self;
        plane.doors.close(&plane.env.config().home)?;
        // A stop does not wait for a slow collector.
        tokio::time::timeout(LAST_EXPORT_WITHIN, plane.telemetry.flush()).await.ok();
        Ok(())
    }
}

async fn accept_local(plane: Arc<Plane>, context: Context, mut listener: UnixListener) {
    loop {
        let (stream, _) = Listener::accept(&mut listener).await;
        let pipe = Pipe::local(stream, MAX_FRAME_BYTES);
        context.spawn(connection::serve(plane.clone(), context.clone(), pipe, Door::Local));
    }
}

async fn accept_http(plane: Arc<Plane>, context: Context, mut listener: TcpListener) {
    let routes = http::routes(&plane, &context);
    loop {
        let (stream, peer) = Listener::accept(&mut listener).await;
        context.spawn(http::serve(routes.clone(), stream, peer.ip()));
    }
}

/// A new token ends the logins of the old one.
async fn follow_reloads(plane: Arc<Plane>) {
    loop {
        plane.env.live.changed().await;
        plane.auth.announce_change();
        if let Err(error) = plane.auth.provide_token() {
            tracing::error!(%error, "the gateway has no token, and cannot save one");
        }
    }
}
