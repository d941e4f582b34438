//! Finding the passages nearest to a query, among those that its sender may see.

use std::collections::{BTreeSet, HashMap};

use perennial_protocol::{Seq, envelope::Sender};
use tantivy::{
    DocId, SegmentReader, Term,
    columnar::{Column, StrColumn},
    fieldnorm::FieldNormReader,
    query::{Bm25StatisticsProvider, BooleanQuery, EnableScoring, Query},
    schema::{Field, IndexRecordOption},
};

use super::{
    Shelf, documents,
    schema::{PASSAGE, VECTOR},
};
use crate::{
    error::Result,
    meaning::Vector,
    passage::{Audience, Place},
};

/// How many passages each kind of scan puts forward.
const CANDIDATES: usize = 100;
/// Of a long query, the rarest terms are used.
const MAX_TERMS: usize = 32;

pub struct Filter {
    pub sender: Sender,
    pub agent: Option<String>,
    /// A thread whose events are passed over from this one on.
    pub except: Option<(u64, Seq)>,
}

#[derive(Clone, Copy, Debug)]
pub struct Candidate {
    pub serial: u64,
    pub place: Place,
    pub score: f32,
    /// In terms; 0 if it was found by meaning.
    pub length: u32,
    pub is_aside: bool,
}

impl Shelf {
    /// The best by BM25, best first.
    pub fn by_words(&self, words: &BTreeSet<String>, filter: &Filter) -> Result<Vec<Candidate>> {
        let mut terms = Vec::new();
        for term in words.iter().map(|word| Term::from_field_text(self.fields.text, word)) {
            terms.push((self.searcher.doc_freq(&term)?, term));
        }
        terms.retain(|(passages, _)| *passages > 0);
        terms.sort();
        let terms = terms.into_iter().take(MAX_TERMS).map(|(_, term)| term).collect();
        let scoring = EnableScoring::enabled_from_statistics_provider(self, &self.searcher);
        let weight = BooleanQuery::new_multiterms_query(terms).weight(scoring)?;

        let mut best = Best { floor: 0.0, found: Vec::new() };
        // Of equals the first stays, and the later segments tend to be the newer.
        for segment in self.searcher.segment_readers().iter().rev() {
            let Some(mut columns) = Columns::open(segment, self.fields.text, filter)? else { continue };
            weight.for_each_pruning(best.floor, segment, &mut |doc, score| {
                best.offer(&mut columns, doc, score)
            })?;
        }
        Ok(best.found)
    }

    /// The nearest by cosine above `floor`, best first.
    pub fn by_meaning(&self, query: &Vector, floor: f32, filter: &Filter) -> Result<Vec<Candidate>> {
        let (kind, mut best) = (self.fields.of_kind(VECTOR), Best { floor, found: Vec::new() });
        for segment in self.searcher.segment_readers() {
            let postings =
                segment.inverted_index(kind.field())?.read_postings(&kind, IndexRecordOption::Basic)?;
            let Some((postings, mut columns)) =
                postings.zip(Columns::open(segment, self.fields.text, filter)?)
            else {
                continue;
            };
            let vectors = segment.fast_fields().u64("vector")?;
            for doc in documents(postings) {
                best.offer(&mut columns, doc, query.cosine(vectors.values_for_doc(doc)));
            }
        }
        Ok(best.found)
    }
}

/// Vectors and marks are documents too, and must not count as passages without words.
impl Bm25StatisticsProvider for Shelf {
    fn total_num_tokens(&self, field: Field) -> tantivy::Result<u64> {
        self.searcher.total_num_tokens(field)
    }

    fn total_num_docs(&self) -> tantivy::Result<u64> {
        self.searcher.doc_freq(&self.fields.of_kind(PASSAGE))
    }

    fn doc_freq(&self, term: &Term) -> tantivy::Result<u64> {
        self.searcher.doc_freq(term)
    }
}

struct Best {
    /// The score to beat.
    floor: f32,
    found: Vec<Candidate>,
}

impl Best {
    /// Returns the new floor.
    fn offer(&mut self, columns: &mut Columns, doc: DocId, score: f32) -> f32 {
        if score > self.floor
            && let Some(candidate) = columns.candidate(doc, score)
        {
            self.found.insert(self.found.partition_point(|better| better.score >= score), candidate);
            self.found.truncate(CANDIDATES);
            self.floor = self.found.get(CANDIDATES - 1).map_or(self.floor, |last| last.score);
        }
        self.floor
    }
}

/// What one segment tells of its documents without reading them.
struct Columns<'a> {
    segment: &'a SegmentReader,
    filter: &'a Filter,
    audiences: StrColumn,
    /// Whether each audience met so far includes the sender.
    verdicts: HashMap<u64, bool>,
    lengths: FieldNormReader,
    serial: Column<u64>,
    thread: Column<u64>,
    index: Column<u64>,
    seq: Column<u64>,
    aside: Column<u64>,
}

impl<'a> Columns<'a> {
    fn open(segment: &'a SegmentReader, text: Field, filter: &'a Filter) -> Result<Option<Self>> {
        let columns = segment.fast_fields();
        let Some(audiences) = columns.str("audience")? else { return Ok(None) };
        Ok(Some(Self {
            segment,
            filter,
            audiences,
            verdicts: HashMap::new(),
            lengths: segment.get_fieldnorms_reader(text)?,
            serial: columns.u64("serial")?,
            thread: columns.u64("thread")?,
            index: columns.u64("index")?,
            seq: columns.u64("seq")?,
            aside: columns.u64("aside")?,
        }))
    }

    /// Nothing, if the filter keeps it out.
    fn candidate(&mut self, doc: DocId, score: f32) -> Option<Candidate> {
        if self.segment.is_deleted(doc) || !self.is_visible(self.audiences.ords().first(doc)?) {
            return None;
        }
        let (place, seq) =
            (Place { thread: self.thread.first(doc)?, index: self.index.first(doc)? }, self.seq.first(doc)?);
        if self.filter.except.is_some_and(|(thread, from)| thread == place.thread && seq >= from) {
            return None;
        }
        let (serial, is_aside) = (self.serial.first(doc)?, self.aside.first(doc)? != 0);
        Some(Candidate { serial, place, score, length: self.lengths.fieldnorm(doc), is_aside })
    }

    fn is_visible(&mut self, audience: u64) -> bool {
        let Filter { sender, agent, .. } = self.filter;
        *self.verdicts.entry(audience).or_insert_with(|| {
            let mut json = String::new();
            self.audiences.ord_to_str(audience, &mut json).expect("the column's checksum was good");
            let audience: Audience = serde_json::from_str(&json).expect("the index is in this format");
            audience.includes(sender, agent.as_deref())
        })
    }
}
