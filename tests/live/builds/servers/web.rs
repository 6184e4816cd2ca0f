//! A web server on loopback, over HTTP or HTTPS: for files, git repositories, and a registry's files behind tokens.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::{Arc, Mutex};

use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::{ServerConfig, ServerConnection, StreamOwned};

use crate::support::{Sandbox, run};

/// `user:word`, as the header `Authorization` has it.
const CREDENTIALS: &str = "Basic dXNlcjp3b3Jk";

/// Serves a folder, in which `NAME?QUERY` wins over `NAME`. A path with `private` in it needs the password `word` of `user`. Beside a file, `NAME.moved` holds
/// an address to redirect to, `NAME.link` a header `Link`, and `NAME.busy` has one request answered with 503.
#[derive(Clone)]
pub struct Web {
    pub url: String,
    folder: PathBuf,
    asked: Arc<Mutex<Vec<String>>>,
}

struct Request {
    target: String,
    authorization: String,
    body: Vec<u8>,
}

/// The status, further headers, and the body.
type Response = (u16, String, Vec<u8>);

impl Web {
    pub fn start(folder: &Path) -> Self {
        Self::listen(folder, None)
    }

    /// With a certificate under the authority `ca.pem`, which is made outside the sandbox.
    pub fn with_tls(sandbox: &Sandbox, folder: &Path) -> Self {
        Self::listen(folder, Some(Arc::new(tls_settings(sandbox))))
    }

    /// What was asked for since the last call. A path that came with a password has ` as user` after it.
    pub fn asked(&self) -> Vec<String> {
        std::mem::take(&mut self.asked.lock().unwrap())
    }

    pub fn host(&self) -> &str {
        self.url.split_once("://").unwrap().1
    }

    fn listen(folder: &Path, tls: Option<Arc<ServerConfig>>) -> Self {
        let socket = TcpListener::bind("127.0.0.1:0").unwrap();
        let scheme = if tls.is_some() { "https" } else { "http" };
        let web = Self {
            url: format!("{scheme}://{}", socket.local_addr().unwrap()),
            folder: folder.into(),
            asked: Arc::default(),
        };
        let server = web.clone();
        std::thread::spawn(move || {
            for stream in socket.incoming().flatten() {
                // A client may refuse the certificate, or speak the other protocol.
                let _ = match tls.clone().map(ServerConnection::new) {
                    Some(tls) => server.serve(StreamOwned::new(tls.unwrap(), stream)),
                    None => server.serve(stream),
                };
            }
        });
        web
    }

    fn serve(&self, mut stream: impl Read + Write) -> io::Result<()> {
        let request = read_request(&mut stream)?;
        let who = if request.authorization == CREDENTIALS {
            " as user"
        } else {
            ""
        };
        self.asked
            .lock()
            .unwrap()
            .push(format!("{}{who}", request.target));
        let (status, headers, body) = self.answer(&request);
        let length = body.len();
        let head = format!(
            "HTTP/1.1 {status} Answer\r\n{headers}Content-Length: {length}\r\nConnection: close\r\n\r\n"
        );
        stream.write_all(&[head.as_bytes(), &body].concat())?;
        stream.flush()
    }

    fn answer(&self, request: &Request) -> Response {
        let path = request.target[1..].split('?').next().unwrap();
        let is_private = request.target.contains("private");
        let token = if is_private { "user" } else { "anyone" };
        if path.starts_with("v2/") {
            if request.authorization != format!("Bearer {token}") {
                let realm = format!("realm=\"{}/token\",service=\"test\"", self.url);
                return (401, format!("WWW-Authenticate: Bearer {realm}\r\n"), vec![]);
            }
        } else if is_private && request.authorization != CREDENTIALS {
            return (
                401,
                "WWW-Authenticate: Basic realm=\"test\"\r\n".into(),
                vec![],
            );
        }
        if path == "token" {
            return (
                200,
                String::new(),
                format!(r#"{{"token": "{token}"}}"#).into(),
            );
        } else if std::fs::remove_file(self.folder.join(format!("{path}.busy"))).is_ok() {
            return (503, String::new(), vec![]);
        } else if let Ok(to) = std::fs::read_to_string(self.folder.join(format!("{path}.moved"))) {
            return (302, format!("Location: {to}\r\n"), vec![]);
        } else if let Some((name, step)) = path.split_once(".git/") {
            return upload_pack(&self.folder.join(format!("{name}.git")), step, request);
        }
        let with_query = &request.target[1..];
        let name = if self.folder.join(with_query).exists() {
            with_query
        } else {
            path
        };
        let link = std::fs::read_to_string(self.folder.join(format!("{name}.link")));
        let headers = link
            .map(|link| format!("Link: {link}\r\n"))
            .unwrap_or_default();
        match std::fs::read(self.folder.join(name)) {
            Ok(body) => (200, headers, body),
            Err(_) => (404, String::new(), vec![]),
        }
    }
}

fn read_request(stream: impl Read) -> io::Result<Request> {
    let mut reader = BufReader::new(stream);
    let lines = reader.by_ref().lines().map_while(Result::ok);
    let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
    let header = |name: &str| {
        let mut pairs = head.iter().filter_map(|line| line.split_once(": "));
        let found = pairs.find(|(key, _)| key.eq_ignore_ascii_case(name));
        found.map_or("", |(_, value)| value)
    };
    let target = head.first().and_then(|line| line.split(' ').nth(1));
    let target = target.ok_or(io::ErrorKind::InvalidData)?.into();
    let mut body = vec![0; header("content-length").parse().unwrap_or(0)];
    reader.read_exact(&mut body)?;
    Ok(Request {
        target,
        authorization: header("authorization").into(),
        body,
    })
}

/// One step of git's protocol for HTTP.
fn upload_pack(repository: &Path, step: &str, request: &Request) -> Response {
    let mut git = Command::new("git");
    git.args(["upload-pack", "--stateless-rpc"]);
    let (kind, preamble) = if step == "info/refs" {
        git.arg("--advertise-refs");
        ("advertisement", "001e# service=git-upload-pack\n0000")
    } else {
        ("result", "")
    };
    git.arg(repository).stdin(Stdio::piped());
    let mut child = git
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    child
        .stdin
        .take()
        .unwrap()
        .write_all(&request.body)
        .unwrap();
    let printed = child.wait_with_output().unwrap().stdout;
    let header = format!("Content-Type: application/x-git-upload-pack-{kind}\r\n");
    (200, header, [preamble.as_bytes(), &printed].concat())
}

fn tls_settings(sandbox: &Sandbox) -> ServerConfig {
    const NEW: &str = "req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256";
    const AUTHORITY: &str = "-subj /CN=authority -keyout ca.key -out ca.pem";
    const SERVER: &str = "-subj /CN=server -keyout server.key -out server.pem -CA ca.pem -CAkey ca.key \
        -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE";
    if !sandbox.outside("ca.pem").exists() {
        for flags in [AUTHORITY, SERVER] {
            let mut openssl = Command::new("openssl");
            openssl.args(NEW.split(' ')).args(flags.split(' '));
            run(openssl.current_dir(sandbox.outside("")), "").expect(0);
        }
    }
    let certificate = CertificateDer::from_pem_file(sandbox.outside("server.pem")).unwrap();
    let key = PrivateKeyDer::from_pem_file(sandbox.outside("server.key")).unwrap();
    #[expect(deprecated, reason = "it is the provider that strew is built with")]
    let provider = Arc::new(rustls::crypto::ring::default_provider());
    let settings = ServerConfig::builder_with_provider(provider);
    let settings = settings.with_safe_default_protocol_versions().unwrap();
    let settings = settings.with_no_client_auth();
    settings.with_single_cert(vec![certificate], key).unwrap()
}
