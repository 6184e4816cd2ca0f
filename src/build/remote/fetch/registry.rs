//! A chart or an artifact in an OCI registry. It is asked for as anyone first, and as the user only if that is refused.

use std::sync::LazyLock;

use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use regex_lite::Regex;
use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::credentials::Credentials;
use super::http::{self, Authorization, HttpAnswer, HttpSession};
use super::{Download, digest_of};
use crate::build::remote::item::{OciContent, OciItem};
use crate::build::remote::url;
use crate::build::versions::{TagRange, VersionRange};

const MANIFEST_TYPES: &str = "application/vnd.oci.image.manifest.v1+json, application/vnd.docker.distribution.manifest.v2+json";
const CHART_TYPES: [&str; 2] = [
    "application/vnd.cncf.helm.chart.content.v1.tar+gzip",
    "application/tar+gzip",
];
const MAX_PAGES: usize = 1000;

static TAG: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"^\w[\w.-]*$").expect("the pattern is valid"));
/// The query of `</v2/NAME/tags/list?last=TAG>; rel="next"`, which may be one of several links.
static NEXT_PAGE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r#"\?([^>]*)>[^<]*rel="?next"#).expect("the pattern is valid"));
static CHALLENGE_PARAMETER: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r#"(\w+)="([^"]*)""#).expect("the pattern is valid"));

#[derive(Deserialize)]
struct OciManifest {
    #[serde(default)]
    layers: Vec<OciLayer>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct OciLayer {
    media_type: String,
    digest: String,
}

#[derive(Deserialize)]
struct TagPage {
    tags: Option<Vec<String>>,
}

#[derive(Deserialize)]
struct RegistryToken {
    token: Option<String>,
    access_token: Option<String>,
}

pub fn pull(
    session: &mut HttpSession,
    credentials: &Credentials,
    item: &OciItem,
) -> Result<Download, String> {
    let mut repository = OciRepository::open(session, credentials, &item.url)?;
    let (reference, manifest) = repository.manifest(item)?;
    let digest = digest_of(&manifest);
    if reference.starts_with("sha256:") && reference != digest {
        return Err("the registry's manifest does not have that digest".into());
    }
    let layers = parse::<OciManifest>(&manifest, "manifest")?.layers;
    let layer = layers.iter().find(|layer| match &item.content {
        OciContent::Chart => CHART_TYPES.contains(&layer.media_type.as_str()),
        OciContent::Artifact { media_type } => {
            media_type.is_empty() || *media_type == layer.media_type
        }
    });
    let layer = layer.ok_or("it has no layer of the type that is wanted")?;
    let bytes = repository.get(&format!("blobs/{}", layer.digest))?;
    let bytes = bytes.into_body()?;
    if digest_of(&bytes) != layer.digest {
        return Err("the registry's layer does not have its digest".into());
    }
    Ok(Download {
        bytes,
        version: reference.replace('_', "+"),
        digest,
    })
}

struct OciRepository<'a, 'b> {
    session: &'a mut HttpSession<'b>,
    credentials: &'a Credentials,
    host: String,
    name: String,
    /// `SCHEME://HOST/v2/NAME/`
    base: String,
    authorization: Authorization,
}

impl<'a, 'b> OciRepository<'a, 'b> {
    fn open(
        session: &'a mut HttpSession<'b>,
        credentials: &'a Credentials,
        address: &str,
    ) -> Result<Self, String> {
        session.admit(address)?;
        let path = address.strip_prefix("oci://").unwrap_or_default();
        let (host, name) = path.split_once('/').ok_or("it is no OCI repository")?;
        let host = match host {
            "docker.io" | "index.docker.io" => "registry-1.docker.io",
            other => other,
        };
        let is_plain = url::is_loopback(address) && speaks_plain_http(session, host);
        let scheme = if is_plain { "http" } else { "https" };
        Ok(Self {
            session,
            credentials,
            base: format!("{scheme}://{host}/v2/{name}/"),
            host: host.into(),
            name: name.into(),
            authorization: Authorization::None,
        })
    }

    /// The tag or digest that the version stands for, and its manifest. As for Helm, a tag wins over a range.
    fn manifest(&mut self, item: &OciItem) -> Result<(String, Vec<u8>), String> {
        let written = item.version.rsplit('@').next().unwrap_or_default();
        // A tag cannot hold a `+`.
        let tag = written.replace('+', "_");
        let range = if written.is_empty() { "*" } else { written };
        let is_range = VersionRange::parse(range).is_some();
        if TAG.is_match(tag.trim_start_matches("sha256:")) {
            let answer = self.get(&format!("manifests/{tag}"))?;
            if answer.status != 404 || !is_range {
                return Ok((tag, answer.into_body()?));
            }
        }
        let tag = self.highest_tag(range, &item.tag_filter)?;
        let manifest = self.get(&format!("manifests/{tag}"))?.into_body()?;
        Ok((tag, manifest))
    }

    fn highest_tag(&mut self, range: &str, filter: &str) -> Result<String, String> {
        let filter = Regex::new(filter)
            .map_err(|error| format!("`{filter}` is no regular expression: {error}"))?;
        let mut tags = self.tags()?;
        tags.retain(|tag| filter.is_match(tag));
        let versions: Vec<_> = tags.iter().map(|tag| tag.replace('_', "+")).collect();
        let range = TagRange::of_whole_versions(range.into());
        let highest = range.highest(versions.iter().map(String::as_str))?;
        Ok(highest.replace('+', "_"))
    }

    fn tags(&mut self) -> Result<Vec<String>, String> {
        let (mut tags, mut page) = (Vec::new(), "tags/list".to_owned());
        for _ in 0..MAX_PAGES {
            let answer = self.get(&page)?;
            let link = NEXT_PAGE.captures(answer.header("link").unwrap_or_default());
            let next = link.map(|link| format!("tags/list?{}", &link[1]));
            let listed: TagPage = parse(&answer.into_body()?, "list of tags")?;
            tags.extend(listed.tags.unwrap_or_default());
            match next {
                Some(next) => page = next,
                None => return Ok(tags),
            }
        }
        Err(format!("its tags fill more than {MAX_PAGES} pages"))
    }

    fn get(&mut self, path: &str) -> Result<HttpAnswer, String> {
        let mut answer = self.ask(path)?;
        let Some(challenge) = answer.header("www-authenticate").map(String::from) else {
            return Ok(answer);
        };
        if let Ok(token) = self.token(&challenge, &Authorization::None) {
            self.authorization = Authorization::Anonymous(token);
            answer = self.ask(path)?;
        }
        if answer.status == 200 || !http::is_https(&self.base) {
            return Ok(answer);
        }
        let Some(login) = self.credentials.for_registry(&self.host) else {
            return Ok(answer);
        };
        self.authorization = if challenge.to_lowercase().starts_with("bearer") {
            Authorization::User(self.token(&challenge, &login)?)
        } else {
            login
        };
        self.ask(path)
    }

    fn ask(&mut self, path: &str) -> Result<HttpAnswer, String> {
        let address = format!("{}{path}", self.base);
        let headers = [("Accept", MANIFEST_TYPES)];
        self.session.get(&address, &self.authorization, &headers)
    }

    /// A token to read this repository, from the server that the challenge names.
    fn token(&mut self, challenge: &str, login: &Authorization) -> Result<String, String> {
        let realm = parameter(challenge, "realm").filter(|realm| url::is_http(realm));
        let realm = realm.ok_or("the registry names no server of tokens")?;
        let service = parameter(challenge, "service").unwrap_or_default();
        let address = format!(
            "{realm}{}service={}&scope=repository:{}:pull",
            if realm.contains('?') { '&' } else { '?' },
            utf8_percent_encode(service, NON_ALPHANUMERIC),
            self.name
        );
        let body = self.session.get(&address, login, &[])?.into_body()?;
        let token: RegistryToken = parse(&body, "token")?;
        let token = token.token.or(token.access_token).unwrap_or_default();
        Ok(format!("Bearer {token}"))
    }
}

fn speaks_plain_http(session: &HttpSession, host: &str) -> bool {
    let answer = session.agent.get(format!("http://{host}/v2/")).call();
    answer.is_ok_and(|answer| answer.status() != 400)
}

fn parameter<'a>(challenge: &'a str, name: &str) -> Option<&'a str> {
    let mut parameters = CHALLENGE_PARAMETER.captures_iter(challenge);
    let found = parameters.find(|found| found[1].eq_ignore_ascii_case(name))?;
    Some(found.get(2)?.as_str())
}

fn parse<T: DeserializeOwned>(json: &[u8], what: &str) -> Result<T, String> {
    serde_json::from_slice(json).map_err(|_| format!("the registry's answer is no {what}"))
}
