//! The actor that owns every connection. When it dies they drop, and clients connect again.

use axum::serve::Listener;
use perennial_supervisor::Context;
use ractor::{Actor, ActorProcessingErr, ActorRef};

use crate::{Control, connection, socket, wire::MAX_FRAME_BYTES};

#[derive(Clone)]
pub(crate) struct Gateway(pub Control);

impl Actor for Gateway {
    type Msg = ();
    type State = ();
    type Arguments = Context;

    async fn pre_start(&self, _: ActorRef<()>, context: Context) -> Result<(), ActorProcessingErr> {
        self.0.claim()?;
        let plane = self.0.0.clone();
        let mut local = plane.doors.local()?;
        context.clone().spawn(async move {
            loop {
                let (stream, _) = Listener::accept(&mut local).await;
                let pipe = socket::pipe(stream, MAX_FRAME_BYTES);
                context.spawn(connection::serve(plane.clone(), context.clone(), pipe));
            }
        });
        Ok(())
    }

    async fn post_stop(&self, _: ActorRef<()>, (): &mut ()) -> Result<(), ActorProcessingErr> {
        let plane = &self.0.0;
        Ok(plane.doors.close(&plane.env.config().home)?)
    }
}
