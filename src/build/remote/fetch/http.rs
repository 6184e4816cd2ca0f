//! Every request that strew makes itself. Redirects are followed here, so that each meets the same rules: only
//! allowed hosts are asked, and credentials go only over HTTPS, to the server that they are for.

use std::sync::Arc;
use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use percent_encoding::percent_decode_str;
use ureq::http::{HeaderMap, Response};
use ureq::tls::{RootCerts, TlsConfig};
use ureq::{Agent, Body};

use super::hosts::{AllowedHosts, host_of};
use super::retry::{self, Attempt};
use crate::build::remote::store::RequestTrail;
use crate::build::remote::url;

const TIME_LIMIT: Duration = Duration::from_secs(300);
const CONNECT_LIMIT: Duration = Duration::from_secs(20);
const MAX_REDIRECTS: usize = 10;
const MAX_BYTES: u64 = 256 << 20;

pub const NOT_ALLOWED: &str = "is not among the hosts that may be asked";

pub fn agent() -> Agent {
    #[expect(
        deprecated,
        reason = "the other provider adds only post-quantum key exchange, and a large C build"
    )]
    let provider = Arc::new(rustls::crypto::ring::default_provider());
    let tls = TlsConfig::builder()
        .unversioned_rustls_crypto_provider(provider)
        .root_certs(RootCerts::PlatformVerifier);
    let config = Agent::config_builder()
        .tls_config(tls.build())
        .http_status_as_error(false)
        .max_redirects(0)
        .timeout_connect(Some(CONNECT_LIMIT))
        .timeout_global(Some(TIME_LIMIT));
    Agent::new_with_config(config.build())
}

/// The value of a request's `Authorization`.
#[derive(Clone, Default)]
pub enum Authorization {
    #[default]
    None,
    /// A token that a registry gives to anyone.
    Anonymous(String),
    User(String),
}

impl Authorization {
    pub fn basic(user: &str, password: &str) -> Self {
        let pair = STANDARD.encode(format!("{user}:{password}"));
        Self::User(format!("Basic {pair}"))
    }
}

pub struct HttpAnswer {
    /// Where the redirects led.
    pub address: String,
    pub status: u16,
    headers: HeaderMap,
    body: Vec<u8>,
}

impl HttpAnswer {
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }

    /// An error is the cause, on one line.
    pub fn into_body(self) -> Result<Vec<u8>, String> {
        match self.status {
            200 => Ok(self.body),
            401 if !is_https(&self.address) => {
                Err("the server answered 401, and no password is sent over plain HTTP".into())
            }
            status => Err(format!("{} answered {status}", self.address)),
        }
    }
}

/// The requests for one item.
pub struct HttpSession<'a> {
    pub agent: &'a Agent,
    /// `None` allows all.
    pub allowed: Option<&'a AllowedHosts>,
    pub trail: RequestTrail,
}

impl HttpSession<'_> {
    /// Fails unless the host of `address` may be asked, whether by strew or by a program.
    pub fn admit(&mut self, address: &str) -> Result<(), String> {
        let host = host_of(address).ok_or("it names no host, or not plainly")?;
        if self.allowed.is_some_and(|allowed| !allowed.allows(&host)) {
            return Err(format!(
                "{host} {NOT_ALLOWED}; add it to `--hosts`, or the Action's `hosts`"
            ));
        }
        self.trail.hosts.insert(host);
        Ok(())
    }

    pub fn get(
        &mut self,
        address: &str,
        authorization: &Authorization,
        headers: &[(&str, &str)],
    ) -> Result<HttpAnswer, String> {
        let (first, in_address) = split_user(address);
        let authorization = in_address.as_ref().unwrap_or(authorization);
        let mut address = first.clone();
        for _ in 0..=MAX_REDIRECTS {
            if !url::is_http(&address) {
                return Err(format!("{address} is no HTTP or HTTPS address"));
            }
            self.admit(&address)?;
            let mut headers = headers.to_vec();
            match authorization {
                _ if origin(&address) != origin(&first) => {}
                Authorization::Anonymous(token) => headers.push(("Authorization", token)),
                Authorization::User(credentials) if is_https(&address) => {
                    self.trail.is_private = true;
                    headers.push(("Authorization", credentials));
                }
                _ => {}
            }
            let answer = retry::with_back_off(|| self.ask(&address, &headers))?;
            let (300..400, Some(location)) = (answer.status, answer.header("location")) else {
                return Ok(answer);
            };
            let next = split_user(&join(&address, location)).0;
            if is_https(&address) && !is_https(&next) {
                return Err(format!("{address} redirects from HTTPS to plain HTTP"));
            }
            address = next;
        }
        Err(format!("there are more than {MAX_REDIRECTS} redirects"))
    }

    fn ask(&self, address: &str, headers: &[(&str, &str)]) -> Attempt<Result<HttpAnswer, String>> {
        let mut request = self.agent.get(address.replace(' ', "%20"));
        for (name, value) in headers {
            request = request.header(*name, *value);
        }
        match request.call().and_then(|response| read(address, response)) {
            Ok(answer) if retry::is_passing_status(answer.status) => {
                let seconds = answer.header("retry-after").unwrap_or_default().parse();
                Attempt::MayPass(Ok(answer), seconds.ok().map(Duration::from_secs))
            }
            Ok(answer) => Attempt::Final(Ok(answer)),
            Err(error) if is_broken_off(&error) => Attempt::MayPass(Err(error.to_string()), None),
            Err(error) => Attempt::Final(Err(error.to_string())),
        }
    }
}

fn read(address: &str, response: Response<Body>) -> Result<HttpAnswer, ureq::Error> {
    let (head, mut body) = response.into_parts();
    Ok(HttpAnswer {
        address: address.into(),
        status: head.status.as_u16(),
        headers: head.headers,
        body: body.with_config().limit(MAX_BYTES).read_to_vec()?,
    })
}

fn is_broken_off(error: &ureq::Error) -> bool {
    use std::io::ErrorKind::{BrokenPipe, ConnectionAborted, ConnectionReset, UnexpectedEof};
    matches!(error, ureq::Error::Io(error) if matches!(error.kind(), BrokenPipe | ConnectionAborted | ConnectionReset | UnexpectedEof))
}

pub fn is_https(address: &str) -> bool {
    address.to_lowercase().starts_with("https://")
}

/// `scheme://authority`
pub fn origin(address: &str) -> &str {
    let start = address.find("://").map_or(0, |at| at + "://".len());
    let length = address[start..].find(['/', '?', '#']);
    &address[..length.map_or(address.len(), |length| start + length)]
}

/// The address without its user and password, and those.
pub fn split_user(address: &str) -> (String, Option<Authorization>) {
    let origin = origin(address);
    let parts = origin.split_once("://").and_then(|(scheme, authority)| {
        let (user, host) = authority.rsplit_once('@')?;
        Some((scheme, percent_decode_str(user).decode_utf8_lossy(), host))
    });
    let Some((scheme, user, host)) = parts else {
        return (address.into(), None);
    };
    let (name, password) = user.split_once(':').unwrap_or((&user, ""));
    let bare = format!("{scheme}://{host}{}", &address[origin.len()..]);
    (bare, Some(Authorization::basic(name, password)))
}

/// Resolves a reference as a browser does.
pub fn join(base: &str, reference: &str) -> String {
    let origin = origin(base);
    let before_path = reference.split(['/', '?']).next().unwrap_or_default();
    if before_path.ends_with(':') {
        return reference.into();
    } else if reference.starts_with("//") {
        return format!("{}:{reference}", base.split(':').next().unwrap_or_default());
    } else if reference.starts_with('/') {
        return format!("{origin}{reference}");
    }
    let path = base[origin.len()..].split('?').next().unwrap_or_default();
    let mut segments: Vec<_> = path.split('/').skip(1).collect();
    segments.pop();
    for segment in reference.split('/') {
        match segment {
            "." => {}
            ".." => drop(segments.pop()),
            name => segments.push(name),
        }
    }
    format!("{origin}/{}", segments.join("/"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_reference_is_resolved_against_its_page() {
        for (reference, whole) in [
            ("a.tgz", "https://h.example/x/y/a.tgz"),
            (
                "../a.tgz?u=https://b",
                "https://h.example/x/a.tgz?u=https://b",
            ),
            ("/a.tgz", "https://h.example/a.tgz"),
            ("//o.example/a.tgz", "https://o.example/a.tgz"),
            ("oci://o.example/a:1", "oci://o.example/a:1"),
        ] {
            assert_eq!(
                join("https://h.example/x/y/index.yaml?t=1", reference),
                whole
            );
        }
    }
}
