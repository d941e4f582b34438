//! The adapters, one for each platform.

mod bridge;
mod telegram;

use perennial_config::Config;
use perennial_config::channels::{Account, Platform};
use perennial_net::Net;

use crate::adapter::Adapter;

/// Of a chat's address, or the id of a message or a sender.
pub const MAX_ID_BYTES: usize = 150;

/// It connects to nothing yet.
pub fn adapter(
    config: &Config,
    net: &Net,
    name: &str,
    account: &Account,
) -> Result<Box<dyn Adapter>, String> {
    Ok(match Platform::of(name)? {
        Platform::Telegram => Box::new(telegram::Telegram::new(net, account)?),
        Platform::Bridge => Box::new(bridge::Bridge::new(config, name, account)),
    })
}

/// Asks Telegram whose token this is, and returns the bot's username.
pub async fn identify(config: &Config, account: &Account) -> Result<String, String> {
    let me = telegram::Telegram::new(&Net::new(config), account)?.me().await;
    me.map(|me| me.username).map_err(|failure| failure.to_string())
}
