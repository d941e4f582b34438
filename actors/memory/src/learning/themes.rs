//! Grouping notes that say much the same, and scoring each group. No I/O, and no model.

use std::collections::BTreeSet;

use perennial_protocol::services::memory::Theme;

use crate::curator::Recalls;

/// Notes belong together when this share of their terms is the same.
const SIMILAR: f64 = 0.4;
/// A theme must have come up this often, in notes and searches together, to be promoted.
const MIN_SIGHTINGS: usize = 4;
const HALF_LIFE_DAYS: f64 = 14.0;

const COMMON: &str = "about after all also and any are been before but can did for from had has have her his \
    into its not now our out she that the their them then there they this today was were what when which will \
    with would you your";

#[derive(Clone, Debug)]
pub struct Note {
    pub file: String,
    pub text: String,
    /// Counted from 1970.
    pub day: i64,
    terms: Terms,
}

impl Note {
    pub fn new(file: &str, text: &str, day: i64) -> Self {
        Self { file: file.into(), text: text.into(), day, terms: Terms::of(text) }
    }

    /// Whether it says much the same as something that is remembered already.
    pub fn is_among(&self, known: &[Terms]) -> bool {
        known.iter().any(|terms| self.terms.likeness(terms) >= SIMILAR)
    }

    fn is_in(&self, recalls: &Recalls) -> bool {
        let passage = recalls.text.trim_matches(|c: char| c.is_whitespace() || c == '…');
        recalls.file == self.file
            && !passage.is_empty()
            && (passage.contains(&self.text) || self.text.contains(passage))
    }
}

/// The words that carry a text's meaning. Scripts without spaces count by pairs of characters.
#[derive(Clone, Debug)]
pub struct Terms(BTreeSet<String>);

impl Terms {
    pub fn of(text: &str) -> Self {
        let mut terms = BTreeSet::new();
        for word in text.to_lowercase().split(|c: char| !c.is_alphanumeric()) {
            let letters: Vec<char> = word.chars().collect();
            if letters.iter().any(|c| *c >= '\u{2e80}') {
                terms.extend(letters.windows(2).map(String::from_iter));
            } else if letters.len() > 2 && !COMMON.split(' ').any(|common| common == word) {
                terms.insert(word.trim_end_matches('s').to_owned());
            }
        }
        Self(terms)
    }

    fn likeness(&self, other: &Self) -> f64 {
        let shared = self.0.intersection(&other.0).count();
        shared as f64 / (self.0.len() + other.0.len() - shared).max(1) as f64
    }
}

pub struct Group {
    /// Newest first. The first stands for them all, since it has the last word.
    pub notes: Vec<Note>,
    pub theme: Theme,
}

impl Group {
    pub fn deserves(&self, threshold: f64) -> bool {
        self.theme.score >= threshold && self.theme.notes + self.theme.recalls as usize >= MIN_SIGHTINGS
    }
}

/// The themes in `notes`, which come newest first. A note that stands alone and was never recalled is none.
pub fn find(notes: Vec<Note>, recalls: &[Recalls], today: i64) -> Vec<Group> {
    let mut clusters: Vec<Vec<Note>> = Vec::new();
    for note in notes {
        match clusters.iter_mut().find(|cluster| cluster[0].terms.likeness(&note.terms) >= SIMILAR) {
            Some(cluster) => cluster.push(note),
            None => clusters.push(vec![note]),
        }
    }
    let groups = clusters.into_iter().map(|notes| Group { theme: weigh(&notes, recalls, today), notes });
    let mut groups: Vec<_> =
        groups.filter(|group| group.theme.notes > 1 || group.theme.recalls > 0).collect();
    groups.sort_by(|a, b| b.theme.score.total_cmp(&a.theme.score));
    groups
}

fn weigh(notes: &[Note], recalls: &[Recalls], today: i64) -> Theme {
    let hits: Vec<_> =
        recalls.iter().filter(|recalls| notes.iter().any(|note| note.is_in(recalls))).collect();
    let count: u32 = hits.iter().map(|hit| hit.count).sum();
    let queries: BTreeSet<_> = hits.iter().flat_map(|hit| &hit.queries).collect();
    let days: BTreeSet<_> =
        hits.iter().flat_map(|hit| &hit.days).chain(notes.iter().map(|note| &note.day)).collect();
    let age = days.last().map_or(0, |latest| (today - **latest).max(0));
    let share = |amount: usize, full: usize| amount.min(full) as f64 / full as f64;

    let relevance = match count {
        0 => 0.5,
        _ => hits.iter().map(|hit| hit.total_score).sum::<f64>() / f64::from(count),
    };
    let frequency = share(notes.len() - 1 + count as usize, 4);
    let diversity = share(queries.len(), 3);
    let recency = 0.5_f64.powf(age as f64 / HALF_LIFE_DAYS);
    let recurrence = share(days.len(), 3);
    let richness = share(notes[0].terms.0.len(), 8);
    let score = 0.30 * relevance
        + 0.25 * frequency
        + 0.15 * diversity
        + 0.15 * recency
        + 0.10 * recurrence
        + 0.05 * richness;
    Theme { text: notes[0].text.clone(), notes: notes.len(), recalls: count, score }
}
