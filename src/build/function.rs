//! strew's own function, as builds call it, and the builds that show what it was given.

use std::sync::Arc;

use super::spec::{BuildOverrides, BuildSpec};
use super::{BuildContext, make};
use crate::deployed::Build;
use crate::deployed::function::{FunctionCall, FunctionOutcome, FunctionOutput};

/// Takes a stream of objects. The error is its reason to refuse them.
type Expand = dyn Fn(&FunctionCall, &str) -> Result<FunctionOutput, String> + Send + Sync;

/// The caller supplies it, since it needs the rules and the generator. The default changes nothing.
#[derive(Clone)]
pub struct Function(pub Arc<Expand>);

impl Default for Function {
    fn default() -> Self {
        Self(Arc::new(|_, _| Ok(FunctionOutput::default())))
    }
}

impl std::fmt::Debug for Function {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("Function")
    }
}

/// An expanded build has lost its Bindy objects, zones and records. They are judged in a target of their own.
pub(super) fn add_inputs(
    context: &BuildContext,
    specs: &mut Vec<BuildSpec>,
    builds: &mut Vec<Build>,
) {
    if context.options.expands_every_function {
        return;
    }
    let mut inputs = Vec::new();
    for (spec, build) in specs.iter().zip(builds.iter()) {
        let runs = build.functions.iter().enumerate();
        let expanded = runs.filter(|(_, run)| run.outcome == FunctionOutcome::Expanded);
        inputs.extend(expanded.map(|(position, _)| input_of(spec, position)));
    }
    for spec in inputs {
        builds.push(make::make(context, &spec, &BuildOverrides::default()));
        specs.push(spec);
    }
}

fn input_of(whole: &BuildSpec, position: usize) -> BuildSpec {
    let name = match position {
        0 => format!("{} before strew", whole.name),
        _ => format!("{} before strew's run {}", whole.name, position + 1),
    };
    BuildSpec {
        target: name.clone(),
        name,
        why: "what strew's function is given, which later steps change".into(),
        function_input: Some(position),
        ..whole.clone()
    }
}
