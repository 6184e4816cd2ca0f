//! The issuers and subject formats of the well-known platforms.
//!
//! Owners can replace a subject's format, so what is concluded from one is likely, not certain.

use std::fmt;

use super::Caller;
use crate::wording::is_near;

pub const GITHUB: &str = "https://token.actions.githubusercontent.com";
pub const BUILDKITE: &str = "https://agent.buildkite.com";
pub const GITLAB: &str = "https://gitlab.com";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Platform {
    GitHub,
    Buildkite,
    GitLab,
    Kubernetes,
}

impl Platform {
    pub fn of_issuer(url: &str) -> Option<Self> {
        let (host, path) = url
            .strip_prefix("https://")
            .map(|rest| rest.split_once('/').unwrap_or((rest, "")))?;
        match host {
            "token.actions.githubusercontent.com" => Some(Self::GitHub),
            _ if path == "_services/token"
                || (host.starts_with("token.actions.") && host.ends_with(".ghe.com")) =>
            {
                Some(Self::GitHub)
            }
            "agent.buildkite.com" => Some(Self::Buildkite),
            _ if host.starts_with("gitlab.") => Some(Self::GitLab),
            _ if host.starts_with("kubernetes.default.svc") || host.starts_with("oidc.eks.") => {
                Some(Self::Kubernetes)
            }
            _ => None,
        }
    }

    pub fn of_subject(subject: &str) -> Option<Self> {
        let formats = [
            ("repo:", Self::GitHub),
            ("organization:", Self::Buildkite),
            ("project_path:", Self::GitLab),
            ("system:serviceaccount:", Self::Kubernetes),
        ];
        formats
            .into_iter()
            .find(|(prefix, _)| subject.starts_with(prefix))
            .map(|(_, platform)| platform)
    }

    /// Who an issuer-only entry lets in.
    pub fn audience(platform: Option<Self>) -> &'static str {
        match platform {
            Some(Self::GitHub) => "every repository that this GitHub issuer serves",
            Some(Self::Buildkite) => "every organisation on Buildkite",
            Some(Self::GitLab) => "every project on this GitLab",
            Some(Self::Kubernetes) => "every workload in that cluster",
            None => "every token that this issuer signs",
        }
    }
}

impl fmt::Display for Platform {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::GitHub => "GitHub",
            Self::Buildkite => "Buildkite",
            Self::GitLab => "GitLab",
            Self::Kubernetes => "Kubernetes",
        })
    }
}

/// An issuer without what people get wrong in one: the scheme, a trailing slash, and case.
pub fn bare_issuer(url: &str) -> String {
    let rest = url.trim().rsplit("://").next().unwrap_or_default();
    rest.trim_end_matches('/').to_lowercase()
}

/// The well-known issuer that this one is a slip for.
pub fn meant_issuer(url: &str) -> Option<&'static str> {
    let well_known = [GITHUB, BUILDKITE, GITLAB];
    if well_known.contains(&url) {
        return None;
    }
    let bare = bare_issuer(url);
    well_known.into_iter().find(|known| {
        // A short name is a keystroke or two away from other real ones.
        let slack = if known.len() > 24 { 2 } else { 0 };
        is_near(&bare_issuer(known), &bare, slack)
    })
}

pub fn is_git_ref(name: &str) -> bool {
    ["refs/heads/", "refs/tags/", "refs/pull/"]
        .iter()
        .any(|prefix| name.starts_with(prefix))
}

/// The form that a claim's value has on this platform, if this value does not have it.
pub fn missed_form(platform: Platform, key: &str, value: &str) -> Option<&'static str> {
    let (form, has_it) = match (platform, key) {
        (Platform::GitHub, "ref") => ("refs/heads/BRANCH", is_git_ref(value)),
        (Platform::GitHub, "repository") => (
            "OWNER/REPO",
            !value.contains(['@', ':', ' ']) && value.matches('/').count() == 1,
        ),
        (Platform::GitHub, "job_workflow_ref") => {
            ("OWNER/REPO/.github/workflows/FILE@REF", value.contains('@'))
        }
        (Platform::Buildkite, "build_branch") => ("BRANCH", !value.starts_with("refs/heads/")),
        _ => return None,
    };
    (!has_it).then_some(form)
}

/// `repo:OWNER/REPO:CONTEXT`, where each name may be followed by `@ID`.
pub struct GitHubSubject<'a> {
    pub owner: (&'a str, Option<&'a str>),
    pub name: (&'a str, Option<&'a str>),
    pub context: SubjectContext<'a>,
}

#[derive(PartialEq, Eq)]
pub enum SubjectContext<'a> {
    Environment(&'a str),
    PullRequest,
    Ref(&'a str),
    /// From a custom template, or a mistake.
    Other(&'a str),
}

impl<'a> GitHubSubject<'a> {
    pub fn parse(subject: &'a str) -> Option<Self> {
        let rest = subject.strip_prefix("repo:")?;
        let (repository, context) = rest.split_once(':').unwrap_or((rest, ""));
        let (owner, name) = repository.split_once('/')?;

        let context = match context.split(':').collect::<Vec<_>>()[..] {
            ["environment", name] => SubjectContext::Environment(name),
            ["pull_request"] => SubjectContext::PullRequest,
            ["ref", name] => SubjectContext::Ref(name),
            _ => SubjectContext::Other(context),
        };
        Some(Self {
            owner: with_id(owner),
            name: with_id(name),
            context,
        })
    }

    /// Both names have a numeric ID, or neither has any.
    pub fn has_sound_ids(&self) -> bool {
        match (self.owner.1, self.name.1) {
            (Some(owner), Some(name)) => is_numeric(owner) && is_numeric(name),
            (owner, name) => owner == name,
        }
    }

    fn claims(&self) -> Vec<Claim> {
        let mut claims = vec![("repository", format!("{}/{}", self.owner.0, self.name.0))];

        match self.context {
            SubjectContext::Environment(name) => claims.push(("environment", unescaped(name))),
            SubjectContext::Ref(name) => claims.push(("ref", name.into())),
            SubjectContext::PullRequest => {}
            SubjectContext::Other(rest) => {
                for key in ["environment", "ref", "job_workflow_ref"] {
                    claims.extend(named_part(rest, key).map(|value| (key, unescaped(value))));
                }
            }
        }
        claims
    }
}

fn with_id(text: &str) -> (&str, Option<&str>) {
    text.split_once('@')
        .map_or((text, None), |(name, id)| (name, Some(id)))
}

fn is_numeric(id: &str) -> bool {
    !id.is_empty() && id.bytes().all(|byte| byte.is_ascii_digit())
}

fn unescaped(value: &str) -> String {
    value.replace("%3A", ":")
}

type Claim = (&'static str, String);

/// The value of `key` in `KEY:VALUE:KEY:VALUE`, where `pull_request` may stand alone.
fn named_part<'a>(text: &'a str, key: &str) -> Option<&'a str> {
    let mut words = text.split(':');
    while let Some(name) = words.next() {
        if name == "pull_request" {
            continue;
        }
        let value = words.next()?;
        if name == key {
            return Some(value);
        }
    }
    None
}

/// From `organization:ORG:pipeline:SLUG:ref:REF:commit:SHA:step:KEY`.
fn buildkite_claims(subject: &str) -> Vec<Claim> {
    let branch = named_part(subject, "ref").and_then(|name| name.strip_prefix("refs/heads/"));
    let parts = [
        ("organization_slug", named_part(subject, "organization")),
        ("pipeline_slug", named_part(subject, "pipeline")),
        ("build_branch", branch),
    ];
    (parts.into_iter())
        .filter_map(|(key, value)| Some((key, value?.into())))
        .collect()
}

impl Caller {
    /// The claims that a token with this subject also has.
    pub fn implied_claims(&self) -> Vec<Claim> {
        if Platform::of_subject(&self.subject) == Some(Platform::Buildkite) {
            return buildkite_claims(&self.subject);
        }
        GitHubSubject::parse(&self.subject).map_or(Vec::new(), |subject| subject.claims())
    }

    /// This caller with the claims that its subject implies, as a real token would have them.
    pub fn in_full(&self) -> Caller {
        let mut full = self.clone();
        for (key, value) in self.implied_claims() {
            full.claims.entry(key.into()).or_insert(value);
        }
        full
    }

    /// A claim to which the subject gives another value, with that value.
    fn disagreement(&self) -> Option<Claim> {
        let mut implied = self.implied_claims().into_iter();
        implied.find(|(key, value)| self.claim(key).is_some_and(|own| own != value))
    }

    /// A claim that no token with this subject has under the platform's default template, and why.
    pub fn contradiction(&self) -> Option<Claim> {
        if let Some((key, implied)) = self.disagreement() {
            return Some((key, format!("the subject says that it is `{implied}`")));
        }
        let context = GitHubSubject::parse(&self.subject)?.context;
        self.claim("environment").filter(|name| !name.is_empty())?;
        let why = "a job that uses an environment has `:environment:NAME` in its subject instead";
        match context {
            SubjectContext::Ref(_) | SubjectContext::PullRequest => {
                Some(("environment", why.into()))
            }
            _ => None,
        }
    }

    pub fn has_wildcard(&self) -> bool {
        self.subject.contains('*') || self.claims.values().any(|value| value.contains('*'))
    }

    /// False only if the platform can sign no such token, whatever its owners configure.
    pub fn can_exist(&self) -> bool {
        let Some(platform) = Platform::of_issuer(&self.issuer) else {
            return true;
        };
        if platform == Platform::GitHub
            && GitHubSubject::parse(&self.subject).is_some_and(|parsed| !parsed.has_sound_ids())
        {
            return false;
        }
        // An environment may be called anything. The name of a repository, a branch or a pipeline cannot hold `*`.
        let mut claims = self
            .in_full()
            .claims
            .into_iter()
            .filter(|(key, _)| key != "environment");
        self.disagreement().is_none()
            && claims.all(|(key, value)| {
                !value.contains('*') && missed_form(platform, &key, &value).is_none()
            })
    }
}
