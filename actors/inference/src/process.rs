//! The child process, as the actor sees it.

use std::{path::Path, process::Stdio};

use anyhow::{Context, Result, bail};
use perennial_config::Config;
use tokio::{
    io::{AsyncBufReadExt, AsyncWriteExt, BufReader, Lines},
    process::{Child, ChildStdin, ChildStdout, Command},
    sync::mpsc::UnboundedSender,
};

use crate::{
    WORKER_COMMAND,
    wire::{self, Job, Order, Report},
};

/// Dropping it kills the process. If we die instead, the process sees its input close, and exits.
pub struct Process {
    pub threads: Option<usize>,
    child: Child,
    orders: ChildStdin,
    reports: Lines<BufReader<ChildStdout>>,
}

impl Process {
    pub fn start(program: &Path, config: &Config) -> Result<Self> {
        let mut command = Command::new(program);
        for name in config.secret_names() {
            command.env_remove(name);
        }
        let threads = config.builtin.threads;
        let mut child = command
            .arg(WORKER_COMMAND)
            .envs(threads.map(|threads| ("RAYON_NUM_THREADS", threads.to_string())))
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            // Ctrl-C in a chat stops the turn, and should leave the model loaded.
            .process_group(0)
            .kill_on_drop(true)
            .spawn()
            .context("cannot start the model's process")?;
        let orders = child.stdin.take().expect("stdin is piped");
        let reports = BufReader::new(child.stdout.take().expect("stdout is piped")).lines();
        Ok(Self { threads, child, orders, reports })
    }

    /// Runs a job to its end, which comes early if `listener` hangs up. An error means a lost process.
    pub async fn run(&mut self, job: Job, listener: &UnboundedSender<Report>) -> Result<()> {
        self.send(&Order::Run(job)).await?;
        let mut cancelled = false;
        loop {
            tokio::select! {
                line = self.reports.next_line() => {
                    let Some(line) = line? else {
                        bail!("the model's process ended: {}", self.child.wait().await?);
                    };
                    let report = serde_json::from_str(&line).context("the model's process sent nonsense")?;
                    let is_last = matches!(report, Report::Done(_));
                    listener.send(report).ok();
                    if is_last {
                        return Ok(());
                    }
                }
                () = listener.closed(), if !cancelled => {
                    cancelled = true;
                    self.send(&Order::Cancel).await?;
                }
            }
        }
    }

    async fn send(&mut self, order: &Order) -> Result<()> {
        self.orders.write_all(&wire::line(order)?).await.context("the model's process has ended")
    }
}
