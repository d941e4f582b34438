//! What the index holds: passages, their vectors, and a mark for how far each session has been read.
//!
//! All three share one index, so one commit changes them together and one deletion removes them all.

use std::collections::BTreeMap;

use perennial_protocol::store::encode;
use serde::{Deserialize, Serialize};
use tantivy::{
    TantivyDocument, Term,
    schema::{
        FAST, Field, INDEXED, IndexRecordOption, STORED, STRING, Schema, TextFieldIndexing, TextOptions,
    },
};

use crate::{
    meaning::Vector,
    passage::Passage,
    sources::{
        notes::Seen,
        sessions::{Cursor, Mark},
    },
};

/// Raise it when documents or terms change: older indexes are then rebuilt.
pub const FORMAT: u32 = 1;
pub const TOKENIZER: &str = "words";
pub const PASSAGE: &str = "passage";
pub const VECTOR: &str = "vector";

/// How far the index has come. It is part of each commit.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Progress {
    pub format: u32,
    /// Differs after a rebuild.
    pub generation: String,
    pub cursor: Option<Cursor>,
    /// By their path under the home.
    pub notes: BTreeMap<String, Seen>,
    /// The last number given to a passage or a thread.
    pub serial: u64,
    /// What made the vectors.
    pub embedder: String,
    /// Passages up to this number have theirs.
    pub embedded: u64,
}

#[derive(Clone, Copy)]
pub struct Fields {
    /// [`PASSAGE`], [`VECTOR`], or the stream that a mark is for.
    pub kind: Field,
    pub origin: Field,
    /// A passage's serial, to fetch it by.
    pub id: Field,
    pub text: Field,
    pub stored: Field,
    pub seq: Field,
    serial: Field,
    thread: Field,
    index: Field,
    audience: Field,
    aside: Field,
    vector: Field,
}

impl Fields {
    pub fn schema() -> (Schema, Self) {
        let words = TextFieldIndexing::default()
            .set_tokenizer(TOKENIZER)
            .set_index_option(IndexRecordOption::WithFreqs);
        let mut schema = Schema::builder();
        let fields = Self {
            kind: schema.add_text_field("kind", STRING),
            origin: schema.add_text_field("origin", STRING),
            id: schema.add_u64_field("id", INDEXED),
            text: schema.add_text_field("text", TextOptions::default().set_indexing_options(words)),
            stored: schema.add_bytes_field("stored", STORED),
            seq: schema.add_u64_field("seq", FAST),
            serial: schema.add_u64_field("serial", FAST),
            thread: schema.add_u64_field("thread", FAST),
            index: schema.add_u64_field("index", FAST),
            audience: schema.add_text_field("audience", FAST),
            aside: schema.add_u64_field("aside", FAST),
            vector: schema.add_u64_field("vector", FAST),
        };
        (schema.build(), fields)
    }

    pub fn of_kind(&self, kind: &str) -> Term {
        Term::from_field_text(self.kind, kind)
    }

    pub fn passage(&self, serial: u64, passage: &Passage) -> TantivyDocument {
        let mut document = self.about(PASSAGE, serial, passage);
        document.add_u64(self.id, serial);
        document.add_text(self.text, &passage.text);
        document.add_bytes(self.stored, &encode(passage));
        document
    }

    pub fn vector(&self, serial: u64, passage: &Passage, vector: &Vector) -> TantivyDocument {
        let mut document = self.about(VECTOR, serial, passage);
        vector.packed().for_each(|word| document.add_u64(self.vector, word));
        document
    }

    pub fn mark(&self, stream: &str, mark: &Mark) -> TantivyDocument {
        let mut document = TantivyDocument::new();
        document.add_text(self.kind, stream);
        document.add_text(self.origin, stream);
        document.add_bytes(self.stored, &encode(mark));
        document
    }

    fn about(&self, kind: &str, serial: u64, passage: &Passage) -> TantivyDocument {
        let mut document = TantivyDocument::new();
        document.add_text(self.kind, kind);
        document.add_text(self.origin, passage.origin());
        document.add_text(self.audience, serde_json::to_string(&passage.audience).expect("plain data"));
        document.add_u64(self.seq, passage.seq());
        document.add_u64(self.serial, serial);
        document.add_u64(self.thread, passage.place.thread);
        document.add_u64(self.index, passage.place.index);
        document.add_u64(self.aside, passage.is_aside.into());
        document
    }
}
