//! The index on disk.

mod folder;
mod heap;
mod scan;
mod schema;
mod write;

use perennial_protocol::{StreamId, store::decode};
use serde::de::DeserializeOwned;
use tantivy::{
    DocAddress, DocSet, Searcher, TantivyDocument, Term,
    schema::{IndexRecordOption, Value},
};

use self::schema::Fields;
pub use self::{
    folder::{Folder, Stamp},
    scan::{Candidate, Filter},
    schema::Progress,
    write::{Batch, Edit},
};
use crate::{error::Result, passage::Passage, sources::sessions::Mark};

/// The index as of one commit. It stays whole, whatever is written later. Its methods block.
pub struct Shelf {
    searcher: Searcher,
    fields: Fields,
    pub progress: Progress,
}

impl Shelf {
    pub fn passage(&self, serial: u64) -> Result<Option<Passage>> {
        self.stored(&Term::from_field_u64(self.fields.id, serial))
    }

    pub fn mark(&self, stream: &StreamId) -> Result<Option<Mark>> {
        self.stored(&self.fields.of_kind(stream.as_str()))
    }

    /// The one living document that has this term.
    fn stored<T: DeserializeOwned>(&self, term: &Term) -> Result<Option<T>> {
        for (ordinal, segment) in (0..).zip(self.searcher.segment_readers()) {
            let postings =
                segment.inverted_index(term.field())?.read_postings(term, IndexRecordOption::Basic)?;
            let Some(postings) = postings else { continue };
            if let Some(doc) = documents(postings).find(|doc| !segment.is_deleted(*doc)) {
                let document: TantivyDocument = self.searcher.doc(DocAddress::new(ordinal, doc))?;
                let data = document.get_first(self.fields.stored).and_then(|value| value.as_bytes());
                return Ok(Some(decode(data.unwrap_or_default())?));
            }
        }
        Ok(None)
    }
}

fn documents(mut set: impl DocSet) -> impl Iterator<Item = u32> {
    std::iter::successors(Some(set.doc()), move |doc| (*doc != tantivy::TERMINATED).then(|| set.advance()))
        .take_while(|doc| *doc != tantivy::TERMINATED)
}
