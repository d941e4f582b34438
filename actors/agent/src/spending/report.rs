//! The ledger as Markdown.

use std::{collections::BTreeMap, ops::RangeInclusive};

use jiff::civil::Date;
use perennial_protocol::usage::{Spend, Usage};

/// Rows in a table of the largest spenders.
const TOP: usize = 10;
const BAR: f64 = 24.0;

/// Totals, a chart by day, and tables by model, agent, job and session.
pub fn report(ledger: &[Spend], days: RangeInclusive<Date>) -> String {
    let total: Usage = ledger.iter().map(|row| row.usage).sum();
    let period = format!("From {} to {}", days.start(), days.end());
    if total.calls == 0 {
        return format!("{period}, no model was called.");
    }
    let headline = format!(
        "{period}: {} model calls, {} tokens, {}. Cache hits: {}.",
        total.calls,
        total.tokens(),
        dollars(total.cost),
        hit_rate(&total)
    );
    let sections = [
        Some(headline),
        Some(chart(group(ledger, |row| Some(row.day.to_string())), total.cost > 0.0)),
        table("model", group(ledger, |row| Some(row.model.clone()))),
        table("agent", group(ledger, |row| Some(row.agent.clone()))),
        table("job", group(ledger, |row| row.job.clone())),
        table("session", group(ledger, |row| Some(row.session.to_string()))),
    ];
    sections.into_iter().flatten().collect::<Vec<_>>().join("\n\n")
}

pub fn dollars(cost: f64) -> String {
    if cost > 0.0 && cost < 1.0 { format!("${cost:.4}") } else { format!("${cost:.2}") }
}

pub fn hit_rate(usage: &Usage) -> String {
    format!("{}%", usage.cached_tokens.saturating_mul(100) / usage.input_tokens.max(1))
}

fn group(ledger: &[Spend], key: impl Fn(&Spend) -> Option<String>) -> Vec<(String, Usage)> {
    let mut groups = BTreeMap::<_, Usage>::new();
    for (key, usage) in ledger.iter().filter_map(|row| Some((key(row)?, row.usage))) {
        *groups.entry(key).or_default() += usage;
    }
    groups.into_iter().collect()
}

/// Bars show the cost, or tokens where no price is known.
fn chart(days: Vec<(String, Usage)>, by_cost: bool) -> String {
    let size = |usage: &Usage| if by_cost { usage.cost } else { usage.tokens() as f64 };
    let largest = days.iter().map(|(_, usage)| size(usage)).fold(f64::MIN_POSITIVE, f64::max);
    let line = |(day, usage): &(String, Usage)| {
        let bar = "█".repeat((size(usage) / largest * BAR).ceil() as usize);
        format!(
            "{day} {bar:<width$} {:>9} {:>11} tokens\n",
            dollars(usage.cost),
            usage.tokens(),
            width = BAR as usize
        )
    };
    format!("```\n{}```", days.iter().map(line).collect::<String>())
}

fn table(title: &str, mut rows: Vec<(String, Usage)>) -> Option<String> {
    rows.sort_by(|(_, a), (_, b)| b.cost.total_cmp(&a.cost).then(b.tokens().cmp(&a.tokens())));
    if rows.len() > TOP + 1 {
        let rest = rows.split_off(TOP);
        rows.push((format!("{} others", rest.len()), rest.into_iter().map(|(_, usage)| usage).sum()));
    }
    let line = |(name, it): &(String, Usage)| {
        let name = name.replace('|', "\\|");
        format!(
            "\n| {name} | {} | {} | {} | {} | {} |",
            it.calls,
            it.input_tokens,
            hit_rate(it),
            it.output_tokens,
            dollars(it.cost)
        )
    };
    let header = format!("| {title} | calls | input | cached | output | cost |\n|---|--:|--:|--:|--:|--:|");
    (!rows.is_empty()).then(|| header + &rows.iter().map(line).collect::<String>())
}
