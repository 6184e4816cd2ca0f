//! Amounts of several resources, as the whole numbers that the scheduler adds up.

use std::collections::BTreeMap;

use super::quantity;
use crate::wording::count;
use crate::yaml::{Node, Text};

pub const CPU: &str = "cpu";
pub const MEMORY: &str = "memory";
pub const EPHEMERAL_STORAGE: &str = "ephemeral-storage";
/// Each Pod takes one.
pub const PODS: &str = "pods";

/// More than any node has, and small enough that sums do not overflow.
pub const UNLIMITED: i64 = 1 << 58;

/// CPU is in thousandths, and all else in whole units.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Resources(BTreeMap<Text, i64>);

/// Whether a container can ask for something of this name.
pub fn is_resource(name: &str) -> bool {
    matches!(name, CPU | MEMORY | EPHEMERAL_STORAGE)
        || name.starts_with("hugepages-")
        || name.contains('/')
}

/// `None` if the text is no quantity.
pub fn amount(resource: &str, text: &str) -> Option<i64> {
    /// Floating point can put `0.1` a little above 100 thousandths.
    const ROUNDING: f64 = 1e-6;
    let scale = if resource == CPU { 1000.0 } else { 1.0 };
    let whole = (quantity(text)? * scale - ROUNDING).ceil();
    Some((whole as i64).min(UNLIMITED))
}

/// `4 CPUs`, `1.5Gi of memory`, `2 Pod slots`
pub fn describe(resource: &str, amount: i64) -> String {
    match resource {
        CPU if amount == 1000 => "1 CPU".into(),
        CPU if amount < 1000 => format!("{amount}m of CPU"),
        CPU => format!("{} CPUs", figure(resource, amount)),
        PODS => count(amount as usize, "Pod slot"),
        _ => format!("{} of {resource}", figure(resource, amount)),
    }
}

/// The amount alone, as a person would write it: `2.5`, `512Mi`.
pub fn figure(resource: &str, amount: i64) -> String {
    if resource == CPU {
        return (amount as f64 / 1000.0).to_string();
    }
    let is_bytes =
        matches!(resource, MEMORY | EPHEMERAL_STORAGE) || resource.starts_with("hugepages-");
    for (suffix, power) in [("Ti", 40), ("Gi", 30), ("Mi", 20), ("Ki", 10)] {
        if is_bytes && amount >= 1 << power {
            let hundredths = (amount as f64 * 100.0 / (1u64 << power) as f64).round();
            return format!("{}{suffix}", hundredths / 100.0);
        }
    }
    amount.to_string()
}

impl Resources {
    /// Leaves out what is no quantity, such as a placeholder.
    pub fn read(map: &Node) -> Self {
        let mut resources = Self::default();
        for entry in map.entries() {
            if let Some(amount) = entry
                .value
                .scalar()
                .and_then(|text| amount(&entry.key, &text))
            {
                resources.set(&entry.key, amount);
            }
        }
        resources
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn get(&self, resource: &str) -> Option<i64> {
        self.0.get(resource).copied()
    }

    pub fn set(&mut self, resource: &str, amount: i64) {
        self.0.insert(resource.into(), amount);
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, i64)> {
        self.0.iter().map(|(name, amount)| (name.as_str(), *amount))
    }

    pub fn add(&mut self, other: &Self) {
        for (resource, amount) in other.iter() {
            let sum = self.get(resource).unwrap_or(0) + amount;
            self.set(resource, sum.min(UNLIMITED));
        }
    }

    /// Takes the larger of each.
    pub fn raise_to(&mut self, other: &Self) {
        for (resource, amount) in other.iter() {
            self.set(resource, amount.max(self.get(resource).unwrap_or(0)));
        }
    }

    /// Takes those that it lacks.
    pub fn fill_from(&mut self, defaults: &Self) {
        for (resource, amount) in defaults.iter() {
            self.0.entry(resource.into()).or_insert(amount);
        }
    }

    /// What a node with this `allocatable` has. Every node has some of the basic resources, so one that is not listed
    /// is not known, and is taken to suffice.
    pub fn offered(&self, resource: &str) -> i64 {
        let is_basic = matches!(resource, CPU | MEMORY | EPHEMERAL_STORAGE | PODS);
        match self.get(resource) {
            Some(amount) => amount,
            None if is_basic || self.is_empty() => UNLIMITED,
            None => 0,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn amounts_are_rounded_up_to_whole_numbers() {
        assert_eq!(amount(CPU, "0.1"), Some(100));
        assert_eq!(amount(CPU, "1.1"), Some(1100));
        assert_eq!(amount(CPU, "100u"), Some(1));
        assert_eq!(amount(MEMORY, "2G"), Some(2_000_000_000));
        assert_eq!(amount(MEMORY, "1500m"), Some(2));
        assert_eq!(amount(MEMORY, "1e40"), Some(UNLIMITED));
        assert_eq!(amount(MEMORY, "${SIZE}"), None);
    }

    #[test]
    fn amounts_are_worded_in_their_own_units() {
        assert_eq!(describe(CPU, 4000), "4 CPUs");
        assert_eq!(describe(CPU, 700), "700m of CPU");
        assert_eq!(describe(MEMORY, 1536 << 20), "1.5Gi of memory");
        assert_eq!(describe("nvidia.com/gpu", 2048), "2048 of nvidia.com/gpu");
    }
}
