//! One client's connection: a login, then any number of requests at once.

use std::sync::Arc;

use futures_util::{SinkExt, StreamExt};
use perennial_protocol::{envelope::Sender, id, session::Refusal};
use perennial_supervisor::Context;

use crate::{
    VERSION,
    control::Plane,
    socket::Pipe,
    wire::{ClientFrame, PROTOCOL, Reply, Request, Response, ServerFrame, Welcome},
};

pub(crate) async fn serve(plane: Arc<Plane>, _: Context, mut pipe: Pipe) {
    let sender = Sender::owner("cli");
    let mut known = false;
    while let Some(Ok(line)) = pipe.incoming.next().await {
        let (id, mut replies) = match serde_json::from_str::<ClientFrame>(&line) {
            Ok(ClientFrame { id, request: Request::Hello { token, .. }, .. }) => {
                let welcome = Welcome { protocol: PROTOCOL, version: VERSION.into(), sender: sender.clone() };
                let checked = plane.auth.check(&token.0);
                known = checked.is_ok();
                (
                    id,
                    futures_util::stream::iter([checked.map(|()| Response::Welcome(welcome)).into()]).boxed(),
                )
            }
            Ok(ClientFrame { id, key, request }) if known => {
                (id, plane.dispatch(sender.clone(), key.unwrap_or_else(|| id::token(20)), request))
            }
            Ok(_) => return,
            Err(error) => {
                (0, futures_util::stream::iter([Reply::Refusal(Refusal::Invalid(error.to_string()))]).boxed())
            }
        };
        while let Some(reply) = replies.next().await {
            let frame = serde_json::to_string(&ServerFrame { id, reply }).expect("frames are plain data");
            if pipe.outgoing.send(frame).await.is_err() {
                return;
            }
        }
    }
}
