//! What a person should look at before they install a skill. It points; it proves nothing.

use perennial_protocol::{scan, text};

use crate::skills::Package;

const MAX_FINDINGS: usize = 50;

const PIPED_TO_SHELL: &[&str] = &["|sh ", "|bash ", "|zsh ", "|sudo ", "|python ", "|python3 ", "|iex "];

/// A line is a finding if it holds one pattern from each of the lists.
const SIGNS: &[(&str, &[&[&str]])] = &[
    ("runs a download", &[&["curl ", "wget ", "iwr "], PIPED_TO_SHELL]),
    ("runs a download", &[&["sh -c \"$(curl", "sh <(curl", "sh -c \"$(wget", "eval \"$(curl"]]),
    ("runs encoded text", &[&["base64 -d", "base64 --decode", "xxd -r"], PIPED_TO_SHELL]),
    ("runs encoded text", &[&["eval(", "exec("], &["b64decode", "atob(", "fromhex("]]),
    ("opens a remote shell", &[&["/dev/tcp/", " nc -e ", " ncat -e "]]),
    (
        "touches keys or logins",
        &[&[".ssh/id_", "authorized_keys", ".aws/credentials", "/etc/shadow", ".gnupg"]],
    ),
    (
        "touches an agent's secrets",
        &[&[".perennial/.env", ".hermes/.env", ".openclaw/.env", ".clawdbot/.env"]],
    ),
    ("sends the environment away", &[&[" printenv", " env|", "$(env)"], &["curl ", "wget "]]),
    ("names a drop site", &[&["webhook.site", "requestbin", "pastebin.com", "transfer.sh"]]),
    (
        "deletes a home or the root",
        &[&["rm -rf / ", "rm -rf /* ", "rm -rf ~ ", "rm -rf ~/ ", "rm -rf $home "]],
    ),
];

pub fn findings(package: &Package) -> Vec<String> {
    let mut findings: Vec<_> =
        package.links.iter().map(|link| format!("{link} is a link, and is left out")).collect();
    for (path, file) in &package.files {
        if [&b"\x7fELF"[..], b"\xcf\xfa\xed\xfe", b"MZ\x90"].iter().any(|magic| file.data.starts_with(magic))
        {
            findings.push(format!("{path} is a compiled program, which cannot be read"));
        }
        // A stray byte must not hide a script from the scan, and fonts and images are not text at all.
        if file.as_str().is_none() && file.data.iter().take(1024).any(|byte| *byte == 0) {
            continue;
        }
        let content = String::from_utf8_lossy(&file.data);
        let content = content.trim_start_matches('\u{feff}');
        findings.extend(scan::injection(content).map(|finding| format!("{path}: {finding}")));
        for (number, line) in (1..).zip(content.lines()) {
            findings.extend(
                sign(line).map(|what| format!("{path}: line {number} {what}: {}", text::line(line, 100))),
            );
        }
    }
    if findings.len() > MAX_FINDINGS {
        let more = findings.split_off(MAX_FINDINGS).len();
        findings.push(format!("and {more} more"));
    }
    findings
}

fn sign(line: &str) -> Option<&'static str> {
    let lower = line.to_lowercase();
    let words: Vec<_> = lower
        .split(|c: char| c.is_whitespace() || "`;".contains(c))
        .filter(|word| !word.is_empty())
        .collect();
    let line = format!(" {} ", words.join(" ")).replace(" |", "|").replace("| ", "|");
    let holds = |lists: &[&[&str]]| {
        lists.iter().all(|patterns| patterns.iter().any(|pattern| line.contains(pattern)))
    };
    SIGNS.iter().find(|(_, lists)| holds(lists)).map(|(what, _)| *what)
}
