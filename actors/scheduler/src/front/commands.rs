//! `/cron` and `/sethome`.

use async_trait::async_trait;
use perennial_protocol::{
    command::{Command, CommandInfo, Invocation, Said},
    envelope::Role,
    services::cron::{CronQuery, NewCronJob},
    session::Refusal,
};

use super::inherited;
use crate::{Handle, desk::Maker, machine::Chat};

const USAGE: &str = "use /cron, /cron add SCHEDULE | PROMPT, /cron history [JOB], or /cron run, pause, resume \
                     or remove JOB";

pub struct CronCommand(pub Handle);

#[async_trait]
impl Command for CronCommand {
    fn info(&self) -> CommandInfo {
        CommandInfo::new("cron", "[add SCHEDULE | PROMPT]", "List, add or change scheduled jobs", Role::Owner)
    }

    async fn run(&self, it: &Invocation) -> Result<Said, Refusal> {
        let query = parse(&it.arguments).ok_or_else(|| Refusal::Invalid(USAGE.into()))?;
        let summary = self.0.summary(&it.session).await?;
        let (mut settings, ceiling) = summary.map_or_else(
            || (Default::default(), it.prompt.charter.ceiling.clone()),
            |summary| (summary.settings, summary.charter.ceiling),
        );
        settings.merge(it.prompt.settings.clone());
        let maker = Maker {
            sender: it.sender.clone(),
            chat: Some(Chat::of(&it.session, it.prompt.reply_to.as_ref())),
            ceiling,
            settings: inherited(settings),
            tainted: it.prompt.tainted,
        };
        self.0.converse(maker, &format!("{}/{}", it.session, it.key), query).await.map(Said::text)
    }
}

fn parse(arguments: &str) -> Option<CronQuery> {
    let (action, rest) = arguments.split_once(char::is_whitespace).unwrap_or((arguments, ""));
    let job = Some(rest.trim().to_owned()).filter(|job| !job.is_empty());
    Some(match action.to_lowercase().as_str() {
        "" | "list" => CronQuery::List,
        "history" => CronQuery::History { job },
        "run" => CronQuery::Run { job: job? },
        "pause" => CronQuery::Pause { job: job? },
        "resume" => CronQuery::Resume { job: job? },
        "remove" => CronQuery::Remove { job: job? },
        "add" => {
            let quotes = ['"', '“', '”'];
            let (schedule, prompt) = match rest.trim().strip_prefix(quotes) {
                Some(quoted) => quoted.split_once(quotes)?,
                None => rest.split_once('|')?,
            };
            let prompt = prompt.trim_start_matches([' ', '|']).into();
            CronQuery::Add(NewCronJob { schedule: schedule.into(), prompt, ..NewCronJob::default() }.into())
        }
        _ => return None,
    })
}

pub struct SetHome(pub Handle);

#[async_trait]
impl Command for SetHome {
    fn info(&self) -> CommandInfo {
        CommandInfo::new(
            "sethome",
            "[off]",
            "Send the owner's notices and approvals to this chat",
            Role::Owner,
        )
    }

    async fn run(&self, it: &Invocation) -> Result<Said, Refusal> {
        if it.sender.role != Role::Owner {
            return Err(Refusal::Forbidden("only the owner has a home chat".into()));
        }
        let chat = Chat::of(&it.session, it.prompt.reply_to.as_ref());
        let (home, text) = match (it.arguments.to_lowercase().as_str(), &chat.outbox) {
            ("off", _) => (None, "There is no home chat now. Notices wait in `perennial status`."),
            ("", Some(_)) => (Some(chat), "This is the home chat now. Notices and approvals come here."),
            ("", None) => (
                Some(chat),
                "This is the home chat now. Notices join this session's history, and leave `perennial status`; \
                 `/sethome off` undoes that.",
            ),
            _ => return Err(Refusal::Invalid("use /sethome, or /sethome off".into())),
        };
        self.0.set_home(home).await.map(|()| Said::text(text))
    }
}
