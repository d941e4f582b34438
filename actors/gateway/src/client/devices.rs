//! What a client does with devices, and as one.

use std::sync::Arc;

use futures_util::stream::BoxStream;
use perennial_net::Net;
use perennial_protocol::{CallId, session::Refusal, tool::Output};

use super::{Client, Route, ask, dial::Target, link::Link, mismatch};
use crate::wire::{Credential, Device, Invitation, Offer, Order, Paired, Reply, Request, Response, Scopes};

impl Client {
    /// A client of another machine's daemon. Without a token, all that it can do is [pair](Self::pair).
    pub fn remote(net: Net, address: &str, token: Option<Credential>) -> Result<Self, Refusal> {
        let link = Link { target: Target::web(net, address)?, token, environment: None };
        Ok(Self(Route::Linked(Arc::new(link))))
    }

    pub async fn devices(&self) -> Result<Vec<Device>, Refusal> {
        ask!(self, Request::Devices, Response::Devices(devices) => devices)
    }

    pub async fn invite(&self, name: &str, scopes: Scopes) -> Result<Invitation, Refusal> {
        ask!(self, Request::Invite { name: name.into(), scopes }, Response::Invited(invitation) => invitation)
    }

    pub async fn pair(&self, code: Credential) -> Result<Paired, Refusal> {
        ask!(self, Request::Pair { code }, Response::Paired(paired) => paired)
    }

    pub async fn revoke(&self, name: &str) -> Result<(), Refusal> {
        ask!(self, Request::Revoke { name: name.into() }, Response::Done => ())
    }

    pub fn lend(&self, offer: Offer) -> BoxStream<'static, Result<Order, Refusal>> {
        self.stream(
            Request::Lend(offer),
            |reply| if let Reply::Order(order) = reply { Some(order) } else { None },
        )
    }

    pub async fn deliver(&self, call: CallId, output: Output) -> Result<(), Refusal> {
        ask!(self, Request::Deliver { call, output: output.into() }, Response::Done => ())
    }
}
