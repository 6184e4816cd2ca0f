//! Brings items into the cache. This is the only code that uses the network, and only `strew fetch` calls it.
//!
//! What is asked for comes from a repository. So it is never given to a program where it could be a flag or name a
//! file of this machine, and the user's credentials go only to the host that they are for, and never in the clear.

#![expect(
    clippy::disallowed_methods,
    reason = "the paths are in the cache, or the user's settings"
)]

mod chart;
mod credentials;
mod git;
mod hosts;
mod http;
mod registry;
mod retry;
mod workplace;

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::Mutex;

use sha2::{Digest, Sha256};

pub use hosts::AllowedHosts;

use super::item::OciContent;
use super::store::{self, CachedItem, Receipt, RequestTrail, Store};
use super::{RemoteItem, RemoteRef};
use crate::build::secrets::BuildSecrets;
use crate::build::{cache, lock};
use crate::interrupt::Delay;
use crate::secrets;
use crate::wording::hex;
use crate::yaml::MAX_FILE_BYTES;
use credentials::Credentials;
use http::{Authorization, HttpSession};
use workplace::Workplace;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fetched {
    Now,
    /// It cannot have changed, and the cache has it.
    Earlier,
}

pub struct Fetcher {
    store: Store,
    agent: ureq::Agent,
    credentials: Credentials,
    indexes: chart::Indexes,
    /// `None` allows all.
    pub allowed: Option<AllowedHosts>,
    /// Those that the items so far name, or lead to.
    hosts: Mutex<BTreeSet<String>>,
}

/// An archive or a file, not yet in the cache.
struct Download {
    bytes: Vec<u8>,
    version: String,
    digest: String,
}

impl Download {
    fn of(bytes: Vec<u8>, version: &str) -> Self {
        Self {
            version: version.into(),
            digest: digest_of(&bytes),
            bytes,
        }
    }
}

impl Fetcher {
    /// `None` if there is no folder for the cache.
    pub fn from_environment() -> Option<Self> {
        Some(Self {
            store: Store::new(&cache::folder()?),
            agent: http::agent(),
            credentials: Credentials::default(),
            indexes: chart::Indexes::default(),
            allowed: None,
            hosts: Mutex::default(),
        })
    }

    pub fn hosts_so_far(&self) -> BTreeSet<String> {
        lock(&self.hosts).clone()
    }

    /// Removes the copies that nothing has used for long. One that cannot be removed only takes room.
    pub fn evict(&self) {
        let _ = self.store.evict();
    }

    /// An error is the cause, on one line. An earlier copy is then kept, as a stale one.
    pub fn fetch(&self, want: &RemoteRef) -> Result<Fetched, String> {
        for item in &want.0 {
            if let CachedItem::Whole(copy) = self.store.get(item)
                && copy.receipt.is_pinned
            {
                lock(&self.hosts).extend(copy.receipt.trail.hosts);
                return Ok(Fetched::Earlier);
            }
        }
        let mut causes = Vec::new();
        for item in &want.0 {
            let mut session = HttpSession {
                agent: &self.agent,
                allowed: self.allowed.as_ref(),
                trail: RequestTrail::default(),
            };
            let outcome = self.bring(item, &mut session);
            lock(&self.hosts).extend(session.trail.hosts);
            let Err(cause) = outcome else {
                return Ok(Fetched::Now);
            };
            wait_if_interrupted();
            causes.push(cause);
            causes.extend(self.store.mark_stale(item).err().map(cannot_write));
        }
        causes.dedup();
        Err(BuildSecrets::default().quote(&causes.join("; ")))
    }

    fn bring(&self, item: &RemoteItem, session: &mut HttpSession) -> Result<(), String> {
        let download = match item {
            RemoteItem::Git { url, reference } => {
                let url = git::locate(session, Workplace::new(&self.store)?, url)?;
                let workplace = Workplace::new(&self.store)?;
                let clone = git::BareClone::new(&workplace, &url, session)?;
                let (copy, receipt) = clone.check_out(reference)?;
                return self.keep(item, &copy, receipt, session);
            }
            RemoteItem::Chart {
                repository,
                name,
                version,
            } => chart::pull(self, session, [repository, name, version])?,
            RemoteItem::Oci(oci) => registry::pull(session, &self.credentials, oci)?,
            RemoteItem::File(url) => get_file(session, url)?,
        };
        let workplace = Workplace::new(&self.store)?;
        let copy = workplace.new_folder("copy")?;
        lay_out(item, &download.bytes, &copy)?;
        let receipt = Receipt {
            version: download.version,
            digest: download.digest,
            is_pinned: item.is_pinned(),
            ..Receipt::default()
        };
        self.keep(item, &copy, receipt, session)
    }

    fn keep(
        &self,
        item: &RemoteItem,
        copy: &Path,
        mut receipt: Receipt,
        session: &HttpSession,
    ) -> Result<(), String> {
        receipt.trail = session.trail.clone();
        // A token in the address is a credential too.
        receipt.trail.is_private |= secrets::hide(&item.key()) != item.key();
        self.store.put(item, copy, &receipt).map_err(cannot_write)
    }
}

/// The last thread to clean up ends the process.
fn wait_if_interrupted() {
    while Delay::begin().is_interrupted() {
        std::thread::park();
    }
}

fn get_file(session: &mut HttpSession, address: &str) -> Result<Download, String> {
    let answer = session.get(address, &Authorization::None, &[])?;
    let bytes = answer.into_body()?;
    // Such as a page that asks one to sign in.
    if bytes.trim_ascii_start().starts_with(b"<") {
        return Err("the server sent a web page".into());
    }
    if bytes.len() > MAX_FILE_BYTES {
        return Err(format!("it is larger than {} MiB", MAX_FILE_BYTES >> 20));
    }
    Ok(Download::of(bytes, ""))
}

fn lay_out(item: &RemoteItem, bytes: &[u8], copy: &Path) -> Result<(), String> {
    let is_chart = match item {
        RemoteItem::File(_) => {
            return std::fs::write(copy.join(store::FILE), bytes).map_err(cannot_write);
        }
        RemoteItem::Oci(oci) => oci.content == OciContent::Chart,
        _ => true,
    };
    // A chart's files lie in a folder of its name.
    crate::build::archive::unpack(bytes, copy, is_chart.into())
        .map_err(|error| format!("its archive cannot be unpacked: {error}"))?;
    if is_chart && !copy.join("Chart.yaml").is_file() {
        return Err("its archive has no Chart.yaml".into());
    }
    Ok(())
}

fn digest_of(bytes: &[u8]) -> String {
    format!("sha256:{}", hex(&Sha256::digest(bytes)))
}

fn cannot_write(error: std::io::Error) -> String {
    format!("cannot write to the cache: {error}")
}
