//! The flags that say who calls the hub, for `place` and `policy access`.

use std::path::{Path, PathBuf};

use crate::failure::{Failure, Result};
use crate::source::{Input, read_named};
use crate::systems::cellcast::{Caller, Presented, Token};
use crate::yaml;

#[derive(clap::Args)]
#[group(skip)]
pub struct CallerArgs {
    /// The caller's `iss`
    #[arg(long, value_name = "URL")]
    issuer: Option<String>,
    /// The caller's `sub`
    #[arg(long, value_name = "TEXT", requires = "issuer")]
    subject: Option<String>,
    /// One of the caller's claims; repeat it for more
    #[arg(long, value_name = "KEY=VALUE", requires = "issuer", value_parser = claim)]
    claim: Vec<(String, String)>,
    /// A file with the caller's token, or `-`. It is decoded, never verified or shown
    #[arg(long, value_name = "FILE", conflicts_with = "issuer")]
    token_file: Option<PathBuf>,
}

fn claim(text: &str) -> Result<(String, String), &'static str> {
    text.split_once('=')
        .map(|(key, value)| (key.into(), value.into()))
        .ok_or("it must read KEY=VALUE")
}

/// A file, or with `-` standard input.
pub fn read_text(path: &Path) -> Result<String> {
    let bytes = if path.as_os_str() == "-" {
        Input::stream(std::io::stdin().lock())?.bytes().into()
    } else {
        read_named(path)?
    };
    Ok(yaml::decode(bytes).0)
}

impl CallerArgs {
    pub fn read(&self) -> Result<Option<Presented>> {
        if let Some(path) = &self.token_file {
            return read_token(path).map(Some);
        }
        let Some(issuer) = &self.issuer else {
            return Ok(None);
        };
        Ok(Some(Presented::Described(Caller {
            issuer: issuer.clone(),
            subject: self.subject.clone().unwrap_or_default(),
            claims: self.claim.iter().cloned().collect(),
        })))
    }

    pub fn is_only_issuer(&self) -> bool {
        self.issuer.is_some() && self.subject.is_none() && self.claim.is_empty()
    }
}

fn read_token(path: &Path) -> Result<Presented> {
    // A token given in place of a file name must not be echoed.
    if path.to_string_lossy().starts_with("eyJ") && !path.exists() {
        return Err(Failure::new(
            "`--token-file` takes the name of a file, not the token itself",
        ));
    }
    let token = Token::decode(&read_text(path)?)
        .map_err(|why| Failure::io("read a token from", path, why))?;
    Ok(Presented::Token {
        caller: Caller {
            issuer: token.issuer,
            subject: token.subject,
            claims: token.claims,
        },
        audiences: token.audiences,
    })
}
