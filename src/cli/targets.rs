//! `strew targets`

use super::{Outcome, TextOrJson, input};
use crate::failure::Result;
use crate::report::targets::Targets;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    input: input::Args,
    /// How to print the result
    #[arg(long, default_value = "text")]
    format: TextOrJson,
}

pub fn run(args: &Args) -> Result<Outcome> {
    let targets = Targets::new(&args.input.load()?.project);
    args.format.print(&targets, Targets::text)?;
    Ok(Outcome::Fine)
}
