//! How each service's queries travel.

use perennial_protocol::services::{
    Query, access::AccessQuery, cron::CronQuery, jobs::JobsQuery, memory::MemoryQuery, search::SearchQuery,
};

use crate::wire::{Request, Response};

/// A query that the control protocol carries.
pub trait Routed: Query {
    fn request(self) -> Request;
    fn answer(response: Response) -> Option<Self::Answer>;
}

macro_rules! route {
    ($($query:ty => $variant:ident),*) => {$(
        impl Routed for $query {
            fn request(self) -> Request {
                Request::$variant(self.into())
            }

            fn answer(response: Response) -> Option<Self::Answer> {
                if let Response::$variant(answer) = response { Some(*answer) } else { None }
            }
        }
    )*};
}

route!(CronQuery => Cron, JobsQuery => Jobs, MemoryQuery => Memory, SearchQuery => Search, AccessQuery => Access);
