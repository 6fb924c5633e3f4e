//! Checks a request, then runs its trials in interleaved rounds and takes the medians.

use std::cell::Cell;
use std::collections::BTreeSet;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use clap::ValueEnum;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use super::catalog::{self, Runner, Subject};
use super::flink::{self, Flink};
use super::options::Options;
use super::row::{Case, Row};
use super::sample::{Sample, Setting};
use super::workload::Workload;
use crate::memory;

/// One subject at one workload and size.
struct Trial {
    workload: Workload,
    size: usize,
    subject: Subject,
    /// The values so far, by thread count and metric, in the order first reported.
    series: Vec<((usize, &'static str), Vec<f64>)>,
}

impl Trial {
    fn label(&self) -> String {
        format!("{} on {} at size {}", self.workload, self.subject.name, self.size)
    }

    fn note(&mut self, sample: Sample) {
        for figure in sample {
            let key = (figure.threads, figure.metric);
            match self.series.iter_mut().find(|(known, _)| *known == key) {
                Some((_, values)) => values.push(figure.value),
                None => self.series.push((key, vec![figure.value])),
            }
        }
    }

    fn into_rows(self) -> Vec<Row> {
        let mut rows = Vec::new();
        for ((threads, metric), mut values) in self.series {
            let Self { workload, size, .. } = self;
            let case = Case { workload, subject: self.subject.name, size, threads };
            let mut push = |metric, value: f64| {
                rows.push(Row { case, metric, value: (value * 1000.0).round() / 1000.0 });
            };
            values.sort_by(f64::total_cmp);
            let last = values.len() - 1;
            let median = values[last / 2].midpoint(values[last.div_ceil(2)]);
            push(metric, median);
            if metric == "ns_per_op" && median > 0.0 {
                push("spread_percent", 100.0 * (values[last] - values[0]) / median);
            }
        }
        rows
    }
}

pub(super) struct Session<'a> {
    options: &'a Options,
    threads: Vec<usize>,
    trials: Vec<Trial>,
    flink: Option<Flink>,
}

impl<'a> Session<'a> {
    /// Everything that can be refused is refused here, before any measuring.
    pub(super) fn prepare(options: &'a Options) -> Result<Self> {
        ensure!(
            !options.peers || cfg!(feature = "peers"),
            "--peers needs a build with the peers: cargo run --release --features peers -- bench --peers"
        );
        let threads = Vec::from_iter(BTreeSet::from_iter(options.threads.iter().copied()));
        let trials = select(options)?;
        for trial in &trials {
            let least = catalog::least_size(trial.workload, threads[threads.len() - 1]);
            ensure!(trial.size >= least, "{} needs --slots {least} or more", trial.workload);
        }

        let on_flink = trials.iter().filter(|trial| matches!(trial.subject.runner, Runner::Flink));
        let heap = on_flink.map(|trial| flink::heap_bytes(trial.size)).max();
        let bytes = |trial: &Trial| trial.size as u64 * trial.subject.bytes_per_unit;
        if let Some(largest) = trials.iter().max_by_key(|trial| bytes(trial)) {
            let beside = if heap.is_some() { ", with Flink's heap," } else { "" };
            let work = format!("{}{beside}", largest.label());
            memory::require(&work, bytes(largest) + heap.unwrap_or(0))?;
        }
        let flink = match &options.flink {
            Some(folder) => {
                let jar = flink::find_jar(folder)?;
                heap.map(|heap| Flink::start(&jar, heap)).transpose()?
            }
            None => None,
        };
        Ok(Self { options, threads, trials, flink })
    }

    pub(super) fn measure(mut self) -> Result<Vec<Row>> {
        let rounds = self.options.repetitions;
        let progress = ProgressBar::new((rounds * self.trials.len()) as u64)
            .with_style(ProgressStyle::with_template("{bar:24} {percent:>3}% {wide_msg}")?)
            .with_finish(ProgressFinish::AndClear);
        // A subject's workloads on one pool follow each other. All others keep their order.
        let mut order = Vec::from_iter(&mut self.trials);
        order.sort_by_key(|Trial { workload, size, subject, .. }| {
            let shares_pool = *workload == Workload::Offer || workload.reuses_pool();
            shares_pool.then(|| (*size, subject.name, workload.reuses_pool()))
        });
        let leftover = Cell::new(None);
        for round in 1..=rounds {
            for trial in &mut order {
                if !trial.workload.reuses_pool() {
                    leftover.take();
                }
                progress.set_message(format!("round {round} of {rounds}: {}", trial.label()));
                let setting = Setting {
                    size: trial.size,
                    threads: &self.threads,
                    period: Duration::from_millis(self.options.sample_ms as u64),
                    first_round: round == 1,
                    leftover: &leftover,
                };
                let sample = match trial.subject.runner {
                    Runner::Own(measure) | Runner::Peer(measure) => measure(&setting),
                    Runner::Flink => {
                        let flink = self.flink.as_mut().context("Flink is not running")?;
                        flink.measure(trial.workload, &setting)
                    }
                };
                trial.note(sample.with_context(|| trial.label())?);
                progress.inc(1);
            }
        }
        let mut rows: Vec<_> = self.trials.into_iter().flat_map(Trial::into_rows).collect();
        rows.sort_by_key(|row| (row.case.workload, row.case.size, row.case.threads));
        Ok(rows)
    }
}

fn select(options: &Options) -> Result<Vec<Trial>> {
    let is_enabled = |subject: &Subject| match subject.runner {
        Runner::Own(_) => true,
        Runner::Peer(_) => options.peers,
        Runner::Flink => options.flink.is_some(),
    };
    let is_wanted = |workload: &&Workload| match &options.only[..] {
        [] => options.all || workload.runs_by_default(),
        only => only.contains(workload),
    };
    let mut trials = Vec::new();
    for &workload in Workload::value_variants().iter().filter(is_wanted) {
        let sizes = options.slots.iter().map(|&slots| catalog::size(workload, slots));
        for size in BTreeSet::from_iter(sizes) {
            let subjects = catalog::subjects(workload).into_iter().filter(is_enabled);
            trials.extend(subjects.map(|subject| Trial {
                workload,
                size,
                subject,
                series: vec![],
            }));
        }
    }

    let offered = BTreeSet::from_iter(trials.iter().map(|trial| trial.subject.name));
    let named = Vec::from_iter(options.subjects.iter().map(|name| name.to_lowercase()));
    if let Some(unknown) = named.iter().find(|name| !offered.contains(name.as_str())) {
        let offered = Vec::from_iter(offered).join(", ");
        bail!(
            "no subject {unknown:?} among {offered}; --only, --peers and --flink change the choice"
        );
    }
    let wants_extras = options.all || !options.only.is_empty() || options.flink.is_some();
    trials.retain(|Trial { subject, .. }| match &named[..] {
        [] => wants_extras || !subject.is_extra,
        named => named.iter().any(|name| name == subject.name),
    });
    Ok(trials)
}

#[cfg(test)]
mod tests {
    use super::super::sample::figures;
    use super::*;

    fn summary(values: &[f64]) -> Vec<f64> {
        let subject = catalog::subjects(Workload::Floor).remove(0);
        let mut trial = Trial { workload: Workload::Floor, size: 1, subject, series: vec![] };
        values.iter().for_each(|&value| trial.note(figures(1, [("ns_per_op", value)])));
        trial.into_rows().iter().map(|row| row.value).collect()
    }

    #[test]
    fn rows_hold_the_median_and_the_spread() {
        assert_eq!(summary(&[9.0, 1.0, 4.0, 5.0, 2.0]), [4.0, 200.0]);
        assert_eq!(summary(&[6.0, 2.0]), [4.0, 100.0]);
    }
}
