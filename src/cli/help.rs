//! How `--help` is laid out: flags under headings, idle ones hidden, and examples.

use clap::{Arg, Command};

/// The flags that many commands share. Those of one command alone stay under "Options", which comes first.
const HEADINGS: [(&str, &[&str]); 3] = [
    (
        "What to read",
        &[
            "rev",
            "staged",
            "allow-empty",
            "target",
            "no-build",
            "no-cache",
            "config",
            "namespace",
        ],
    ),
    ("What is generated", GENERATION),
    ("Output", &["format", "output", "quiet", "color", "verbose"]),
];

const GENERATION: &[&str] = &[
    "bindy",
    "no-sidecar",
    "no-service-account",
    "compile-zones",
    "lower-zone-awareness",
];

/// These accept the flags of `GENERATION`, so that one set of flags serves every command of a script.
const GENERATING_NOTHING: [&str; 5] = ["place", "status", "access", "test", "targets"];

const EXAMPLES: &[(&str, &str)] = &[
    (
        "check",
        "strew check\nstrew check --since main --select spread-,budget-",
    ),
    ("render", "strew render overlays/prod --out rendered/prod"),
    (
        "post-render",
        "kustomize build overlays/prod | strew post-render",
    ),
    ("schema", "strew schema --format json-schema --out schemas"),
    (
        "spread",
        "strew spread --zones a,b,c --survive 2\nstrew spread snapshot.yaml --lose eu-1a",
    ),
    (
        "place",
        "strew place --workload web --token-file token.jwt --explain",
    ),
    ("status", "strew policy status policies"),
    ("access", "strew policy access --selector env=prod"),
    ("test", "strew policy test policies"),
    ("diff", "strew diff main --fail-on weaker,access"),
    ("targets", "strew targets clusters/prod"),
    ("build", "strew build --target overlays/prod"),
    ("init", "strew init && strew check"),
    ("server", "strew server --pedantic"),
    ("fetch", "strew fetch && strew check"),
    (
        "explain",
        "strew explain budget-overlap\nstrew explain Bind9Cluster",
    ),
    (
        "completions",
        "strew completions fish >~/.config/fish/completions/strew.fish",
    ),
];

pub fn lay_out(command: Command) -> Command {
    let name = command.get_name().to_owned();
    with_example(command)
        .mut_args(|flag| place_flag(flag, &name))
        .mut_subcommands(lay_out)
}

fn with_example(command: Command) -> Command {
    match EXAMPLES
        .iter()
        .find(|(name, _)| *name == command.get_name())
    {
        Some((_, lines)) => {
            command.after_help(format!("Example:\n  {}", lines.replace('\n', "\n  ")))
        }
        None => command,
    }
}

fn place_flag(flag: Arg, command: &str) -> Arg {
    let name = flag.get_long().unwrap_or_default();
    if GENERATION.contains(&name) && GENERATING_NOTHING.contains(&command) {
        return flag.hide(true);
    }
    match HEADINGS.iter().find(|(_, flags)| flags.contains(&name)) {
        Some((heading, _)) => flag.help_heading(heading),
        None => flag,
    }
}
