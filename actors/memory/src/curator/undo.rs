//! Taking a change back, and keeping whatever was written after it.

use perennial_protocol::{services::memory::ChangeState, session::Refusal};
use similar::TextDiff;

use super::{Draft, History, history::Item};
use crate::{disk::File, memory::Layout};

/// The change with this id, or else the latest that still stands and is not itself an undo.
pub fn choose(history: &History, id: Option<u64>) -> Result<&Item, Refusal> {
    let stands = |item: &&Item| item.change.state == ChangeState::Applied;
    let Some(id) = id else {
        let latest = history.items.iter().filter(stands).rfind(|item| item.undoes.is_none());
        return latest.ok_or_else(|| Refusal::NotFound("there is no change to undo".into()));
    };
    match history.get(id)? {
        item if stands(&item) => Ok(item),
        item => Err(Refusal::Failed(format!("change {id} is {}, so it cannot be undone", item.change.state))),
    }
}

pub fn plan(item: &Item, draft: &mut Draft) -> Result<String, Refusal> {
    let id = item.change.id;
    for (path, before, after) in Draft::of(draft.root().into(), &item.writes)?.changed() {
        let data = |file: &Option<File>| file.as_ref().map(|file| file.data.clone());
        let now = draft.file(path)?;
        if data(now) == data(after) || data(now) == data(before) {
            now.clone_from(before);
            continue;
        }
        let now = draft.text(path)?;
        let merged = plain(before).zip(plain(after)).and_then(|(old, new)| match Layout::of(path) {
            Some(layout) => revert_entries(layout, &old, &new, &now),
            None if before.is_some() && after.is_some() => revert_lines(&old, &new, now),
            None => None,
        });
        let conflict = || {
            Refusal::Failed(format!(
                "what change {id} wrote in {path} has been edited since; undo the later change first, or \
                 edit the file (`memory diff {id}` shows what it did)"
            ))
        };
        draft.write(path, merged.ok_or_else(conflict)?)?;
    }
    Ok(format!("undo {id}: {}", item.change.summary))
}

fn plain(file: &Option<File>) -> Option<String> {
    let text = file.as_ref().map_or(Some(""), File::as_str)?;
    Some(text.trim_start_matches('\u{feff}').replace("\r\n", "\n"))
}

fn revert_entries(layout: Layout, before: &str, after: &str, now: &str) -> Option<String> {
    let (before, after, mut now) = (layout.split(before), layout.split(after), layout.split(now));
    let mut place = now.len();
    for added in after.iter().filter(|entry| !before.contains(entry)) {
        place = now.iter().position(|entry| entry == added)?;
        now.remove(place);
    }
    let lost: Vec<_> =
        before.into_iter().filter(|entry| !after.contains(entry) && !now.contains(entry)).collect();
    now.splice(place..place, lost);
    Some(layout.join(&now))
}

/// Puts back each changed run of lines, where it and its neighbours are still found exactly once.
fn revert_lines(before: &str, after: &str, mut now: String) -> Option<String> {
    let lines = |text| str::split_inclusive(text, '\n').collect::<Vec<_>>();
    let (old, new) = (lines(before), lines(after));
    for hunk in TextDiff::from_slices(&old, &new).grouped_ops(1) {
        let (first, last) = (hunk.first()?, hunk.last()?);
        let was = old[first.old_range().start..last.old_range().end].concat();
        let became = new[first.new_range().start..last.new_range().end].concat();
        if now.matches(&became).count() != 1 {
            return None;
        }
        now = now.replace(&became, &was);
    }
    Some(now)
}
