//! The files of one commit, by `git fetch`.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use super::http::{self, Authorization, HttpSession};
use super::{Workplace, cannot_write};
use crate::build::remote::item::{self, GitReference};
use crate::build::remote::store::Receipt;
use crate::build::remote::url;
use crate::build::versions::TagRange;

/// Not `file`, which reads this machine, nor `ext`, which runs a command. Nor `http`, which a redirect could lead to.
const PROTOCOLS: &str = "https:ssh:git";
/// These win over the repository's own attributes, so that its files come as they are stored and no filter runs.
const ATTRIBUTES: &str = "* -filter -text -ident -working-tree-encoding\n";
/// A hook sets these for the user's own repository.
const HOOK_VARIABLES: [&str; 5] = [
    "GIT_DIR",
    "GIT_WORK_TREE",
    "GIT_INDEX_FILE",
    "GIT_COMMON_DIR",
    "GIT_OBJECT_DIRECTORY",
];
/// With the home folder, these are the ways by which git and curl find a password.
const CREDENTIAL_VARIABLES: [&str; 7] = [
    "GIT_ASKPASS",
    "SSH_ASKPASS",
    "GIT_CONFIG_GLOBAL",
    "GIT_CONFIG_COUNT",
    "GIT_CONFIG_PARAMETERS",
    "XDG_CONFIG_HOME",
    "NETRC",
];
const DISCOVERY: &str = "/info/refs?service=git-upload-pack";

/// A bare repository in a workplace, and the remote that it fetches from.
pub struct BareClone<'a> {
    workplace: &'a Workplace,
    url: String,
    /// The remote is reached over plain HTTP, so git gets none of the user's settings.
    is_anonymous: bool,
    follows_redirects: bool,
}

/// Where the remote really is. git cannot be told which hosts to keep to, so its redirects are followed beforehand.
pub fn locate(
    session: &mut HttpSession,
    workplace: Workplace,
    url: &str,
) -> Result<String, String> {
    session.admit(url)?;
    // The user's own `insteadOf` may lead anywhere.
    let rewritten = BareClone::at(&workplace, url).git(&["ls-remote", "--get-url", "--", url])?;
    drop(workplace);
    let rewritten = rewritten.trim();
    if rewritten != url || !url::is_http(url) {
        session.trail.is_private = !rewritten.starts_with("git://");
        return Ok(rewritten.into());
    }
    let (bare, login) = http::split_user(url);
    let page = format!("{}{DISCOVERY}", bare.trim_end_matches('/'));
    let headers = [("Git-Protocol", "version=2")];
    let answer = session.get(&page, &Authorization::None, &headers);
    let status = answer.as_ref().ok().map(|answer| answer.status);
    session.trail.is_private = login.is_some() || status != Some(200);
    match answer {
        Ok(answer) if answer.status == 401 && !http::is_https(url) => {
            Err(answer.into_body().err().unwrap_or_default())
        }
        Ok(answer) if answer.address != page && answer.address.ends_with(DISCOVERY) => {
            Ok(answer.address.trim_end_matches(DISCOVERY).into())
        }
        Err(cause) if cause.contains(http::NOT_ALLOWED) => Err(cause),
        // git may have a proxy or an authority of its own, so it is still worth asking.
        _ => Ok(url.into()),
    }
}

impl<'a> BareClone<'a> {
    fn at(workplace: &'a Workplace, url: &str) -> Self {
        Self {
            workplace,
            url: url.into(),
            is_anonymous: false,
            follows_redirects: false,
        }
    }

    pub fn new(workplace: &'a Workplace, url: &str, session: &HttpSession) -> Result<Self, String> {
        let mut clone = Self::at(workplace, url);
        clone.follows_redirects = session.allowed.is_none();
        if url::is_http(url) && !http::is_https(url) {
            (clone.url, clone.is_anonymous) = (http::split_user(url).0, true);
        }
        clone.git(&["init", "--quiet", "--bare", "--template="])?;
        let info = workplace.new_folder("git/info")?;
        fs::write(info.join("attributes"), ATTRIBUTES).map_err(cannot_write)?;
        Ok(clone)
    }

    fn git(&self, arguments: &[&str]) -> Result<String, String> {
        self.workplace
            .run("git", |command| self.prepare(command, arguments))
    }

    fn prepare(&self, command: &mut Command, arguments: &[&str]) {
        for name in HOOK_VARIABLES {
            command.env_remove(name);
        }
        if !self.follows_redirects {
            command.args(["-c", "http.followRedirects=false"]);
        }
        command.arg("--git-dir=git").args(arguments);
        // Several run at once, away from the terminal, so none can ask a question.
        command.envs([
            ("GIT_TERMINAL_PROMPT", "0"),
            ("SSH_ASKPASS_REQUIRE", "force"),
            ("GIT_ALLOW_PROTOCOL", PROTOCOLS),
            ("LC_ALL", "C"),
        ]);
        if self.is_anonymous {
            for name in CREDENTIAL_VARIABLES {
                command.env_remove(name);
            }
            command.env("HOME", self.workplace.path());
            command.env("GIT_CONFIG_NOSYSTEM", "1");
            command.env("GIT_ALLOW_PROTOCOL", "http:https");
        }
    }

    /// Gives the folder that holds the files.
    pub fn check_out(&self, reference: &GitReference) -> Result<(PathBuf, Receipt), String> {
        let name = match reference {
            GitReference::Name(name) => name.clone(),
            GitReference::Range(range) => self.highest_tag(range)?,
        };
        let (revision, is_branch) = self.fetch(&name)?;
        let commit = format!("{revision}^{{commit}}");
        let commit = self.git(&["rev-parse", "--verify", &commit])?;
        let copy = self.workplace.new_folder("copy")?;
        self.git(&["--work-tree=copy", "read-tree", "--reset", "-u", revision])?;
        let receipt = Receipt {
            version: name.trim_start_matches("refs/tags/").into(),
            digest: commit.trim().into(),
            is_pinned: reference.is_pinned() && !is_branch,
            ..Receipt::default()
        };
        Ok((copy, receipt))
    }

    /// What the name is called in the clone, and whether it is a branch, which a name such as `20260101` may be.
    fn fetch<'n>(&self, name: &'n str) -> Result<(&'n str, bool), String> {
        let shallow = ["fetch", "--quiet", "--depth=1", "--no-tags", "--"];
        match self.git(&[&shallow[..], &[&self.url, name]].concat()) {
            Ok(_) => {
                let head = self.workplace.path().join("git/FETCH_HEAD");
                let fetched = fs::read_to_string(head).map_err(cannot_write)?;
                Ok(("FETCH_HEAD", fetched.contains("\tbranch '")))
            }
            // A server knows a commit only by its whole name, so one that is cut short is looked for in the history.
            Err(cause) if item::is_commit(name) && cause.contains("couldn't find remote ref") => {
                let branches = "refs/heads/*:refs/heads/*";
                self.git(&["fetch", "--quiet", "--tags", "--", &self.url, branches])?;
                Ok((name, false))
            }
            Err(cause) => Err(cause),
        }
    }

    fn highest_tag(&self, range: &TagRange) -> Result<String, String> {
        let listed = self.git(&["ls-remote", "--tags", "--refs", "--", &self.url])?;
        let tags = listed
            .lines()
            .filter_map(|line| Some(line.split_once("refs/tags/")?.1));
        Ok(format!("refs/tags/{}", range.highest(tags)?))
    }
}
