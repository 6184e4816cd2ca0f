//! `strew fetch`: the one command that uses the network.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::atomic::{AtomicUsize, Ordering};

use rayon::prelude::*;

use super::{Outcome, console, input};
use crate::build::{AllowedHosts, Fetched, Fetcher, RemoteRef};
use crate::failure::{Failure, Result};
use crate::report::terminal;
use crate::source::Revision;
use crate::wording::count;
use crate::workspace::{Building, Opened, Request};

/// How many downloads run at once.
const AT_ONCE: usize = 6;
/// A server could answer each request with a reference to one more.
const MAX_ROUNDS: usize = 32;

#[derive(clap::Args)]
pub struct Args {
    /// The folders whose builds to fetch for [default: .]
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// Fetch for this git revision instead of the work tree, such as the other side of a `diff`
    #[arg(long, value_name = "REV", conflicts_with = "staged")]
    rev: Option<String>,
    /// Fetch for what is staged in git
    #[arg(long)]
    staged: bool,
    /// The configuration file [default: the nearest strew.yaml]
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// Ask no other host, even after a redirect: NAME, *.DOMAIN or NAME:PORT, with commas
    #[arg(long, value_name = "HOSTS", value_delimiter = ',', value_parser = host)]
    hosts: Option<Vec<String>>,
    /// First fetch for this trusted revision, and then ask only the hosts that it needs, and --hosts
    #[arg(long, value_name = "REV")]
    hosts_of: Option<String>,
}

fn host(text: &str) -> Result<String, &'static str> {
    if text.contains(['/', '@']) {
        return Err("give a host's name, such as charts.example, with no scheme or path");
    }
    Ok(text.trim().into())
}

/// `None` for one that failed.
type Results = Vec<Option<Fetched>>;

/// What one run has done so far.
#[derive(Default)]
struct FetchProgress {
    tried: BTreeSet<RemoteRef>,
    results: Results,
    /// The helps of the builds that lack a program.
    programs: BTreeSet<String>,
    is_too_deep: bool,
}

pub fn run(args: &Args) -> Result<Outcome> {
    let request = Request {
        paths: args.paths.clone(),
        config: args.config.clone(),
        building: Building::Cached,
        ..Request::default()
    };
    if request.has_stdin() {
        return Err(Failure::new("standard input starts no build").help("name a folder"));
    }
    let revision = input::revision(args.rev.as_ref(), args.staged);
    let mut fetcher = Fetcher::from_environment().ok_or_else(|| {
        Failure::new("there is no folder for the cache").help("set STREW_CACHE_DIR")
    })?;
    let mut progress = FetchProgress::default();
    let mut hosts = args.hosts.clone().map(BTreeSet::from_iter);
    if let Some(name) = &args.hosts_of {
        let trusted = Revision::Commit(name.clone());
        let opened = request.open_as_committed(&trusted)?;
        progress.fetch_for(&fetcher, &request, &opened, &trusted)?;
        hosts.get_or_insert_default().extend(fetcher.hosts_so_far());
    }
    fetcher.allowed = hosts.map(AllowedHosts);
    progress.fetch_for(&fetcher, &request, &request.open(&revision)?, &revision)?;
    fetcher.evict();
    conclude(&progress)
}

impl FetchProgress {
    /// Goes on until what was brought needs nothing more.
    fn fetch_for(
        &mut self,
        fetcher: &Fetcher,
        request: &Request,
        opened: &Opened,
        revision: &Revision,
    ) -> Result<()> {
        for _ in 0..MAX_ROUNDS {
            let wants = request.wants(opened, revision)?;
            let new: Vec<_> = wants.remote.difference(&self.tried).cloned().collect();
            let round = fetch_all(fetcher, &new, self.tried.len())?;
            self.tried.extend(new);
            self.results.extend(&round);
            if !round.contains(&Some(Fetched::Now)) {
                self.programs.extend(wants.programs);
                return Ok(());
            }
        }
        self.is_too_deep = true;
        Ok(())
    }
}

/// Prints a line as each ends.
fn fetch_all(fetcher: &Fetcher, wants: &[RemoteRef], earlier: usize) -> Result<Results> {
    let (ended, total) = (AtomicUsize::new(earlier), earlier + wants.len());
    let results = wants.par_iter().with_max_len(1).map(|want| {
        let result = fetcher.fetch(want);
        let number = ended.fetch_add(1, Ordering::Relaxed) + 1;
        let line = match &result {
            Ok(Fetched::Now) => format!("fetched {want}"),
            Ok(Fetched::Earlier) => format!("have {want}"),
            Err(cause) => format!("error: cannot fetch {want}: {cause}"),
        };
        if result.is_err() || !console::is_quiet() {
            console::remark(&format!("[{number}/{total}] {}\n", terminal::line(&line)));
        }
        result.ok()
    });
    let pool = rayon::ThreadPoolBuilder::new().num_threads(AT_ONCE).build();
    let pool = pool.map_err(|error| Failure::new(format!("cannot start a thread: {error}")))?;
    Ok(pool.install(|| results.collect()))
}

fn conclude(progress: &FetchProgress) -> Result<Outcome> {
    let FetchProgress {
        results,
        programs,
        is_too_deep,
        ..
    } = progress;
    if *is_too_deep {
        complain(Failure::new(format!(
            "remote references are nested more than {MAX_ROUNDS} deep"
        )));
    }
    for help in programs {
        complain(
            Failure::new("some builds lack a program, so what they need is not known").help(help),
        );
    }
    let [fetched, kept, failed] = [Some(Fetched::Now), Some(Fetched::Earlier), None]
        .map(|of| results.iter().filter(|result| **result == of).count());
    console::show(&match results.len() {
        0 => "Nothing to fetch.\n".into(),
        all => format!(
            "{}: {fetched} fetched, {kept} already in the cache, {failed} failed.\n",
            count(all, "remote source")
        ),
    })?;
    Ok(Outcome::objects_if(
        failed > 0 || !programs.is_empty() || *is_too_deep,
    ))
}

fn complain(failure: Failure) {
    console::remark(&console::describe(&failure));
}
