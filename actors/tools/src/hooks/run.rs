//! Runs one hook. Unlike a tool's command, it ends with whoever waits for it.

use std::io;
use std::process::Stdio;

use perennial_env::Live;
use perennial_protocol::session::Environment;
use perennial_protocol::text;
use rustix::process::{Pid, Signal, kill_process_group};
use serde_json::Value;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt};
use tokio::process::{Child, Command};

const MAX_OUTPUT_BYTES: u64 = 1 << 20;
const SHOWN_CHARS: usize = 2000;

/// What the hook printed. An error completes "The hook …".
pub async fn run(
    live: &Live,
    command: &str,
    input: &Value,
    client: Option<&Environment>,
) -> Result<String, String> {
    let config = live.config();
    let mut shell = Command::new("/bin/sh");
    shell.arg("-c").arg(command).current_dir(config.home.root()).process_group(0);
    shell.env_clear().envs(config.child_environment(client.map(Environment::variables), &[]));
    shell.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut hook = Group(shell.spawn().map_err(|error| format!("did not start: {error}"))?);

    let limit = config.hooks.timeout.get();
    let (printed, complaint, status) =
        tokio::time::timeout(limit, exchange(&mut hook.0, format!("{input}\n")))
            .await
            .map_err(|_| format!("took longer than hooks.timeout ({limit:?})"))?
            .map_err(|error| format!("failed: {error}"))?;
    if status.success() {
        return Ok(printed);
    }
    let said = live.scrub(if complaint.trim().is_empty() { &printed } else { &complaint });
    Err(format!("failed ({status}) {}", text::abridge(said.trim(), SHOWN_CHARS)).trim_end().to_owned())
}

async fn exchange(hook: &mut Child, input: String) -> io::Result<(String, String, std::process::ExitStatus)> {
    let (Some(mut stdin), Some(stdout), Some(stderr)) =
        (hook.stdin.take(), hook.stdout.take(), hook.stderr.take())
    else {
        unreachable!("all three are piped")
    };
    let feed = async move {
        match stdin.write_all(input.as_bytes()).await {
            // A hook need not read its input.
            Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
            result => result,
        }
    };
    let ((), printed, complaint) = tokio::try_join!(feed, read(stdout), read(stderr))?;
    Ok((printed, complaint, hook.wait().await?))
}

async fn read(pipe: impl AsyncRead + Unpin) -> io::Result<String> {
    let mut bytes = Vec::new();
    if pipe.take(MAX_OUTPUT_BYTES + 1).read_to_end(&mut bytes).await? as u64 > MAX_OUTPUT_BYTES {
        return Err(io::Error::other("it printed more than 1 MiB"));
    }
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}

/// Ends the hook's process group, unless the hook has exited and been waited for.
struct Group(Child);

impl Drop for Group {
    fn drop(&mut self) {
        if let Some(group) = self.0.id().and_then(|id| Pid::from_raw(id.cast_signed())) {
            // It may be gone already.
            kill_process_group(group, Signal::KILL).ok();
        }
    }
}
