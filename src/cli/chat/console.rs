//! Where a chat's lines come from and go to: the editor on a terminal, or else plain pipes.

use std::io::{self, BufRead, IsTerminal, Read};
use std::thread;

use anyhow::{Context as _, Result};
use perennial_protocol::envelope::Prompt;
use tokio::sync::mpsc::{self, Receiver, Sender};

use super::editor::Editor;
use crate::cli::{Context, conversation, markdown, output};

pub enum Input {
    Line(String),
    Interrupt,
    End,
}

impl From<String> for Input {
    fn from(line: String) -> Self {
        let is_leaving = ["/exit", "/quit"].iter().any(|word| line.trim().eq_ignore_ascii_case(word));
        if is_leaving { Self::End } else { Self::Line(line) }
    }
}

/// The receiver comes first, so that it is dropped first: the editor's thread may be waiting to send.
pub struct Console {
    inputs: Receiver<Result<Input>>,
    editor: Option<Editor>,
}

impl Console {
    pub async fn open(cx: &Context) -> Result<Self> {
        let (sender, inputs) = mpsc::channel(1);
        let is_dumb = std::env::var_os("TERM").is_some_and(|term| term == "dumb");
        if !is_dumb && io::stdin().is_terminal() && io::stdout().is_terminal() && io::stderr().is_terminal() {
            let (history, commands) = (cx.home.state().join("history"), cx.client().await?.commands().await?);
            return Ok(Self { inputs, editor: Some(Editor::open(&history, commands, sender)?) });
        }
        thread::spawn(move || read_lines(&sender));
        Ok(Self { inputs, editor: None })
    }

    pub fn editor(&self) -> Option<&Editor> {
        self.editor.as_ref()
    }

    pub async fn read(&mut self) -> Result<Input> {
        self.inputs.recv().await.unwrap_or(Ok(Input::End))
    }

    /// Shows Markdown that is part of the conversation.
    pub fn say(&self, text: &str) -> Result<()> {
        match &self.editor {
            _ if text.is_empty() => {}
            Some(editor) => editor.print(markdown::render(text)),
            None => output::print(text)?,
        }
        Ok(())
    }

    /// Shows safe lines about the conversation.
    pub fn note(&self, lines: impl IntoIterator<Item = String>) {
        match &self.editor {
            Some(editor) => editor.print(lines),
            None => lines.into_iter().for_each(output::aside),
        }
    }

    /// Sets one exchange apart from the next.
    pub fn space(&self) {
        if let Some(editor) = &self.editor {
            editor.print([String::new()]);
        }
    }
}

fn read_lines(inputs: &Sender<Result<Input>>) {
    loop {
        let mut line = Vec::new();
        let read = io::stdin().lock().take(Prompt::MAX_TEXT_BYTES as u64 + 1).read_until(b'\n', &mut line);
        let input = match read.context("cannot read standard input") {
            Ok(0) => return,
            read => read.and_then(|_| conversation::decode(line)).map(Input::from),
        };
        if inputs.blocking_send(input).is_err() {
            return;
        }
    }
}
