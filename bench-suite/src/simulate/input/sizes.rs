//! The parts of a job file that are about resources, constraints and kinds of worker.

use std::collections::BTreeMap;

use anyhow::{Context, Result, bail, ensure};
use serde::Deserialize;
use slotwheel::flink::parse_size;
use slotwheel::{Constraint, Profile, Resources};

use super::workload::{MAX_SLOTS, MAX_WORKERS, WorkerKind};

/// A file may have this many kinds of worker, and a vertex as many constraints.
pub(super) const MAX_LISTED: usize = 256;

#[derive(Clone, Copy, Default, Deserialize)]
#[serde(try_from = "String")]
pub(super) struct Size(pub(super) u64);

impl TryFrom<String> for Size {
    type Error = anyhow::Error;

    fn try_from(text: String) -> Result<Self> {
        Ok(Self(parse_size(&text)?))
    }
}

/// A number of cores or devices, in thousandths.
#[derive(Clone, Copy, Default, Deserialize)]
#[serde(try_from = "f64")]
struct Thousandths(u64);

impl TryFrom<f64> for Thousandths {
    type Error = &'static str;

    fn try_from(number: f64) -> Result<Self, Self::Error> {
        let thousandths = (number * 1000.0).round();
        let is_exact = (thousandths - number * 1000.0).abs() < 1e-4;
        let is_valid = is_exact && (0.0..=1e9).contains(&thousandths);
        is_valid
            .then_some(Self(thousandths as u64))
            .ok_or("expected a number from 0 to 1,000,000, with at most three decimals")
    }
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Amounts {
    cpu: Thousandths,
    memory: Size,
    extras: BTreeMap<String, u64>,
    devices: BTreeMap<String, Thousandths>,
}

impl Amounts {
    /// Its devices are whole ones, or a share of one.
    fn check(&self) -> Result<()> {
        for (name, Thousandths(amount)) in &self.devices {
            ensure!(
                *amount < 1000 || amount % 1000 == 0,
                "{name:?} must be whole devices, or a part of one"
            );
            ensure!(
                !self.extras.contains_key(name),
                "{name:?} is both an extra and a kind of device"
            );
        }
        Ok(())
    }

    fn add(&mut self, other: &Self) {
        let add = |sum: &mut u64, more| *sum = sum.saturating_add(more);
        add(&mut self.cpu.0, other.cpu.0);
        add(&mut self.memory.0, other.memory.0);
        other
            .extras
            .iter()
            .for_each(|(name, &it)| add(self.extras.entry(name.clone()).or_default(), it));
        other
            .devices
            .iter()
            .for_each(|(name, it)| add(&mut self.devices.entry(name.clone()).or_default().0, it.0));
    }

    /// Shares that come to more than one device are rounded up to whole ones.
    fn resources(&self) -> Resources {
        let all = Resources::new().with_cpu_millis(self.cpu.0).with_heap_bytes(self.memory.0);
        let all = self.extras.iter().fold(all, |all, (name, &amount)| all.with_extra(name, amount));
        self.devices.iter().fold(all, |all, (name, &Thousandths(amount))| {
            let count = amount.div_ceil(1000).try_into().unwrap_or(u32::MAX);
            all.with_device_shares(name, count, amount.min(1000) as u32)
        })
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub(super) struct ConstraintEntry {
    label: String,
    equals: Option<String>,
    one_of: Option<Vec<String>>,
    is_not: Option<String>,
    exists: Option<bool>,
}

impl ConstraintEntry {
    fn constraint(&self) -> Result<Constraint> {
        let Self { label, equals, one_of, is_not, exists } = self;
        Ok(match (equals, one_of, is_not, exists) {
            (Some(value), None, None, None) => Constraint::equals(label, value),
            (None, Some(values), None, None) if !values.is_empty() => {
                Constraint::one_of(label, values)
            }
            (None, None, Some(value), None) => Constraint::is_not(label, value),
            (None, None, None, Some(true)) => Constraint::exists(label),
            _ => bail!(
                "the constraint on {label:?} needs just one of equals, one-of with some values, is-not and exists = true"
            ),
        })
    }
}

/// What a slot of one sharing group needs: the sum of its vertices' resources, and all their constraints.
#[derive(Default)]
pub(super) struct GroupSize {
    amounts: Amounts,
    constraints: Vec<Constraint>,
}

impl GroupSize {
    pub(super) fn add(
        &mut self,
        amounts: Option<&Amounts>,
        constraints: &[ConstraintEntry],
    ) -> Result<()> {
        if let Some(amounts) = amounts {
            amounts.check()?;
            ensure!(amounts.resources() != Resources::new(), "resources must name some amount");
            self.amounts.add(amounts);
        }
        for entry in constraints {
            let constraint = entry.constraint()?;
            self.constraints
                .extend((!self.constraints.contains(&constraint)).then_some(constraint));
            ensure!(
                self.constraints.len() <= MAX_LISTED,
                "a group may have at most {MAX_LISTED} constraints"
            );
        }
        Ok(())
    }

    pub(super) fn profile(&self) -> Profile {
        let resources = Some(self.amounts.resources()).filter(|it| *it != Resources::new());
        self.constraints
            .iter()
            .cloned()
            .fold(resources.map_or(Profile::Unknown, Profile::from), Profile::on)
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub(super) struct KindEntry {
    name: String,
    #[serde(default)]
    resources: Amounts,
    #[serde(default)]
    labels: BTreeMap<String, String>,
    slots: Option<u32>,
    workers: Option<u32>,
    min_workers: Option<u32>,
    max_workers: Option<u32>,
}

impl KindEntry {
    pub(super) fn kind(&self) -> Result<WorkerKind> {
        self.check().with_context(|| format!("worker kind {:?}", self.name))?;
        let &Self { slots, workers, min_workers, max_workers, .. } = self;
        let (name, capacity, labels) =
            (self.name.clone(), self.resources.resources(), self.labels.clone());
        Ok(WorkerKind {
            name,
            capacity,
            labels,
            slots,
            slot_cpus: None,
            workers,
            min_workers,
            max_workers,
        })
    }

    fn check(&self) -> Result<()> {
        self.resources.check()?;
        ensure!(self.slots <= Some(MAX_SLOTS), "slots may be at most {MAX_SLOTS}");
        let counts = [self.workers, self.min_workers, self.max_workers];
        ensure!(
            counts.iter().all(|&it| it <= Some(MAX_WORKERS)),
            "it may have at most {MAX_WORKERS} workers"
        );
        ensure!(
            self.max_workers.is_none_or(|max| self.min_workers <= Some(max)),
            "min-workers is above max-workers"
        );
        Ok(())
    }
}
