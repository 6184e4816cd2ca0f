//! What the user has given `helm repo add`, `helm registry login` and `docker login`.

use std::collections::HashMap;
use std::io::Write;
use std::path::PathBuf;
use std::process::Stdio;
use std::sync::OnceLock;

use serde::Deserialize;

use super::http::Authorization;
use crate::source::Program;

/// The user name with which Azure's registries take an identity token for a password.
const TOKEN_USER: &str = "00000000-0000-0000-0000-000000000000";

/// Each file is read when it is first needed. One that is missing holds nothing.
#[derive(Default)]
pub struct Credentials {
    repositories: OnceLock<Vec<AddedRepository>>,
    registries: OnceLock<Vec<DockerConfig>>,
}

#[derive(Default, Deserialize)]
struct RepositoryFile {
    repositories: Vec<AddedRepository>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct AddedRepository {
    pub name: String,
    pub url: String,
    username: String,
    password: String,
    pub pass_credentials_all: bool,
    #[serde(rename = "caFile")]
    ca_file: String,
    #[serde(rename = "certFile")]
    cert_file: String,
    insecure_skip_tls_verify: bool,
}

impl AddedRepository {
    pub fn authorization(&self) -> Authorization {
        if self.password.is_empty() {
            return Authorization::None;
        }
        Authorization::basic(&self.username, &self.password)
    }

    /// It has TLS settings of its own, or a scheme that a plugin serves.
    pub fn needs_helm(&self) -> bool {
        let has_own_tls =
            self.insecure_skip_tls_verify || !self.ca_file.is_empty() || !self.cert_file.is_empty();
        match self.url.to_lowercase().split(':').next() {
            Some("http") => false,
            Some("https") => has_own_tls,
            _ => true,
        }
    }
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct DockerConfig {
    auths: HashMap<String, StoredLogin>,
    cred_helpers: HashMap<String, String>,
    creds_store: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct StoredLogin {
    auth: String,
    identitytoken: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct HelperLogin {
    username: String,
    secret: String,
}

impl Credentials {
    /// `repository` is an address, `@NAME` or `alias:NAME`.
    pub fn added_repository(&self, repository: &str) -> Option<&AddedRepository> {
        let added = self.repositories.get_or_init(|| {
            let file = read(helm_path("HELM_REPOSITORY_CONFIG"));
            let file: RepositoryFile = serde_yaml::from_slice(&file).unwrap_or_default();
            file.repositories
        });
        let alias = repository
            .strip_prefix('@')
            .or(repository.strip_prefix("alias:"));
        added.iter().find(|added| {
            alias == Some(&added.name)
                || added.url.trim_end_matches('/') == repository.trim_end_matches('/')
        })
    }

    pub fn for_registry(&self, host: &str) -> Option<Authorization> {
        let configs = self.registries.get_or_init(|| {
            let files = [helm_path("HELM_REGISTRY_CONFIG"), docker_path()].map(read);
            let configs = files.iter().map(|file| serde_json::from_slice(file));
            configs.flatten().collect()
        });
        let names = match host {
            "registry-1.docker.io" => vec![host, "docker.io", "https://index.docker.io/v1/"],
            _ => vec![host],
        };
        let mut configs = configs.iter();
        configs.find_map(|config| names.iter().find_map(|name| config.login(name)))
    }
}

impl DockerConfig {
    fn login(&self, server: &str) -> Option<Authorization> {
        let helper = self.cred_helpers.get(server).or(self.creds_store.as_ref());
        if let Some(login) = helper.and_then(|helper| ask_helper(helper, server)) {
            return Some(match login.username.as_str() {
                "<token>" => Authorization::basic(TOKEN_USER, &login.secret),
                user => Authorization::basic(user, &login.secret),
            });
        }
        let with_scheme = format!("https://{server}");
        let stored = self.auths.get(server).or(self.auths.get(&with_scheme))?;
        if !stored.identitytoken.is_empty() {
            return Some(Authorization::basic(TOKEN_USER, &stored.identitytoken));
        }
        (!stored.auth.is_empty()).then(|| Authorization::User(format!("Basic {}", stored.auth)))
    }
}

fn ask_helper(helper: &str, server: &str) -> Option<HelperLogin> {
    let program = Program::find(&format!("docker-credential-{helper}")).ok()?;
    let mut command = program.command();
    command.arg("get").stdin(Stdio::piped());
    command.stdout(Stdio::piped()).stderr(Stdio::null());
    let mut child = command.spawn().ok()?;
    // A helper that ends without reading gives no answer either.
    let _ = child.stdin.take()?.write_all(server.as_bytes());
    serde_json::from_slice(&child.wait_with_output().ok()?.stdout).ok()
}

fn helm_path(variable: &str) -> Option<PathBuf> {
    let mut helm = Program::find("helm").ok()?.command();
    helm.args(["env", variable])
        .current_dir(std::env::temp_dir());
    let printed = helm.output().ok()?.stdout;
    Some(String::from_utf8_lossy(&printed).trim().into())
}

fn docker_path() -> Option<PathBuf> {
    let folder = match std::env::var_os("DOCKER_CONFIG") {
        Some(folder) => PathBuf::from(folder),
        None => std::env::home_dir()?.join(".docker"),
    };
    Some(folder.join("config.json"))
}

fn read(path: Option<PathBuf>) -> Vec<u8> {
    path.and_then(|path| std::fs::read(path).ok())
        .unwrap_or_default()
}
