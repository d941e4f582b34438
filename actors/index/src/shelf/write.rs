//! Changing the index. A writer lives for one batch.

use std::ops::Bound;

use perennial_protocol::Seq;
use tantivy::{
    Index, IndexWriter, SegmentReader, Term,
    index::SegmentId,
    indexer::{IndexWriterOptions, LogMergePolicy, MergePolicy, NoMergePolicy},
    query::{BooleanQuery, RangeQuery, TermQuery},
    schema::IndexRecordOption,
};

use super::{
    heap,
    schema::{Fields, Progress, TOKENIZER, VECTOR},
};
use crate::{
    meaning::Vector,
    passage::{Passage, Place},
    sources::sessions::Mark,
    words,
};

/// A batch is written once it holds about this much.
const BATCH_BYTES: usize = 16 << 20;
/// What a passage takes in memory besides its text.
const PASSAGE_BYTES: usize = 300;
/// The least that tantivy accepts.
const WRITER_BYTES: usize = 15_000_000;

pub enum Edit {
    Add(u64, Passage),
    Embed(u64, Passage, Vector),
    /// In place of the stream's earlier mark, if it has one.
    Mark {
        stream: String,
        mark: Mark,
        replaces: bool,
    },
    /// All of a session or a file.
    Remove(String),
    /// What a session holds from this event on.
    Truncate(String, Seq),
    RemoveVectors,
}

/// Edits, and the progress that holds after them.
pub struct Batch {
    pub progress: Progress,
    pub edits: Vec<Edit>,
    bytes: usize,
}

impl Batch {
    pub fn new(progress: Progress) -> Self {
        Self { progress, edits: Vec::new(), bytes: 0 }
    }

    pub fn is_full(&self) -> bool {
        self.bytes >= BATCH_BYTES
    }

    /// The first place in a new thread.
    pub fn thread(&mut self) -> Place {
        Place { thread: self.next_serial(), index: 0 }
    }

    pub fn add(&mut self, passage: Passage) {
        self.bytes += PASSAGE_BYTES + passage.text.len();
        let serial = self.next_serial();
        self.edits.push(Edit::Add(serial, passage));
    }

    fn next_serial(&mut self) -> u64 {
        self.progress.serial += 1;
        self.progress.serial
    }

    pub(super) fn commit(self, index: &Index) -> tantivy::Result<()> {
        heap::returning_memory(|| self.write(index))
    }

    fn write(self, index: &Index) -> tantivy::Result<()> {
        index.tokenizers().register(TOKENIZER, words::analyzer());
        let options = IndexWriterOptions::builder()
            .num_worker_threads(1)
            .num_merge_threads(1)
            .memory_budget_per_thread(WRITER_BYTES + 2 * self.bytes)
            .build();
        let mut writer: IndexWriter = index.writer_with_options(options)?;
        writer.set_merge_policy(Box::new(NoMergePolicy));

        let fields = Fields::schema().1;
        self.edits.into_iter().try_for_each(|edit| apply(&writer, &fields, edit))?;
        let mut commit = writer.prepare_commit()?;
        commit.set_payload(&serde_json::to_string(&self.progress)?);
        commit.commit()?;

        while let Some(segments) = next_merge(index)? {
            writer.merge(&segments).wait()?;
        }
        writer.garbage_collect_files().wait()?;
        writer.wait_merging_threads()
    }
}

fn apply(writer: &IndexWriter, fields: &Fields, edit: Edit) -> tantivy::Result<()> {
    let origin = |name: &str| Term::from_field_text(fields.origin, name);
    let _opstamp = match edit {
        Edit::Add(serial, passage) => writer.add_document(fields.passage(serial, &passage))?,
        Edit::Embed(serial, passage, vector) => {
            writer.add_document(fields.vector(serial, &passage, &vector))?
        }
        Edit::Mark { stream, mark, replaces } => {
            if replaces {
                writer.delete_term(fields.of_kind(&stream));
            }
            writer.add_document(fields.mark(&stream, &mark))?
        }
        Edit::Remove(name) => writer.delete_term(origin(&name)),
        Edit::Truncate(name, from) => {
            let later =
                RangeQuery::new(Bound::Included(Term::from_field_u64(fields.seq, from)), Bound::Unbounded);
            let within = TermQuery::new(origin(&name), IndexRecordOption::Basic);
            writer
                .delete_query(Box::new(BooleanQuery::intersection(vec![Box::new(within), Box::new(later)])))?
        }
        Edit::RemoveVectors => writer.delete_term(fields.of_kind(VECTOR)),
    };
    Ok(())
}

/// A deleted passage stays on disk until its segment is rewritten, so that is never put off.
fn next_merge(index: &Index) -> tantivy::Result<Option<Vec<SegmentId>>> {
    let segments = index.searchable_segment_metas()?;
    if let Some(candidate) = LogMergePolicy::default().compute_merge_candidates(&segments).pop() {
        return Ok(Some(candidate.0));
    }
    for segment in segments.into_iter().filter(|segment| segment.has_deletes()) {
        let reader = SegmentReader::open(&index.segment(segment))?;
        let serials = reader.fast_fields().u64("serial")?;
        if (0..reader.max_doc()).any(|doc| reader.is_deleted(doc) && serials.first(doc).is_some()) {
            return Ok(Some(vec![reader.segment_id()]));
        }
    }
    Ok(None)
}
