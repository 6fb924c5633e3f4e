//! What the configuration does to the parallelism of a job's vertices.

use anyhow::Result;
use hashbrown::HashMap;
use indexmap::IndexSet;
use slotwheel::flink::Config;
use slotwheel::graph::{JobGraph, Partitioning, Vertex};

use super::input::workload::{Cost, JobSpec, Time};

/// Gives open vertices the default parallelism, as Flink does for a scheduler that decides none.
pub(super) fn close(
    graph: &JobGraph,
    config: &Config,
    assumed: &mut IndexSet<String>,
) -> Result<JobGraph> {
    if graph.vertices().all(|(_, vertex)| vertex.parallelism().is_some()) {
        return Ok(graph.clone());
    }
    let default = config.default_parallelism().unwrap_or(1);
    if config.default_parallelism().is_none() {
        assumed.insert(
            "an open parallelism is 1 where no scheduler decides it (parallelism.default)".into(),
        );
    }
    Ok(graph.rescaled(|_, vertex| {
        let bounded = default.max(vertex.min_parallelism()).min(vertex.parallelism_limit());
        vertex.parallelism().unwrap_or(bounded)
    })?)
}

/// `pipeline.jobvertex-parallelism-overrides`, which names vertices by Flink's ids or by their names.
pub(super) struct Overrides<'a>(HashMap<&'a str, u32>);

impl<'a> Overrides<'a> {
    pub(super) fn new(config: &'a Config) -> Self {
        Self(config.parallelism_overrides().into_iter().collect())
    }

    /// Adds to `used` the names that match a vertex of `job`.
    pub(super) fn apply(
        &self,
        job: &mut JobSpec,
        used: &mut IndexSet<String>,
        assumed: &mut IndexSet<String>,
    ) -> Result<()> {
        let mut width_of = |vertex: &Vertex| {
            let mut names = vertex.uid().into_iter().chain([vertex.name()]);
            let (name, &width) = names.find_map(|name| self.0.get_key_value(name))?;
            used.insert(name.to_string());
            Some(width).filter(|&width| Some(width) != vertex.parallelism())
        };
        let widths = Vec::from_iter(job.graph.vertices().map(|(_, vertex)| width_of(vertex)));
        if widths.iter().all(Option::is_none) {
            return Ok(());
        }
        let mut costs = job.costs.to_vec();
        for (id, vertex) in job.graph.vertices().filter(|(id, _)| widths[id.index()].is_some()) {
            let Cost { time, .. } = &mut costs[id.index()];
            if let (Some(Time::Listed(times)), Some(tasks)) = (&*time, vertex.parallelism()) {
                let shared = times.iter().cycle().take(tasks as usize).sum();
                *time = Some(Time::Modelled { each: 0, shared, spread: 0.0 });
                assumed.insert("a vertex with another parallelism shares its work evenly".into());
            }
        }
        (job.graph, job.costs) = (with_widths(&job.graph, &widths)?, costs.into());
        Ok(())
    }
}

fn with_widths(graph: &JobGraph, widths: &[Option<u32>]) -> Result<JobGraph> {
    let mut builder = JobGraph::builder(graph.name(), graph.job_type());
    for (_, group) in graph.sharing_groups() {
        builder.sharing_group(group.name(), group.profile().clone());
    }
    for (id, vertex) in graph.vertices() {
        let vertex = vertex.clone().with_sharing_group(graph.sharing_group_of(id));
        builder.vertex(widths[id.index()].into_iter().fold(vertex, Vertex::with_parallelism));
    }
    for (_, edge) in graph.edges() {
        let ends = [edge.producer(), edge.consumer()];
        let [from, to] = ends.map(|end| widths[end.index()]);
        // A forward edge needs equal ends. Flink keeps it pointwise.
        let is_broken = edge.partitioning() == Partitioning::Forward && from != to;
        let partitioning = if is_broken { Partitioning::Rescale } else { edge.partitioning() };
        builder.edge(ends[0], ends[1], partitioning, edge.exchange());
    }
    Ok(builder.build()?)
}
