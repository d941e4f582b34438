//! From candidates to one order. No I/O.
//!
//! A conversation spreads a subject over several messages, and an answer seldom repeats its question. So a
//! passage gains from its neighbours' scores, and from the best in its session.

use std::collections::BTreeMap;

use crate::{passage::Place, shelf::Candidate};

/// Below this cosine, two texts have nothing to do with each other.
pub const UNRELATED: f32 = 0.2;
/// What the nearest vector is worth, where the best match of words is worth 1.
const MEANING: f32 = 0.7;
/// By distance: the share of a neighbour's score that a passage gains.
const NEIGHBOURS: [(i64, f32); 4] = [(-2, 0.2), (-1, 0.3), (1, 0.1), (2, 0.2)];
const THREAD: f32 = 0.5;
/// BM25 favours the briefest remarks, which say the least. This power of the length takes some of that back.
const LENGTH: f32 = 0.25;
const USUAL_LENGTH: f32 = 30.0;
const ASIDE: f32 = 0.5;

/// Both lists come best first, and so does the result.
pub fn blend(by_words: &[Candidate], by_meaning: &[Candidate]) -> Vec<Candidate> {
    let mut found = BTreeMap::<Place, Candidate>::new();
    let mut add = |candidate: &Candidate, share: f32| {
        found.entry(candidate.place).or_insert(Candidate { score: 0.0, ..*candidate }).score += share;
    };
    for candidate in by_words {
        add(candidate, candidate.score / by_words[0].score);
    }
    // Each model has its own range of cosines, so they count from just below the last that was found.
    let floor = by_meaning.last().map_or(0.0, |last| last.score - 0.02);
    for candidate in by_meaning {
        add(candidate, MEANING * (candidate.score - floor) / (by_meaning[0].score - floor));
    }

    let in_context = |candidate: &Candidate| {
        let Place { thread, index } = candidate.place;
        let neighbours = NEIGHBOURS.iter().filter_map(|(distance, share)| {
            Some(share * found.get(&Place { thread, index: index.checked_add_signed(*distance)? })?.score)
        });
        let fellows = found.range(Place { thread, index: 0 }..=Place { thread, index: u64::MAX });
        let best = fellows.fold(0.0, |best, (_, fellow)| fellow.score.max(best));
        let length = if candidate.length == 0 { 1.0 } else { candidate.length as f32 / USUAL_LENGTH };
        let weight = length.powf(LENGTH) * if candidate.is_aside { ASIDE } else { 1.0 };
        Candidate {
            score: weight * (candidate.score + neighbours.sum::<f32>() + THREAD * best),
            ..*candidate
        }
    };
    let mut ranked: Vec<_> = found.values().map(in_context).collect();
    ranked.sort_by(|a, b| b.score.total_cmp(&a.score).then(b.serial.cmp(&a.serial)));
    ranked
}
