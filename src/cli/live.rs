//! The live tree of sub-agents.

use std::collections::HashMap;
use std::sync::Arc;

use jiff::Timestamp;
use perennial_protocol::{SessionId, session::Progress, text};

use super::output;

/// A wider tree ends in a count, so that it fits on a screen.
const MAX_LINES: usize = 12;

/// The sub-agents that are at work.
#[derive(Default)]
pub struct Children(HashMap<SessionId, Arc<Progress>>);

impl Children {
    pub fn update(&mut self, progress: Arc<Progress>) {
        match progress.ended {
            Some(_) => self.remove(&progress.session),
            None => drop(self.0.insert(progress.session.clone(), progress)),
        }
    }

    pub fn remove(&mut self, child: &SessionId) {
        self.0.remove(child);
    }

    /// A line for each, under its parent, oldest first.
    pub fn lines(&self) -> Vec<String> {
        let mut lines = Vec::new();
        self.draw(|child| !self.0.contains_key(&child.parent), "", &mut lines);
        if self.0.len() > lines.len() {
            lines.push(format!("… and {} more", self.0.len() - lines.len()));
        }
        lines
    }

    fn draw(&self, belongs: impl Fn(&Progress) -> bool, indent: &str, lines: &mut Vec<String>) {
        let mut siblings: Vec<_> = self.0.values().filter(|child| belongs(child)).collect();
        siblings.sort_by_key(|child| (child.began, &child.session));
        for (index, child) in siblings.iter().enumerate() {
            if lines.len() == MAX_LINES {
                return;
            }
            let (branch, below) = output::branch(index + 1 == siblings.len());
            lines.push(format!("{indent}{branch}{}", describe(child)));
            self.draw_under(&child.session, &format!("{indent}{below}"), lines);
        }
    }

    fn draw_under(&self, parent: &SessionId, indent: &str, lines: &mut Vec<String>) {
        self.draw(|child| child.parent == *parent, indent, lines);
    }
}

fn describe(child: &Progress) -> String {
    format!(
        "{} · {} · {} · {} · {}",
        text::line(&child.goal, 28),
        output::duration(Timestamp::now().duration_since(child.began).as_secs().max(0).unsigned_abs()),
        output::count(child.steps, "step"),
        output::count(child.tokens, "token"),
        text::line(child.doing.as_deref().unwrap_or("thinking"), 60),
    )
}
