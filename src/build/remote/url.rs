//! The many spellings of a repository's address.

/// Whether kustomize would go to the network for this entry, if no file had its name.
pub fn is_remote(entry: &str) -> bool {
    let entry = entry.to_lowercase();
    let before_path = entry.split(['/', ':']).next().unwrap_or_default();
    entry.contains("://")
        || entry.starts_with("git::")
        || before_path.contains('@')
        || before_path == "github.com"
}

pub fn is_http(url: &str) -> bool {
    let url = url.to_lowercase();
    url.starts_with("http://") || url.starts_with("https://")
}

/// The parts of `scheme://user@host:port/path`, or of `user@host:path`.
struct UrlParts<'a> {
    host: &'a str,
    path: &'a str,
}

impl<'a> UrlParts<'a> {
    fn segments(&self) -> impl Iterator<Item = &'a str> + use<'a> {
        self.path.split('/').filter(|segment| !segment.is_empty())
    }
}

fn parts(url: &str) -> UrlParts<'_> {
    let url = url.trim().trim_start_matches("git::");
    let (authority, path) = match url.split_once("://") {
        Some((_, rest)) => rest.split_once('/'),
        None => url.split_once(['/', ':']),
    }
    .unwrap_or((url.rsplit("://").next().unwrap_or(url), ""));
    let host = authority.rsplit('@').next().unwrap_or(authority);
    let host = match host.rsplit_once(':') {
        Some((name, port)) if port.bytes().all(|byte| byte.is_ascii_digit()) => name,
        _ => host,
    };
    UrlParts { host, path }
}

/// `host/path`, which is equal for all spellings of one address.
pub fn identity(url: &str) -> String {
    let parts = parts(url);
    let segments = parts.segments().map(|name| name.trim_end_matches(".git"));
    let all: Vec<_> = [parts.host].into_iter().chain(segments).collect();
    all.join("/").to_lowercase()
}

/// The same for a git repository, whose host may spell its SSH address and its HTTPS address differently.
pub fn repository_identity(url: &str) -> String {
    let identity = identity(url);
    let mut segments = Vec::from_iter(identity.split('/').filter(|segment| *segment != "_git"));
    match segments[..] {
        ["ssh.dev.azure.com" | "vs-ssh.visualstudio.com", "v3", ..] => {
            segments.splice(..2, ["dev.azure.com"]);
        }
        ["ssh.github.com", ..] => segments[0] = "github.com",
        ["altssh.gitlab.com", ..] => segments[0] = "gitlab.com",
        ["altssh.bitbucket.org", ..] => segments[0] = "bitbucket.org",
        // Bitbucket Server, which may stand below a path of its own.
        [host, .., "scm", project, repository] => segments = vec![host, project, repository],
        [host, ..] => {
            if let Some(organisation) = host.strip_suffix(".visualstudio.com") {
                segments.retain(|segment| *segment != "defaultcollection");
                segments.splice(..1, ["dev.azure.com", organisation]);
            }
        }
        [] => {}
    }
    segments.join("/")
}

/// What follows `prefix` in `url`, if `url` is that address or one below it.
pub fn below(url: &str, prefix: &str) -> Option<String> {
    let (whole, start) = (identity(url), identity(prefix));
    let rest = whole.strip_prefix(&start)?;
    if !rest.is_empty() && !rest.starts_with('/') {
        return None;
    }
    let segments = parts(url).segments();
    let rest: Vec<_> = segments.skip(start.matches('/').count()).collect();
    Some(rest.join("/"))
}

pub fn is_loopback(url: &str) -> bool {
    let host = parts(url).host.trim_matches(['[', ']']);
    let address = host.parse::<std::net::IpAddr>();
    host == "localhost" || address.is_ok_and(|address| address.is_loopback())
}

/// The text, with the user and password taken out of each HTTP or OCI address in it.
pub fn without_credentials(text: &str) -> String {
    let mut pieces = text.split("://");
    let mut shown = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let authority = piece.split(['/', ' ', '\n']).next().unwrap_or_default();
        let start = match authority.rfind('@') {
            Some(at) if !shown.ends_with("ssh") => at + 1,
            _ => 0,
        };
        shown = format!("{shown}://{}", &piece[start..]);
    }
    shown
}

/// A kustomization's entry, read as a folder in a git repository.
#[derive(Debug, PartialEq, Eq)]
pub struct GitBase {
    pub repository: String,
    pub path: String,
    /// Empty for the default branch.
    pub reference: String,
    /// Nothing in its spelling tells it from the address of a file.
    pub may_be_file: bool,
}

impl GitBase {
    pub fn parse(entry: &str) -> Self {
        let (address, query) = entry.split_once('?').unwrap_or((entry, ""));
        let mut names = ["ref=", "version="].into_iter();
        let reference =
            names.find_map(|name| query.split('&').find_map(|pair| pair.strip_prefix(name)));
        let address = address.trim_start_matches("git::");
        let whole_path = parts(address).path;
        let host = &address[..address.len() - whole_path.len()];
        let marked = marked_end(whole_path);
        let end = marked.unwrap_or_else(|| after_segments(whole_path, 2));
        let host = match host.to_lowercase().as_str() {
            "github.com/" | "github.com:" => "https://github.com/",
            _ => host,
        };
        Self {
            repository: format!("{host}{}", &whole_path[..end]),
            path: whole_path[end..].trim_matches('/').into(),
            reference: reference.unwrap_or_default().replace("%2F", "/"),
            may_be_file: is_http(entry) && marked.is_none() && reference.is_none(),
        }
    }
}

/// Where the repository's part of a path ends, if the path says so.
fn marked_end(path: &str) -> Option<usize> {
    if let Some(at) = path.find("_git/") {
        return Some(at + after_segments(&path[at..], 2));
    }
    path.find("//")
        .or_else(|| Some(format!("{path}/").find(".git/")? + ".git".len()))
}

fn after_segments(path: &str, count: usize) -> usize {
    let slash = path.match_indices('/').nth(count - 1);
    slash.map_or(path.len(), |(at, _)| at)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spellings_of_one_repository_are_equal() {
        for url in [
            "https://Git.example/Team/App.git",
            "ssh://git@git.example:2222/team/app/",
            "git@git.example:team/app.git",
            "git::https://user:word@git.example/team/app",
        ] {
            assert_eq!(identity(url), "git.example/team/app", "{url}");
        }
        assert_eq!(identity("https://charts.example:8443"), "charts.example");
    }

    #[test]
    fn hosts_that_spell_ssh_addresses_their_own_way_are_known() {
        for (https, ssh) in [
            ("github.com/a/b", "ssh://git@ssh.github.com:443/a/b.git"),
            ("gitlab.com/a/b", "ssh://git@altssh.gitlab.com:443/a/b"),
            ("git.example/code/scm/a/b.git", "ssh://git.example:7999/a/b"),
            ("dev.azure.com/a/b/_git/c", "git@ssh.dev.azure.com:v3/a/b/c"),
            (
                "a.visualstudio.com/DefaultCollection/b/_git/c",
                "a@vs-ssh.visualstudio.com:v3/a/b/c",
            ),
        ] {
            let identity = repository_identity(&format!("https://{https}"));
            assert_eq!(identity, repository_identity(ssh));
            assert_ne!(identity, repository_identity(&format!("{ssh}x")));
        }
    }

    #[test]
    fn an_address_is_below_another_only_by_whole_segments() {
        let base = "https://git.example/app.git//Deploy/prod";
        assert_eq!(
            below(base, "git.example/app").as_deref(),
            Some("Deploy/prod")
        );
        assert_eq!(below(base, "git.example/ap"), None);
    }

    #[test]
    fn a_base_is_split_where_kustomize_splits_it() {
        for (entry, repository, path, reference) in [
            (
                "https://git.example/a/b/c//d/e?ref=v1",
                "https://git.example/a/b/c",
                "d/e",
                "v1",
            ),
            (
                "git@git.example:a/b/c.git/d?timeout=9&ref=x/y",
                "git@git.example:a/b/c.git",
                "d",
                "x/y",
            ),
            (
                "github.com/a/b/c/d?version=2",
                "https://github.com/a/b",
                "c/d",
                "2",
            ),
            (
                "https://git.example/o/p/_git/r/d",
                "https://git.example/o/p/_git/r",
                "d",
                "",
            ),
            (
                "git::ssh://git@git.example:22/a/b",
                "ssh://git@git.example:22/a/b",
                "",
                "",
            ),
        ] {
            let base = GitBase::parse(entry);
            assert_eq!(
                [&base.repository, &base.path, &base.reference],
                [repository, path, reference]
            );
            assert!(!base.may_be_file, "{entry}");
        }
        assert!(GitBase::parse("https://files.example/v1/install").may_be_file);
    }

    #[test]
    fn a_password_is_never_shown() {
        assert_eq!(
            without_credentials("https://me:word@a.example/x@1 and ssh://git@b.example"),
            "https://a.example/x@1 and ssh://git@b.example"
        );
    }
}
