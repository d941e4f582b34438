//! Where to cut a history: a head and a tail that stay, and a middle that is summarised.

use perennial_config::compression::Compression;
use perennial_protocol::{Seq, message::Message};

use crate::machine::{History, Item, Part};

/// What is left of an old tool result.
const STUB_CHARS: usize = 200;
const STUB_TOKENS: u64 = 120;
/// Pruning is enough if it leaves less than this share of the threshold.
const ENOUGH: f64 = 0.6;

pub struct Cut {
    pub head_until: Seq,
    /// Empty if nothing is summarised.
    pub middle: Vec<Item>,
    pub tail_from: Seq,
    pub prune: Option<(Seq, usize)>,
}

impl Cut {
    /// Each overflow since the last reply halves the tail. On request, only the latest turn is kept.
    pub fn choose(history: &History, settings: &Compression, overflows: u32, is_requested: bool) -> Self {
        let (items, window) = (history.settled(), history.window());
        let threshold = window as f64 * settings.threshold;
        let room = (threshold as u64).saturating_sub(history.preamble()).max(window / 10);
        let keep = settings.keep_tokens.min(room / 3) >> overflows.min(8);
        let latest = history.opening().map_or(0, |item| item.seq);

        // The newest step always stays. Steps are cut whole, since a reply and its results share a number.
        let mut steps = items.chunk_by(|a, b| a.seq == b.seq).rev();
        let newest = steps.next().unwrap_or_default();
        let (mut tail_from, mut kept) = (newest.first().map_or(0, |item| item.seq), tokens(newest));
        for step in steps.take_while(|step| !is_requested || step[0].seq >= latest) {
            kept += tokens(step);
            if kept > keep {
                break;
            }
            tail_from = step[0].seq;
        }

        let first =
            items.first().filter(|item| item.part == Part::Opening && item.message.tokens() <= room / 10);
        let head_until = first.map_or(0, |item| item.seq);
        let is_between =
            |item: &&Item| item.seq > head_until && item.seq < tail_from && item.part != Part::Summary;
        let middle: Vec<Item> = items.iter().filter(is_between).cloned().collect();

        let results =
            |items: &[Item]| items.iter().filter(|item| matches!(**item.message, Message::Tool(_))).count();
        let saved = |item: &Item| match **item.message {
            Message::Tool(_) => item.message.tokens().saturating_sub(STUB_TOKENS),
            _ => 0,
        };
        let pruned = history.tokens().saturating_sub(middle.iter().map(saved).sum());
        if !is_requested && overflows == 0 && (pruned as f64) < threshold * ENOUGH {
            return Self { head_until, middle: Vec::new(), tail_from, prune: Some((tail_from, STUB_CHARS)) };
        }
        // A newest step that overflows by itself has its results cut to a character for each token of room.
        let is_too_large = overflows > 0 && tokens(newest) > keep;
        let prune =
            is_too_large.then(|| (Seq::MAX, (keep as usize / results(newest).max(1)).max(STUB_CHARS)));
        let is_only_the_request = middle.iter().all(|item| item.seq == latest);
        Self { head_until, middle: if is_only_the_request { Vec::new() } else { middle }, tail_from, prune }
    }
}

fn tokens(items: &[Item]) -> u64 {
    items.iter().map(|item| item.message.tokens()).sum()
}
