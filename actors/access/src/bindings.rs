//! Which agent a message goes to.

use perennial_config::{Config, MAIN_AGENT, access::Binding};

use crate::address::Chat;

/// That of the most specific binding that matches and, among equals, of the first.
pub fn agent(config: &Config, chat: &Chat, sender: Option<&str>) -> String {
    let is_name =
        |wanted: &Option<String>, name: &str| wanted.as_ref().is_none_or(|it| it.eq_ignore_ascii_case(name));
    let is_id = |wanted: &Option<String>, id: Option<&str>| wanted.is_none() || wanted.as_deref() == id;
    let matching = config.access.bindings.iter().filter(|it| {
        is_name(&it.channel, &chat.channel)
            && is_name(&it.account, &chat.account)
            && is_id(&it.workspace, chat.workspace.as_deref())
            && is_id(&it.chat, Some(&chat.id))
            && is_id(&it.sender, sender)
    });
    matching.rev().max_by_key(|it| specificity(it)).map_or(MAIN_AGENT, |it| it.agent.as_str()).into()
}

fn specificity(it: &Binding) -> [bool; 5] {
    [&it.sender, &it.chat, &it.workspace, &it.account, &it.channel].map(Option::is_some)
}
