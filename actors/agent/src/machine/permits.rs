//! Whether a planned call may start, must wait for a person, or is refused.

use std::collections::BTreeSet;

use perennial_config::approvals::ApprovalMode;
use perennial_protocol::{
    envelope::{Attendance, Terms},
    event::{About, Answer, Scope},
    text,
    tool::{Output, Risk, Verdict},
};
use serde::{Deserialize, Serialize};

use super::{Call, Policy, calls::Stage};

pub const REPEAT_RULE: &str = "repeat-unknown";

#[derive(Default, Serialize, Deserialize)]
pub struct Permits {
    /// Rules that were approved for the session.
    pub granted: BTreeSet<String>,
    /// Calls whose outcome is unknown, as tool and label.
    unknown: BTreeSet<(String, String)>,
}

pub(super) enum Ruling {
    Start,
    Ask(About),
    Settle(Output),
}

impl Permits {
    /// Nothing, for a call that is not at the gate.
    pub(super) fn rule(&self, call: &Call, terms: &Terms, policy: &Policy) -> Option<Ruling> {
        let unattended = terms.attendance == Attendance::Absent;
        Some(match (&call.stage, &call.plan.question) {
            (Stage::Planned, Some(_)) if unattended => Ruling::Settle(Output::error(
                "No one is there to answer. Decide for yourself, and say what you assumed.",
            )),
            (Stage::Planned, Some(about)) => Ruling::Ask(about.clone()),
            (Stage::Answered(Answer::Text(answer)), Some(_)) => Ruling::Settle(Output::text(answer)),
            (Stage::Answered(_), Some(_)) => Ruling::Settle(Output::error("The user did not answer.")),

            (Stage::Planned, None) => match (self.risks(call, terms, policy), policy.approvals.mode) {
                (risks, mode) if risks.is_empty() || mode == ApprovalMode::Off => Ruling::Start,
                (risks, ApprovalMode::Deny) => refuse(call, &risks, "approvals.mode is \"deny\""),
                (risks, _) if unattended => refuse(call, &risks, "no one is there to approve it"),
                (risks, _) => Ruling::Ask(About::Approval {
                    tool: call.asked.name.clone(),
                    preview: call.plan.label.clone(),
                    risks,
                }),
            },
            (Stage::Answered(Answer::Approve(_)), None) => Ruling::Start,
            (Stage::Answered(Answer::Expired), None) => refused(
                "Not run: the request for approval expired. If the user still wants it, call it again."
                    .into(),
            ),
            (Stage::Answered(Answer::Text(words)), None) => {
                refused(format!("Not run. The user says: {words}"))
            }
            (Stage::Answered(Answer::Deny), None) => {
                refused("Not run: the user denied it. Do not try another way.".into())
            }
            (Stage::New | Stage::Asking | Stage::Started(_) | Stage::Settled(_), _) => return None,
        })
    }

    /// Those that nothing has granted.
    fn risks(&self, call: &Call, terms: &Terms, policy: &Policy) -> Vec<Risk> {
        let repeat = self.unknown.contains(&identity(call)).then(|| Risk {
            rule: REPEAT_RULE.into(),
            why: "repeats a call that may already have taken effect".into(),
        });
        let grants = || self.granted.iter().chain(&terms.grants).chain(&policy.approvals.allow);
        let is_open = |risk: &Risk| !grants().any(|rule| rule.eq_ignore_ascii_case(&risk.rule));
        call.plan.risks.iter().cloned().chain(repeat).filter(is_open).collect()
    }

    pub(super) fn answered(&mut self, about: &About, answer: &Answer) {
        if let (About::Approval { risks, .. }, Answer::Approve(Scope::Session | Scope::Always)) =
            (about, answer)
        {
            self.granted.extend(risks.iter().map(|risk| risk.rule.clone()));
        }
    }

    pub(super) fn started(&mut self, call: &Call) {
        if !self.unknown.is_empty() {
            self.unknown.remove(&identity(call));
        }
    }

    pub(super) fn returned(&mut self, call: &Call, verdict: Verdict) {
        if verdict == Verdict::Unknown {
            self.unknown.insert(identity(call));
        }
    }
}

fn identity(call: &Call) -> (String, String) {
    (call.asked.name.clone(), call.plan.label.clone())
}

fn refuse(call: &Call, risks: &[Risk], because: &str) -> Ruling {
    let reasons: Vec<_> = risks.iter().map(|risk| format!("{} (rule {})", risk.why, risk.rule)).collect();
    refused(format!(
        "Not run: `{}` {}, and {because}. Do not try another way; tell the user. \
         They can add the rule to approvals.allow in config.toml, or change approvals.mode.",
        text::line(&call.plan.label, 200),
        reasons.join(" and "),
    ))
}

fn refused(why: String) -> Ruling {
    Ruling::Settle(Output::new(Verdict::Refused, why))
}
