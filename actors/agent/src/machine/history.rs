//! The messages that the model sees, and how much of its window they fill.

use std::sync::Arc;

use perennial_protocol::{
    Seq,
    event::Compaction,
    message::{Content, Message, Reply, ToolCall},
    model::{Encoded, Repair},
    text,
    tool::Slots,
};
use serde::{Deserialize, Serialize};

#[derive(Default, Serialize, Deserialize)]
pub struct History {
    items: Vec<Item>,
    /// The latest summary, without what is rendered around it.
    pub summary: Option<String>,
    /// Our estimates of the system prompt with the tools, and of the messages.
    preamble: u64,
    messages: u64,
    /// The size of the last request, as the provider counted it and as we estimated it.
    measured: Option<(u64, u64)>,
    described_window: u64,
    /// From a refusal, where the model's description was wrong.
    learned_window: Option<u64>,
    /// The size just after the last compaction.
    floor: u64,
    has_overflowed: bool,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Item {
    /// Results have that of the reply that called for them, so no cut can part them from it.
    pub seq: Seq,
    pub part: Part,
    pub message: Arc<Encoded<Message>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Part {
    /// The request that began a turn.
    Opening,
    Steering,
    Summary,
    Other,
}

impl History {
    pub fn items(&self) -> &[Item] {
        &self.items
    }

    /// Without a last reply whose calls are still open.
    pub fn settled(&self) -> &[Item] {
        match self.items.split_last() {
            Some((last, rest)) if matches!(&**last.message, Message::Assistant(it) if !it.calls.is_empty()) => {
                rest
            }
            _ => &self.items,
        }
    }

    /// The request that began the latest turn, unless that turn lies behind the summary.
    pub fn opening(&self) -> Option<&Item> {
        self.items
            .iter()
            .rev()
            .take_while(|item| item.part != Part::Summary)
            .find(|item| item.part == Part::Opening)
    }

    /// The provider's last count, and an estimate of only what came after it.
    pub fn tokens(&self) -> u64 {
        let estimate = self.preamble + self.messages;
        self.measured
            .map_or(estimate, |(counted, then)| counted.saturating_add(estimate.saturating_sub(then)))
    }

    pub fn preamble(&self) -> u64 {
        self.preamble
    }

    pub fn window(&self) -> u64 {
        self.learned_window.map_or(self.described_window, |learned| learned.min(self.described_window))
    }

    /// Whether it fills more than this share of the window, and a compaction could change that.
    /// It must have grown since the last one, or compactions that do little would never end.
    pub fn fills(&self, share: f64) -> bool {
        let (tokens, window) = (self.tokens(), self.window());
        let is_large = tokens as f64 > window as f64 * share && tokens > self.floor + window / 10;
        self.has_overflowed || (window > 0 && is_large)
    }

    pub(super) fn push(&mut self, seq: Seq, part: Part, message: Message) {
        self.messages += message.tokens();
        self.items.push(Item { seq, part, message: Arc::new(message.into()) });
    }

    /// Adds to the newest message, which has not been sent yet.
    pub(super) fn extend_last(&mut self, more: &str) {
        let Some(last) = self.items.pop_if(|_| !more.is_empty()) else { return };
        let mut message = Message::clone(&last.message);
        self.messages -= message.tokens();
        content_of(&mut message).into_iter().for_each(|content| content.text.push_str(more));
        self.push(last.seq, last.part, message);
    }

    pub(super) fn seed(&mut self, seq: Seq, messages: &[Message]) {
        for message in messages {
            let part = if matches!(message, Message::User(_)) { Part::Opening } else { Part::Other };
            self.push(seq, part, message.clone());
        }
    }

    pub(super) fn set_preamble(&mut self, tokens: u64) {
        self.preamble = tokens;
        self.measured = None;
    }

    pub(super) fn set_window(&mut self, tokens: u64) {
        if std::mem::replace(&mut self.described_window, tokens) != tokens {
            self.forget_window();
        }
    }

    pub(super) fn forget_window(&mut self) {
        self.learned_window = None;
    }

    pub(super) fn measure(&mut self, counted: u64) {
        self.measured = (counted > 0).then_some((counted, self.preamble + self.messages));
    }

    pub(super) fn overflowed(&mut self, window: Option<u64>) {
        // A request that was known to be too large says nothing new of the window.
        let guess = (self.tokens() <= self.window()).then(|| self.tokens() * 3 / 4);
        self.learned_window = window.or(guess).or(self.learned_window);
        self.has_overflowed = true;
    }

    pub(super) fn undo(&mut self, from: Seq) {
        self.items.retain(|item| item.seq < from);
        self.recount();
        self.floor = self.floor.min(self.tokens());
    }

    pub(super) fn repair(&mut self, repair: Repair) {
        self.rewrite(Seq::MAX, |message| match (repair, message) {
            (Repair::DropOpaque, Message::Assistant(reply)) => {
                let calls = reply.calls.drain(..).map(|call| ToolCall { opaque: None, ..call }).collect();
                *reply = Reply { text: std::mem::take(&mut reply.text), calls, ..Reply::default() };
            }
            (Repair::DropImages, message) => content_of(message).into_iter().for_each(drop_images),
            (Repair::DropOpaque, _) => {}
        });
    }

    pub(super) fn compact(&mut self, compaction: &Compaction, slots: &Slots) {
        if let Some(summary) = &compaction.summary {
            let latest = self.opening().map_or(Seq::MAX, |item| item.seq);
            let is_request =
                |item: &Item| item.seq >= latest && matches!(item.part, Part::Opening | Part::Steering);
            let head_until = compaction.head_until.min(latest - 1);
            self.items.retain(|item| {
                let is_kept = item.seq <= head_until || item.seq >= compaction.tail_from || is_request(item);
                is_kept && item.part != Part::Summary
            });
            let message = Arc::new(Message::User(render(summary, slots).into()).into());
            let place = self.items.partition_point(|item| item.seq <= head_until);
            self.items.insert(place, Item { seq: head_until, part: Part::Summary, message });
            self.summary = Some(summary.clone());
        }
        let (before, chars) = compaction.prune.unwrap_or_default();
        self.rewrite(before, |message| {
            if let Message::Tool(result) = message {
                result.content.text = text::abridge(&result.content.text, chars).into_owned();
                drop_images(&mut result.content);
            }
        });
        self.has_overflowed = false;
        self.floor = self.tokens();
    }

    fn rewrite(&mut self, before: Seq, change: impl Fn(&mut Message)) {
        for item in self.items.iter_mut().filter(|item| item.seq < before) {
            let mut message = Message::clone(&item.message);
            change(&mut message);
            if message != **item.message {
                item.message = Arc::new(message.into());
            }
        }
        self.recount();
    }

    fn recount(&mut self) {
        self.messages = self.items.iter().map(|item| item.message.tokens()).sum();
        self.measured = None;
    }
}

fn render(summary: &str, slots: &Slots) -> String {
    let mut text = format!(
        "[A summary of earlier messages. What it calls done is done; the latest request follows it.]\n{summary}"
    );
    if let Some(todo) =
        slots.get("todo").and_then(|todo| todo["text"].as_str()).filter(|todo| !todo.is_empty())
    {
        text.extend(["\n\n## Todo list\n", todo]);
    }
    text
}

fn content_of(message: &mut Message) -> Option<&mut Content> {
    match message {
        Message::User(content) => Some(content),
        Message::Tool(result) => Some(&mut result.content),
        Message::Assistant(_) => None,
    }
}

fn drop_images(content: &mut Content) {
    if !std::mem::take(&mut content.images).is_empty() {
        content.text.push_str("\n[An image was here, and has been removed.]");
    }
}
