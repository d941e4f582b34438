//! Taking out of one request what a provider has refused. The session does the same to its history.

use std::sync::Arc;

use perennial_protocol::message::{Content, Message};
use perennial_protocol::model::{Repair, Request};

/// Whether there was anything to take out.
pub fn apply(repair: Repair, request: &mut Request) -> bool {
    let mut changed = false;
    for message in &mut request.messages {
        let mut mended = Message::clone(message);
        match (repair, &mut mended) {
            (Repair::DropOpaque, Message::Assistant(reply)) => {
                reply.opaque = None;
                reply.calls.iter_mut().for_each(|call| call.opaque = None);
            }
            (Repair::DropOpaque, _) => {}
            (Repair::DropImages, other) => put_in_words(other, |_| "[An image was left out.]".to_owned()),
        }
        if mended != ***message {
            (*message, changed) = (Arc::new(mended.into()), true);
        }
    }
    changed
}

/// Replaces each image, given its number, with a line of text.
pub fn put_in_words(message: &mut Message, words: impl Fn(usize) -> String) {
    let Content { text, images } = match message {
        Message::User(content) => content,
        Message::Tool(result) => &mut result.content,
        Message::Assistant(_) => return,
    };
    for number in 0..std::mem::take(images).len() {
        text.extend(["\n", &words(number)]);
    }
}
