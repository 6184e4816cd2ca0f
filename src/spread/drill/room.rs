//! How many Pods of one size are sure of room on some nodes, wherever the other waiting Pods go.

use rustc_hash::FxHashMap;

use super::filters::{Amounts, Filters, Footprint};
use super::occupancy::Moment;

/// The Pods that wait for a node, by the nodes that suit them and by their shape.
pub struct Rivals {
    pub by_set: Vec<usize>,
    kinds: Vec<((usize, usize), usize)>,
    /// What the victims of preemption may ask for in all, and their highest priority.
    victims: Option<(Vec<f64>, i64)>,
}

/// What the rivals of one set can take from it.
#[derive(Default)]
pub struct Pressure {
    /// The most seats of its size that they can spoil.
    seats: usize,
    measures: Vec<ShareMeasure>,
}

/// A way to compare Pods of different shapes. A Pod's share is its largest fraction of any unit.
struct ShareMeasure {
    /// By resource. Only those that the set asks for matter.
    units: Vec<(usize, f64)>,
    rivals: f64,
}

/// A node that the set's rules leave open.
#[derive(Clone, Copy)]
pub struct OpenNode<'a> {
    pub node: usize,
    pub free: &'a Amounts,
    /// How many of its Pods the rules allow there.
    pub allowed: usize,
}

impl Rivals {
    pub fn new(filters: &Filters, by_set: Vec<usize>) -> Self {
        let mut kinds = FxHashMap::<_, usize>::default();
        for (set, pods) in by_set.iter().enumerate().filter(|(_, pods)| **pods > 0) {
            if let Some(own) = filters.of_set(set) {
                let kind = (own.fits, filters.shape_of_set[set]);
                *kinds.entry(kind).or_default() += pods;
            }
        }
        let mut kinds = Vec::from_iter(kinds);
        kinds.sort_unstable();
        Self {
            by_set,
            kinds,
            victims: None,
        }
    }

    pub fn with_victims(self, victims: Option<(Vec<f64>, i64)>) -> Self {
        Self { victims, ..self }
    }

    /// Those of at least this priority that can use a node of the set's, each with how many there are.
    fn of<'a>(&self, moment: Moment<'a>, set: usize, priority: i64) -> Vec<(&'a Footprint, usize)> {
        let filters = moment.filters;
        let Some(own) = filters.of_set(set) else {
            return Vec::new();
        };
        let suits = &filters.node_sets[own.fits].holds;
        let mut rivals = Vec::new();
        for alike in self.kinds.chunk_by(|a, b| a.0.0 == b.0.0) {
            let mut nodes = filters.node_sets[alike[0].0.0].members.iter();
            if !nodes.any(|&node| suits[node] && !moment.lost[node]) {
                continue;
            }
            for &((fits, shape), pods) in alike {
                let is_own = (fits, shape) == (own.fits, filters.shape_of_set[set]);
                let pods = pods - if is_own { self.by_set[set] } else { 0 };
                if pods > 0 && filters.shapes[shape].priority >= priority {
                    rivals.push((&filters.shapes[shape], pods));
                }
            }
        }
        rivals
    }

    /// The sets that have live nodes, and only among those of `set`.
    pub fn confined_with(&self, moment: Moment, set: usize) -> Vec<usize> {
        let filters = moment.filters;
        let Some(own) = filters.of_set(set) else {
            return Vec::new();
        };
        let suits = &filters.node_sets[own.fits].holds;
        let mut is_within = Vec::new();
        for nodes in &filters.node_sets {
            let mut live = nodes.members.iter().filter(|node| !moment.lost[**node]);
            is_within.push(live.clone().next().is_some() && live.all(|node| suits[*node]));
        }
        let mut sets =
            Vec::from_iter((0..self.by_set.len()).filter(|other| self.by_set[*other] > 0));
        sets.retain(|other| filters.of_set(*other).is_some_and(|of| is_within[of.fits]));
        sets
    }

    /// Rivals below `priority` give way. `free` is the room of each node.
    pub fn pressure(
        &self,
        moment: Moment,
        set: usize,
        priority: i64,
        free: &[Amounts],
    ) -> Pressure {
        let (own, rivals) = (moment.filters.shape(set), self.of(moment, set, priority));
        let victims = self.victims.as_ref();
        let victims = victims.filter(|(_, highest)| *highest >= priority);
        let (mut by_room, mut by_demand) = (Vec::new(), Vec::new());
        for resource in (0..own.requests.len()).filter(|at| own.requests[*at] > 0) {
            let room = moment.candidates(set).map(|node| free[node][resource]);
            by_room.push((resource, room.map(|free| free.max(1) as f64).sum()));
            let asked = rivals.iter().copied().chain([(own, 1)]);
            let demand = asked.map(|(shape, pods)| shape.requests[resource] as f64 * pods as f64);
            by_demand.push((resource, demand.sum()));
        }
        // Any units give a sure answer. These two prove the most: one where room is scarce, one where it is uneven.
        let measures = [by_room, by_demand].map(|units| {
            ShareMeasure::new(units, &rivals, victims.map(|(total, _)| total.as_slice()))
        });
        let spoilt = rivals
            .iter()
            .map(|(shape, pods)| seats_spoilt(own, shape).saturating_mul(*pods));
        Pressure {
            seats: match victims {
                Some(_) => usize::MAX,
                None => spoilt.fold(0, usize::saturating_add),
            },
            measures: measures.into(),
        }
    }
}

fn seats_spoilt(own: &Footprint, rival: &Footprint) -> usize {
    let asked = own.requests.iter().zip(&rival.requests);
    let each = asked
        .filter(|(own, _)| **own > 0)
        .map(|(own, theirs)| (*theirs as usize).div_ceil(*own as usize));
    each.max().unwrap_or(0)
}

impl ShareMeasure {
    fn new(
        units: Vec<(usize, f64)>,
        rivals: &[(&Footprint, usize)],
        victims: Option<&[f64]>,
    ) -> Self {
        let mut measure = Self { units, rivals: 0.0 };
        for (shape, pods) in rivals {
            measure.rivals += measure.share(shape) * *pods as f64;
        }
        if let Some(total) = victims {
            let each = measure.units.iter().map(|(at, unit)| total[*at] / unit);
            measure.rivals += each.sum::<f64>();
        }
        measure
    }

    fn share(&self, shape: &Footprint) -> f64 {
        let each = self.units.iter();
        each.map(|(at, unit)| shape.requests[*at] as f64 / unit)
            .fold(0.0, f64::max)
    }

    /// The shares that a node can take and still have room for the Pod.
    fn spare(&self, shape: &Footprint, free: &[i64]) -> f64 {
        let each = self.units.iter();
        each.map(|(at, unit)| (free[*at] - shape.requests[*at]) as f64 / unit)
            .fold(f64::MAX, f64::min)
    }

    /// A Pod is refused only once every open node has taken more than it has to spare.
    fn sure_seats(
        &self,
        shape: &Footprint,
        open: &[OpenNode],
        closed: usize,
        wanted: usize,
    ) -> usize {
        /// Keeps rounding on the safe side.
        const MARGIN: f64 = 1.0 - 1e-9;
        let mut spare: Vec<_> = open.iter().map(|at| self.spare(shape, at.free)).collect();
        let per_node = open.iter().map(|at| at.allowed).min().unwrap_or(1);
        // The rules may close the roomiest nodes.
        let may_close = closed.saturating_add(wanted / per_node);
        let roomiest = largest(&mut spare, may_close, f64::total_cmp);
        let others: f64 = spare[roomiest..].iter().sum();
        let mut from = vec![others; roomiest + 1];
        for at in (0..roomiest).rev() {
            from[at] = from[at + 1] + spare[at];
        }
        let own = self.share(shape);
        let sure = (0..wanted).take_while(|placed| {
            let closed = closed.saturating_add(placed / per_node);
            closed < open.len() && self.rivals + own * *placed as f64 <= from[closed] * MARGIN
        });
        sure.count()
    }
}

/// Moves up to `most` of the largest to the front, in falling order, and says how many those are.
fn largest<T>(values: &mut [T], most: usize, order: fn(&T, &T) -> std::cmp::Ordering) -> usize {
    let most = most.min(values.len());
    if (1..values.len()).contains(&most) {
        values.select_nth_unstable_by(most, |a, b| order(b, a));
    }
    values[..most].sort_unstable_by(|a, b| order(b, a));
    most
}

impl Pressure {
    /// At most `wanted`. Other Pods can shut it out of `closed` of the nodes by a rule. Each opening must have room for
    /// one Pod now.
    pub fn sure_seats(
        &self,
        shape: &Footprint,
        open: &[OpenNode],
        closed: usize,
        wanted: usize,
    ) -> usize {
        let each = open
            .iter()
            .map(|at| shape.seats_in(at.free).min(at.allowed));
        let mut seats: Vec<_> = each.collect();
        let shut = largest(&mut seats, closed, usize::cmp);
        let seats = seats[shut..].iter().copied().fold(0, usize::saturating_add);
        let mut sure = seats.saturating_sub(self.seats).min(wanted);
        for measure in &self.measures {
            if sure < wanted.min(seats) {
                sure = sure.max(measure.sure_seats(shape, open, closed, wanted.min(seats)));
            }
        }
        sure
    }
}
