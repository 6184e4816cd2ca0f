//! Who gains or loses which cell, whose tokens last differently, and which remembered workloads will move.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use rustc_hash::FxHashMap;
use schemars::JsonSchema;
use serde::Serialize;

use super::{Cause, Impact, Scope, Sides};
use crate::cellcast::ttl::Bounds;
use crate::cellcast::{Caller, Cell, EntryId, Policy, Registry, record_name};
use crate::estate::{Estate, View};
use crate::project::Project;
use crate::words::list;
use crate::yaml::path;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Direction {
    Gained,
    Lost,
}

#[derive(Serialize, JsonSchema)]
pub struct AccessChange {
    pub change: Direction,
    pub caller: Caller,
    pub cell: String,
    /// The policy that grants it now, or that granted it before.
    pub policy: String,
    /// It is reached only with `--dark`.
    pub dark: bool,
    pub cause: Cause,
    /// The target, or the folder, whose copies of the objects this holds for.
    pub target: Option<String>,
}

#[derive(PartialEq, Serialize, JsonSchema)]
pub struct Lifetime {
    pub policy: String,
    pub cells: Vec<String>,
    /// `default D, max M`, as the hub applies them.
    pub before: String,
    pub after: String,
    pub cause: Cause,
    pub target: Option<String>,
}

#[derive(Serialize, JsonSchema)]
pub struct Move {
    pub workload: String,
    pub policy: String,
    pub from: String,
    /// Null if it is placed afresh.
    pub to: Option<String>,
    pub cause: Cause,
    pub target: Option<String>,
}

pub(super) fn compare(scope: &Scope, projects: Sides<&Project>, impact: &mut Impact) {
    let models = scope.models.each();
    if scope.blind.cellcast {
        return impact.cannot("access", "a changed file with cellcast objects does not parse");
    }
    let patches = models.map(|it| {
        Vec::from_iter(
            it.view
                .patches
                .iter()
                .map(|id| &it.estate()[*id])
                .filter(|it| it.kind.is_cellcast())
                .map(|it| it.root.data()),
        )
    });
    let operations = models.map(|it| {
        it.estate()
            .troubles
            .iter()
            .filter(|it| matches!(it.kind, crate::estate::TroubleKind::PolicyOperation(..)))
            .count()
    });
    if patches.base != patches.head || operations.base != operations.head {
        impact.cannot(
            "access in overlays",
            "a kustomize patch to a cellcast object changed, and patches are not applied",
        );
    }
    if let Some((id, _)) = models.both().into_iter().find_map(|it| {
        it.view
            .conflicts
            .iter()
            .find(|(id, _)| it.estate()[*id].kind.is_cellcast())
            .map(|(id, _)| (it.estate()[*id].title(), ()))
    }) {
        return impact.cannot("access", format!("{id} is defined twice"));
    }
    // Each folder that has its own copy of a cellcast object is a hub of its own.
    let copies = models.zip(scope.pairing.0.each()).map(|(it, folders)| {
        BTreeMap::from_iter(folders.iter().filter(|(id, _)| it.estate()[**id].kind.is_cellcast()))
    });
    let folders: BTreeSet<_> = copies.base.values().chain(copies.head.values()).collect();
    if folders.is_empty() {
        return World {
            registries: models.map(|it| it.registry()),
            estates: models.map(|it| it.estate()),
            target: scope.target.clone(),
        }
        .compare(impact);
    }
    let titles = |folder: Option<&String>| -> BTreeSet<_> {
        let each = models
            .zip(copies.each())
            .both()
            .into_iter()
            .flat_map(|(it, copies)| copies.iter().map(move |(id, at)| (&it.estate()[**id], *at)));
        each.filter(|(_, at)| folder.is_none_or(|folder| folder == *at)).map(|(object, _)| object.title()).collect()
    };
    let all_data = models.map(|it| {
        BTreeSet::from_iter(
            it.view.objects().filter(|(_, it)| it.kind.is_cellcast()).map(|(_, it)| it.root.data().to_string()),
        )
    });
    for folder in folders {
        let absent: Vec<_> = titles(None).difference(&titles(Some(folder))).cloned().collect();
        if !absent.is_empty() && all_data.base != all_data.head {
            impact.cannot(
                format!("access through {} as seen from {folder}", list(absent)),
                "they have copies in several other folders; list `targets` in strew.yaml",
            );
        }
        let own = projects.zip(models).zip(copies.each()).map(|((project, model), copies)| {
            let relevant = model.view.objects().filter(|(_, it)| {
                it.kind.is_cellcast()
                    || it.root["spec"]["template"]["spec"]["containers"]
                        .items()
                        .iter()
                        .any(|it| it["image"].text().contains("cellcast-hub"))
            });
            let ids = relevant.map(|(id, _)| id).filter(|id| copies.get(id).is_none_or(|at| at == folder));
            project.model(View::new(&project.estate, None, ids, true))
        });
        World {
            registries: own.each().map(|it| it.registry()),
            estates: models.map(|it| it.estate()),
            target: Some((*folder).clone()),
        }
        .compare(impact);
    }
}

/// One hub on both sides.
struct World<'a> {
    registries: Sides<&'a Registry>,
    estates: Sides<&'a Estate>,
    target: Option<String>,
}

/// What differs between the cells of two policies.
#[derive(Default)]
struct Delta {
    /// With the cell's name, and whether it is dark.
    cells: Vec<(Direction, String, bool)>,
    lifetimes: BTreeMap<(Bounds, Bounds), Vec<String>>,
}

fn cell<'a>(registry: &'a Registry, name: &str) -> Option<&'a Cell> {
    registry.cells.binary_search_by(|cell| cell.name.as_str().cmp(name)).ok().map(|at| &registry.cells[at])
}

fn policy<'a>(registry: &'a Registry, name: &str) -> Option<&'a Policy> {
    registry.policies.binary_search_by(|policy| policy.name().cmp(name)).ok().map(|at| &registry.policies[at])
}

impl<'a> World<'a> {
    fn compare(&self, impact: &mut Impact) {
        let registries = self.registries;
        if registries.both().iter().all(|registry| registry.cells.is_empty()) {
            let specs = registries.zip(self.estates).map(|(it, estate)| {
                Vec::from_iter(it.policies.iter().map(|it| (it.name(), estate[it.object.id].root["spec"].data())))
            });
            if specs.base != specs.head {
                impact.cannot("access", "policies changed, but the input has no cell");
            }
            return;
        }
        let mut callers = Vec::from_iter(
            &registries.base.callers_against(registries.head) | &registries.head.callers_against(registries.base),
        );
        callers.sort_by_key(Caller::specificity);
        let named: BTreeSet<_> =
            registries.both().into_iter().flat_map(|it| it.entry_ids().map(|id| it.entry(id))).collect();
        let (mut deltas, mut governing, first) =
            (FxHashMap::default(), Sides { base: BTreeSet::new(), head: BTreeSet::new() }, impact.access.len());
        let mut lifetimes = BTreeMap::new();
        // An overlap of two entries adds only what neither of them shows alone, so those go last.
        for caller in
            callers.iter().filter(|it| named.contains(it)).chain(callers.iter().filter(|it| !named.contains(it)))
        {
            let entries = registries.map(|it| it.governing(&it.hub.authenticate(caller)?));
            let policies = registries.zip(entries).map(|(it, entry)| entry.map(|(at, _)| &it.policies[at]));
            governing.base.extend(policies.base.map(Policy::name));
            governing.head.extend(policies.head.map(Policy::name));
            let alike = policies
                .map(|it| it.map(|it| (Arc::as_ptr(&it.permitted), it.allows_dark(), it.ttl.default, it.ttl.max)))
                .both();
            let delta: &Delta = deltas.entry(alike).or_insert_with(|| self.delta(caller));
            for (change, cell, dark) in &delta.cells {
                let shown = |known: &AccessChange| {
                    (known.change, &known.cell, known.dark) == (*change, cell, *dark) && known.caller.admits(caller)
                };
                if named.contains(caller) || !impact.access[first..].iter().any(shown) {
                    let policy = if *change == Direction::Gained { policies.head } else { policies.base }
                        .map(Policy::name)
                        .unwrap_or_default()
                        .into();
                    let cause = self.cause(caller, entries, cell);
                    impact.access.push(AccessChange {
                        change: *change,
                        caller: caller.clone(),
                        cell: cell.clone(),
                        policy,
                        dark: *dark,
                        cause,
                        target: self.target.clone(),
                    });
                }
            }
            for ((before, after), cells) in &delta.lifetimes {
                let show = |bounds: &Bounds| {
                    if bounds.can_mint() {
                        format!("default {}, max {}", bounds.grant(None), bounds.max)
                    } else {
                        format!("max {}, which cannot be minted", bounds.max)
                    }
                };
                let policy = policies.head.map(Policy::name).unwrap_or_default();
                let lifetime = || Lifetime {
                    policy: policy.into(),
                    cells: cells.clone(),
                    before: show(before),
                    after: show(after),
                    cause: self.lifetime_cause(caller, entries, &cells[0]),
                    target: self.target.clone(),
                };
                if show(before) != show(after) {
                    lifetimes.entry((policy, *before, *after)).or_insert_with(lifetime);
                }
            }
        }
        impact.access[first..].sort_by(|a, b| (a.change, &a.caller, &a.cell).cmp(&(b.change, &b.caller, &b.cell)));
        impact.lifetimes.extend(lifetimes.into_values());
        self.moves(governing, impact);
    }

    fn delta(&self, caller: &Caller) -> Delta {
        let reach = self.registries.map(|registry| {
            let access = registry.access(caller);
            let bounds = |at: usize| {
                access.entry.map(|(policy, _)| registry.ttl(&registry.policies[policy], &registry.cells[at]))
            };
            BTreeMap::from_iter(
                access.cells.iter().filter_map(|reach| Some(((reach.cell.clone(), reach.dark), bounds(reach.at)?))),
            )
        });
        let mut delta = Delta::default();
        for (key, after) in &reach.head {
            match reach.base.get(key) {
                None => delta.cells.push((Direction::Gained, key.0.clone(), key.1)),
                Some(before) if before != after => {
                    delta.lifetimes.entry((*before, *after)).or_default().push(key.0.clone())
                }
                Some(_) => {}
            }
        }
        delta.cells.extend(
            reach
                .base
                .into_keys()
                .filter(|key| !reach.head.contains_key(key))
                .map(|(cell, dark)| (Direction::Lost, cell, dark)),
        );
        delta
    }

    /// The two versions of the governing policy; or why another one governs now.
    fn same_policy(&self, caller: &Caller, entries: Sides<Option<EntryId>>) -> Result<Sides<&'a Policy>, Cause> {
        let Sides { base, head } = self.registries.zip(entries).map(|(it, id)| id.map(|id| (&it.policies[id.0], id.1)));
        let is_new = |(own, index): &(&Policy, usize), other: &Registry| {
            policy(other, own.name()).is_none_or(|twin| !twin.entries.contains(&own.entries[*index]))
        };
        let at = |(own, index): (&Policy, usize)| own.object.at(path!["subjects", index]);
        match (base, head) {
            (Some((base, _)), Some((head, _))) if base.name() == head.name() => Ok(Sides { base, head }),
            _ if self.registries.base.hub.authenticate(caller) != self.registries.head.hub.authenticate(caller) => {
                Err(Cause::nowhere("the hub's issuers changed"))
            }
            (_, Some(new)) if is_new(&new, self.registries.base) => Err(Cause::at(
                self.estates.head,
                "head",
                &at(new),
                format!("this entry of {} now governs", new.0.name()),
            )),
            (Some(old), _) => Err(Cause::at(
                self.estates.base,
                "base",
                &at(old),
                format!("this entry of {} no longer governs", old.0.name()),
            )),
            _ => Err(Cause::nowhere("the hub's settings changed")),
        }
    }

    fn cause(&self, caller: &Caller, entries: Sides<Option<EntryId>>, name: &str) -> Cause {
        self.same_policy(caller, entries).map_or_else(|cause| cause, |policies| self.cell_cause(policies, name))
    }

    /// Why one policy's two versions differ on a cell.
    fn cell_cause(&self, policies: Sides<&Policy>, name: &str) -> Cause {
        let cells = match self.registries.map(|registry| cell(registry, name)) {
            Sides { base: Some(base), head: Some(head) } => Sides { base, head },
            Sides { head: Some(new), .. } => {
                return Cause::at(self.estates.head, "head", &new.name_at(), format!("the cell {name} is new"));
            }
            Sides { base: Some(old), .. } => {
                return Cause::at(self.estates.base, "base", &old.name_at(), format!("the cell {name} is removed"));
            }
            _ => return Cause::nowhere("the cell does not exist"),
        };
        let in_cell = |path| {
            Cause::differing(self.estates, cells.map(|it| it.id), &path, |field| {
                format!("`{}` of the cell {name} changed", field.field())
            })
        };
        let in_policy = |field: &str| {
            Cause::differing(self.estates, policies.map(|it| it.object.id), &path!["spec", field], |_| {
                format!("`{field}` of {} changed", policies.head.name())
            })
        };
        let permits = policies
            .zip(cells)
            .map(|(policy, cell)| policy.selector.as_ref().is_ok_and(|selector| selector.matches(&cell.labels)));
        let found = if permits.base == permits.head {
            (cells.base.state() != cells.head.state())
                .then(|| in_cell(path!["spec", "state"]))
                .flatten()
                .or_else(|| in_policy("allowDarkTargeting"))
        } else {
            let terms = policies
                .both()
                .into_iter()
                .flat_map(|policy| policy.selector.iter().flat_map(|selector| selector.terms()));
            let flipped =
                terms.into_iter().find(|term| term.holds(&cells.base.labels) != term.holds(&cells.head.labels));
            flipped
                .and_then(|term| in_cell(path!["metadata", "labels", term.key.as_str()]))
                .or_else(|| in_policy("permittedCells"))
        };
        found
            .or_else(|| in_policy("stickiness"))
            .or_else(|| in_cell(path!["spec", "reporter"]))
            .unwrap_or_else(|| Cause::nowhere("the hub's settings changed"))
    }

    fn lifetime_cause(&self, caller: &Caller, entries: Sides<Option<EntryId>>, name: &str) -> Cause {
        let within = |policies: Sides<&Policy>| {
            let written =
                Cause::differing(self.estates, policies.map(|it| it.object.id), &path!["spec", "tokenTTL"], |_| {
                    format!("`tokenTTL` of {} changed", policies.head.name())
                });
            let ids = Sides { base: cell(self.registries.base, name)?.id, head: cell(self.registries.head, name)?.id };
            written.or_else(|| {
                Cause::differing(self.estates, ids, &path!["metadata", "labels", "env"], |_| {
                    format!("`env` of the cell {name} changed")
                })
            })
        };
        self.same_policy(caller, entries).map_or_else(
            |cause| cause,
            |policies| within(policies).unwrap_or_else(|| Cause::nowhere("the hub's ceiling changed")),
        )
    }

    /// Expiry is not considered, so that the answer does not depend on the day.
    fn moves(&self, governing: Sides<BTreeSet<&str>>, impact: &mut Impact) {
        let holds = |registry: &Registry, governing: &BTreeSet<&str>, policy_name: &str, name: &str| {
            let found = policy(registry, policy_name)
                .filter(|it| it.is_sticky() && governing.contains(policy_name))
                .zip(cell(registry, name));
            found.is_some_and(|(policy, cell)| {
                cell.state() == "LIVE"
                    && registry.never_reports(cell).is_none()
                    && policy.selector.as_ref().is_ok_and(|it| it.matches(&cell.labels))
            })
        };
        let later: BTreeMap<_, _> = self.registries.head.records.iter().map(|record| (&record.name, record)).collect();
        for old in
            self.registries.base.records.iter().filter(|it| it.name == record_name(&it.spec.policy, &it.spec.workload))
        {
            let (name, from, new) = (&old.spec.policy, &old.spec.cell, later.get(&old.name));
            let to =
                new.map(|new| &new.spec.cell).filter(|cell| holds(self.registries.head, &governing.head, name, cell));
            if !holds(self.registries.base, &governing.base, name, from) || to == Some(from) {
                continue;
            }
            let cause = match (new, policy(self.registries.base, name).zip(policy(self.registries.head, name))) {
                (None, _) => Cause::at(self.estates.base, "base", &old.name_at(), "its record is removed".into()),
                (Some(new), _) if new.spec.cell != *from => {
                    Cause::at(self.estates.head, "head", &new.at(path!["cell"]), "its record is edited".into())
                }
                (_, Some((base, head))) if governing.head.contains(name.as_str()) => {
                    self.cell_cause(Sides { base, head }, from)
                }
                _ => Cause::nowhere(&format!("{name} no longer governs any caller, and the memory is kept by policy")),
            };
            impact.moves.push(Move {
                workload: old.spec.workload.clone(),
                policy: name.clone(),
                from: from.clone(),
                to: to.cloned(),
                cause,
                target: self.target.clone(),
            });
        }
    }
}
