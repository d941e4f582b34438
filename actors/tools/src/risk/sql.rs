//! SQL statements that lose data.

use super::args::Args;

pub const CLIENTS: &str =
    "psql pgcli mysql mariadb mycli sqlite3 sqlite duckdb clickhouse-client sqlcmd cqlsh";

pub fn is_destructive(args: Args, input: Option<&str>) -> bool {
    let texts = args.iter().map(|arg| match arg.strip_prefix("--") {
        Some(option) => option.split_once('=').map_or(arg, |(_, value)| value),
        None => arg.strip_prefix("-e").or(arg.strip_prefix("-c")).unwrap_or(arg),
    });
    texts.chain(input).any(|text| bare(text).split(';').any(loses_data))
}

fn loses_data(statement: &str) -> bool {
    // A line such as `\c app` or `.open x` is for the client, and needs no semicolon.
    let lines = statement.lines().filter(|line| !line.trim_start().starts_with(['\\', '.']));
    let words: Vec<_> = lines.flat_map(str::split_whitespace).collect();
    match words.as_slice() {
        ["drop" | "truncate", _, ..] => true,
        ["delete", "from", rest @ ..] => !rest.contains(&"where"),
        ["alter", rest @ ..] => rest.contains(&"drop"),
        _ => false,
    }
}

/// In lower case, without comments, and with `_` for whatever is quoted.
fn bare(sql: &str) -> String {
    let (mut bare, mut rest) = (String::new(), sql.chars());
    while let Some(c) = rest.next() {
        let (end, instead) = match (c, rest.as_str().chars().next()) {
            ('\'', _) => ("'", " _ "),
            ('"', _) => ("\"", " _ "),
            ('-', Some('-')) => ("\n", "\n"),
            ('/', Some('*')) => ("*/", " "),
            _ => {
                bare.push(c.to_ascii_lowercase());
                continue;
            }
        };
        bare.push_str(instead);
        rest = rest.as_str().split_once(end).map_or("", |(_, after)| after).chars();
    }
    bare
}
