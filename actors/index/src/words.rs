//! Turning text into terms, alike for passages and for queries.
//!
//! Scripts that put no spaces between words are read in overlapping pairs of characters, which needs no
//! dictionary. So is Korean, whose words carry their particles.

use std::collections::BTreeSet;

use icu_normalizer::ComposingNormalizerBorrowed;
use tantivy::tokenizer::{
    AsciiFoldingFilter, Language, LowerCaser, PreTokenizedStream, PreTokenizedString, RemoveLongFilter,
    Stemmer, StopWordFilter, TextAnalyzer, Token, TokenStream, Tokenizer,
};

/// A longer run of letters is data, not a word.
const MAX_WORD_BYTES: usize = 256;

/// A query drops these, unless it has nothing else.
const COMMON: &str = "a about an and any are as at be been but by can could d did do does for from had has \
    have he her him his how i if in into is it its ll m me my of on or our re s she should so t that the \
    their them then there these they this those to us ve was we were what when where which who whom why \
    will with would you your";

/// For passages.
pub fn analyzer() -> TextAnalyzer {
    pipeline(Splitter { every_character: true }, "")
}

/// What to look for.
pub fn terms(query: &str) -> BTreeSet<String> {
    let without = |dropped| {
        let mut terms = BTreeSet::new();
        let mut analyzer = pipeline(Splitter { every_character: false }, dropped);
        analyzer.token_stream(query).process(&mut |token| _ = terms.insert(token.text.clone()));
        terms
    };
    Some(without(COMMON)).filter(|terms| !terms.is_empty()).unwrap_or_else(|| without(""))
}

fn pipeline(splitter: Splitter, dropped: &str) -> TextAnalyzer {
    TextAnalyzer::builder(splitter)
        .filter(RemoveLongFilter::limit(MAX_WORD_BYTES))
        .filter(LowerCaser)
        .filter(StopWordFilter::remove(dropped.split_whitespace().map(String::from)))
        .filter(AsciiFoldingFilter)
        .filter(Stemmer::new(Language::English))
        .build()
}

#[derive(Clone)]
struct Splitter {
    /// Besides pairs, so that a query of one character finds it inside a longer run.
    every_character: bool,
}

#[derive(PartialEq)]
enum Class {
    Gap,
    Spaced,
    Unspaced,
}

fn class(character: char) -> Class {
    match character {
        // Pictures are words too.
        '\u{2600}'..='\u{27bf}' | '\u{1f300}'..='\u{1faff}' => Class::Unspaced,
        // Thai, Lao, Burmese and Khmer, with their marks.
        '\u{e00}'..='\u{eff}' | '\u{1000}'..='\u{109f}' | '\u{1780}'..='\u{17ff}' => Class::Unspaced,
        _ if !character.is_alphanumeric() => Class::Gap,
        // Hangul, kana and Han.
        '\u{1100}'..='\u{11ff}'
        | '\u{2e80}'..='\u{9fff}'
        | '\u{ac00}'..='\u{d7ff}'
        | '\u{f900}'..='\u{faff}'
        | '\u{20000}'..='\u{3ffff}' => Class::Unspaced,
        _ => Class::Spaced,
    }
}

impl Tokenizer for Splitter {
    type TokenStream<'a> = PreTokenizedStream;

    fn token_stream(&mut self, text: &str) -> PreTokenizedStream {
        let characters: Vec<_> = ComposingNormalizerBorrowed::new_nfkc().normalize(text).chars().collect();
        let mut tokens = Vec::new();
        let mut add = |word: &[char]| {
            tokens.push(Token { text: word.iter().collect(), position: tokens.len(), ..Token::default() });
        };
        for run in characters.chunk_by(|a, b| class(*a) == class(*b)) {
            match class(run[0]) {
                Class::Gap => {}
                Class::Spaced => add(run),
                Class::Unspaced => {
                    run.windows(2).for_each(&mut add);
                    if self.every_character || run.len() == 1 {
                        run.chunks(1).for_each(&mut add);
                    }
                }
            }
        }
        PreTokenizedString { text: String::new(), tokens }.into()
    }
}
