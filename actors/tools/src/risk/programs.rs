//! What programs do: the rules that they meet, the files that they use, and what they print.

use regex::RegexBuilder;

use super::args::{Args, among};
use super::walk::Walk;
use super::words::{ANY_FILE, FETCHED, OURSELVES, UNKNOWN, c_escapes};
use super::{Access, Rule, git, sql};

/// They look at a file's name or size at most.
const LOOKERS: &str =
    "echo printf ls stat test [ du df tree file wc basename dirname realpath readlink cd pushd";
/// They leave the files that they are given as they are. Any other program might not.
const READERS: &str = "cat head tail less more bat nl grep egrep fgrep rg ag awk sed cut sort uniq diff cmp jq od \
                       xxd hexdump strings base64 md5sum sha1sum sha256sum shasum source . tar zip";
/// They print settings for a shell to `eval`.
const ACTIVATORS: &str = "conda mamba micromamba pyenv rbenv direnv brew fnm mise opam";
const FETCHERS: &str = "curl wget fetch http https xh aria2c nc ncat";

impl Walk<'_> {
    pub fn program(&mut self, name: &str, args: Args, input: Option<&str>) -> String {
        if args.0 != ["--help"] && args.0 != ["--version"] {
            self.found.extend(rule(name, args, input));
        }
        self.files(name, args);
        match name {
            "cd" | "pushd" => {
                let before = self.variable("PWD");
                self.cwd.push(match args.operands().next() {
                    Some(dir) => dir.to_owned(),
                    None => self.variable(if args.any("-") { "OLDPWD" } else { "HOME" }),
                });
                self.variables.insert("OLDPWD".into(), before);
                String::new()
            }
            "read" => {
                let value = passed_on(input.into_iter());
                self.variables.extend(args.operands().map(|name| (name.to_owned(), value.clone())));
                String::new()
            }
            "pwd" => self.variable("PWD"),
            "echo" if args.split("").0.has("-e") => c_escapes(&args.split("").1.0.join(" ")) + "\n",
            "echo" => args.split("").1.0.join(" ") + "\n",
            "printf" if args.0.len() == 1 => c_escapes(args.first()),
            "printf" if among(args.first(), "%s %s\\n") => args.skip(1).0.join("\n"),
            "which" => args.operands().next().unwrap_or(UNKNOWN).into(),
            "tee" => input.unwrap_or(UNKNOWN).into(),
            "cat" if args.operands().next().is_none() => input.unwrap_or(UNKNOWN).into(),
            "pgrep" | "pidof" if picks_us(args) => OURSELVES.into(),
            "grep" | "awk" if args.iter().any(|arg| arg.contains("erennial")) && !args.has("-v") => {
                passed_on(input.into_iter().chain([OURSELVES]))
            }
            "ssh-agent" => String::new(),
            _ if among(name, ACTIVATORS) && args.any("hook init shellenv env activate export") => {
                String::new()
            }
            _ if among(name, FETCHERS) => FETCHED.into(),
            _ => passed_on(args.iter().chain(input)),
        }
    }

    fn files(&mut self, name: &str, args: Args) {
        let in_place = among(name, "sed awk") && args.has("-i --in-place");
        let read = if among(name, "rg ag tar zip") || args.has("-r -R -a --recursive --archive") {
            Access::ReadTree
        } else {
            Access::Read
        };
        let mut operands: Vec<_> = args.iter().filter_map(operand).collect();
        let access = match name {
            _ if among(name, LOOKERS) => return,
            "cp" | "mv" | "install" | "rsync" | "scp" => {
                let target =
                    args.value("-t --target-directory").or_else(|| operands.pop()).unwrap_or_default();
                self.touch(target, Access::Write);
                operands.retain(|source| *source != target);
                for source in &operands {
                    self.touch(
                        &format!("{target}/{}", source.rsplit('/').next().unwrap_or(source)),
                        Access::Write,
                    );
                }
                if name == "mv" { Access::Remove } else { read }
            }
            "dd" => {
                self.touch(args.value("of").unwrap_or_default(), Access::Write);
                Access::Read
            }
            "rm" => Access::Remove,
            _ if among(name, READERS) && !in_place => read,
            "tee" | "shred" => Access::Write,
            _ => Access::Use,
        };
        for path in operands {
            self.touch(path, access);
        }
    }
}

/// The file that an argument may name, as in `x`, `--file=x` and `@x`.
fn operand(arg: &str) -> Option<&str> {
    let value = arg.split_once('=').map_or(arg, |(_, value)| value);
    (!value.starts_with('-')).then(|| value.trim_start_matches('@'))
}

/// The output of a program that we know nothing of: it may pass on whatever it was given.
fn passed_on<'a>(given: impl Iterator<Item = &'a str>) -> String {
    let given: Vec<_> = given.collect();
    let marks = [FETCHED, OURSELVES, ANY_FILE].into_iter();
    marks.filter(|mark| given.iter().any(|text| text.contains(mark))).chain([UNKNOWN]).collect()
}

fn rule(name: &str, args: Args, input: Option<&str>) -> Option<Rule> {
    let mentions = |mark: &str| args.iter().any(|arg| arg.contains(mark));
    let has_operand = args.operands().next().is_some();
    let (rule, is_met) = match name {
        "rm" | "unlink" | "shred" => {
            (Rule::RecursiveDelete, args.has("-r -R --recursive") || mentions(ANY_FILE))
        }
        "rsync" => {
            let deletes = args.iter().any(|arg| arg.starts_with("--del"));
            (Rule::RecursiveDelete, deletes && !args.has("-n --dry-run"))
        }

        "fdisk" | "sfdisk" | "gdisk" | "parted" => (Rule::Disk, !args.has("-l --list") && !args.any("print")),
        "mount" | "umount" | "swapon" | "swapoff" => (Rule::Disk, has_operand || args.has("-a")),
        "diskutil" => (Rule::Disk, !among(args.first(), "list info")),
        "zfs" | "zpool" => (Rule::Disk, among(args.first(), "destroy create rollback")),
        "cryptsetup" => (Rule::Disk, args.any("luksFormat erase luksErase")),
        "mkfs" | "mke2fs" | "mkswap" | "wipefs" | "blkdiscard" | "cfdisk" | "sgdisk" | "resize2fs"
        | "lvremove" | "lvreduce" | "vgremove" | "pvremove" | "pvcreate" => (Rule::Disk, true),
        _ if name.starts_with("mkfs.") => (Rule::Disk, true),

        "chmod" => (Rule::Permissions, !among(args.first(), "+x u+x a+x") || args.has("-R --recursive")),
        "chown" | "chgrp" | "setfacl" | "chattr" | "setcap" => (Rule::Permissions, true),

        "source" | "." => (Rule::Download, args.first().contains(FETCHED)),

        "dropdb" | "dropuser" => (Rule::Sql, true),
        "mysqladmin" | "mariadb-admin" => (Rule::Sql, args.any("drop")),
        "redis-cli" | "valkey-cli" => {
            (Rule::Sql, args.iter().any(|arg| among(&arg.to_lowercase(), "flushall flushdb")))
        }
        _ if among(name, sql::CLIENTS) => (Rule::Sql, sql::is_destructive(args, input)),

        "git" => (Rule::Git, git::is_destructive(args)),

        "kill" | "pkill" | "killall" if args.any("-0 -l") => return None,
        "kill" => {
            let ours = std::process::id().to_string();
            let is_ours = args.iter().any(|arg| arg.trim_start_matches('-') == ours);
            (Rule::Kill, is_ours || mentions(OURSELVES) || args.skip(1).any("-1"))
        }
        "pkill" | "killall" => (Rule::Kill, picks_us(args)),
        "systemctl" | "service" | "launchctl" | "supervisorctl" => {
            let stops = args.any("stop restart kill disable mask unload bootout remove kickstart");
            (Rule::Kill, (stops && mentions("perennial")) || args.any("reboot poweroff halt"))
        }
        "reboot" | "poweroff" | "halt" | "shutdown" | "killall5" => (Rule::Kill, true),
        "perennial" => return our_own(args.split("--profile --model").1),
        _ => return None,
    };
    is_met.then_some(rule)
}

/// Whether `pkill` and its kin would pick Perennial: by a pattern, or with every process of a user.
fn picks_us(args: Args) -> bool {
    let (options, patterns) = args.split("-u -U -g -G -P -t -F --user --signal --parent --pidfile");
    let name = if options.has("-f --full") { "perennial serve" } else { "perennial" };
    let matches = |pattern| {
        let regex = RegexBuilder::new(pattern).case_insensitive(true).size_limit(1 << 20).build();
        pattern.contains("perennial") || regex.is_ok_and(|regex| regex.is_match(name))
    };
    patterns.operands().any(matches) || (patterns.0.is_empty() && options.has("-u -U --user"))
}

fn our_own(command: Args) -> Option<Rule> {
    match (command.first(), command.skip(1).first()) {
        ("tree", "kill") | ("service", "stop" | "restart" | "uninstall") => Some(Rule::Kill),
        ("auth", "" | "list" | "status") => None,
        ("auth" | "backup", _) => Some(Rule::Secrets),
        ("config", "set" | "unset" | "edit") | ("setup" | "import", _) => Some(Rule::Config),
        ("restore", _) | ("sessions", "delete") | ("pair", "approve") => Some(Rule::State),
        _ => None,
    }
}
