//! Plans written by Flink 2.3.0, against the facts of the job graphs behind them.

use std::collections::BTreeMap;
use std::fs;

use serde::Deserialize;
use slotwheel::flink::{Config, Plan, PlanFormat};
use slotwheel::graph::{Exchange, ExecutionGraph, JobGraph, JobType, Partitioning, VertexId};

const JOBS: [&str; 7] = [
    "broadcast-rules",
    "keyed-join",
    "rescale-pipeline",
    "sql-hybrid-margin",
    "sql-star-join",
    "sql-top-customers",
    "word-count",
];

#[derive(Deserialize)]
struct Facts {
    config: BTreeMap<String, String>,
    job_type: String,
    vertices: Vec<VertexFacts>,
    region_sizes: Option<Vec<usize>>,
}

#[derive(Deserialize)]
struct VertexFacts {
    id: String,
    parallelism: i64,
    max_parallelism: i64,
    group: usize,
    inputs: Vec<InputFacts>,
}

#[derive(Deserialize)]
struct InputFacts {
    id: String,
    pattern: String,
    #[serde(rename = "type")]
    result_type: String,
    broadcast: bool,
    forward: bool,
}

/// Whether an edge is all-to-all, broadcast and forward, and its exchange.
type Kind = (bool, bool, bool, &'static str);

impl InputFacts {
    fn kind(&self) -> Kind {
        let known = ["PIPELINED", "BLOCKING", "HYBRID_FULL"];
        let exchange = known.into_iter().find(|name| self.result_type.starts_with(name)).unwrap();
        (self.pattern == "ALL_TO_ALL", self.broadcast, self.forward, exchange)
    }
}

fn file(job: &str, kind: &str) -> Vec<u8> {
    fs::read(format!("{}/tests/plans/files/{job}.{kind}.json", env!("CARGO_MANIFEST_DIR"))).unwrap()
}

fn facts(job: &str) -> Facts {
    serde_json::from_slice(&file(job, "facts")).unwrap()
}

fn inputs(graph: &JobGraph, vertex: VertexId) -> impl Iterator<Item = (VertexId, Kind)> {
    graph.inputs(vertex).iter().map(|&edge| graph.edge(edge)).map(|edge| {
        let exchange = match edge.exchange() {
            Exchange::Pipelined => "PIPELINED",
            Exchange::Blocking => "BLOCKING",
            Exchange::HybridFull => "HYBRID_FULL",
            other => panic!("no job here has a {other:?} edge"),
        };
        let way = edge.partitioning();
        let (broadcast, forward) = (way == Partitioning::Broadcast, way == Partitioning::Forward);
        (edge.producer(), (way.is_all_to_all(), broadcast, forward, exchange))
    })
}

fn find(graph: &JobGraph, uid: &str) -> VertexId {
    graph.vertices().find(|(_, vertex)| vertex.uid() == Some(uid)).unwrap().0
}

fn assert_edges(graph: &JobGraph, facts: &Facts) {
    assert_eq!(graph.job_type() == JobType::Batch, facts.job_type == "BATCH");
    assert_eq!(graph.vertices().len(), facts.vertices.len());
    for vertex in &facts.vertices {
        let expected = vertex.inputs.iter().map(|input| (find(graph, &input.id), input.kind()));
        let found = inputs(graph, find(graph, &vertex.id));
        assert_eq!(Vec::from_iter(found), Vec::from_iter(expected), "{}", graph.name());
    }
}

fn assert_groups(graph: &JobGraph, facts: &Facts) {
    let group = |vertex: &VertexFacts| graph.sharing_group_of(find(graph, &vertex.id));
    for (a, b) in facts.vertices.iter().flat_map(|a| facts.vertices.iter().map(move |b| (a, b))) {
        assert_eq!(group(a) == group(b), a.group == b.group, "{}", graph.name());
    }
}

fn region_sizes(graph: &JobGraph) -> Option<Vec<usize>> {
    let execution = ExecutionGraph::new(graph).ok()?;
    let mut sizes = Vec::from_iter(execution.regions().map(|id| execution.region_tasks(id).len()));
    sizes.sort_unstable();
    Some(sizes)
}

#[test]
fn job_plans_agree() {
    for job in JOBS {
        let (plan, facts) =
            (Plan::parse(file(job, "job-plan"), &Config::new()).unwrap(), facts(job));
        let graph = plan.graph();
        assert_eq!((plan.format(), graph.name()), (PlanFormat::JobPlan, job));
        assert_edges(graph, &facts);
        for vertex in &facts.vertices {
            let parallelism = graph.vertex(find(graph, &vertex.id)).parallelism();
            assert_eq!(parallelism.map_or(-1, i64::from), vertex.parallelism, "{job}");
        }
        assert_eq!(region_sizes(graph), facts.region_sizes, "{job}");
        // This one job names its own groups, and a job plan does not carry them.
        if job != "keyed-join" {
            assert_groups(graph, &facts);
        }
    }
}

#[test]
fn job_details_add_groups_and_max_parallelisms() {
    let facts = facts("keyed-join");
    let read = |kind| Plan::read(&file("keyed-join", kind)[..], &Config::new()).unwrap();
    let (details, running) = (read("job-details"), read("running-plan"));
    assert_eq!((details.format(), details.scheduler()), (PlanFormat::JobDetails, Some("Adaptive")));
    assert_eq!(details.assumptions(), [""; 0]);
    assert_groups(details.graph(), &facts);
    for graph in [details.graph(), running.graph()] {
        assert_edges(graph, &facts);
        let widths = graph.vertices().map(|(_, vertex)| vertex.parallelism().unwrap());
        assert_eq!(Vec::from_iter(widths), [3, 2, 4, 2], "the join had only 4 slots");
    }
    for vertex in &facts.vertices {
        let found = details.graph().vertex(find(details.graph(), &vertex.id)).max_parallelism();
        assert_eq!(found, Some(vertex.max_parallelism.try_into().unwrap_or(128)));
    }
}

/// A stream graph has other ids, so a vertex is told by its width and all that it reads from.
fn shape(width: i64, mut inputs: Vec<(String, Kind)>) -> String {
    inputs.sort();
    format!("{width} {inputs:?}").replace(['"', '\\'], "")
}

#[test]
fn stream_graphs_chain_into_the_same_vertices() {
    // This one job turns chaining off for an operator, and a stream graph does not carry that.
    for job in JOBS.into_iter().filter(|&job| job != "rescale-pipeline") {
        let facts = facts(job);
        let config = Config::from_pairs(&facts.config).unwrap();
        let plan = Plan::parse(file(job, "stream-graph"), &config).unwrap();
        let graph = plan.graph();
        assert_eq!(plan.format(), PlanFormat::StreamGraph);
        assert_eq!(graph.job_type() == JobType::Batch, facts.job_type == "BATCH");

        let mut expected = BTreeMap::<_, String>::new();
        for vertex in &facts.vertices {
            let default = || config.default_parallelism().unwrap().into();
            let width = if vertex.parallelism < 0 { default() } else { vertex.parallelism };
            let read =
                vertex.inputs.iter().map(|input| (expected[&input.id].clone(), input.kind()));
            expected.insert(&vertex.id, shape(width, read.collect()));
        }
        let mut found = BTreeMap::<_, String>::new();
        for &vertex in graph.topological_order() {
            let read = inputs(graph, vertex).map(|(from, kind)| (found[&from].clone(), kind));
            let width = graph.vertex(vertex).parallelism().unwrap().into();
            found.insert(vertex, shape(width, read.collect()));
        }
        let mut found = Vec::from_iter(found.into_values());
        let mut expected = Vec::from_iter(expected.into_values());
        found.sort();
        expected.sort();
        assert_eq!(found, expected, "{job}");
    }
}

#[test]
fn chaining_that_was_turned_off_is_assumed_and_named() {
    let plan = Plan::parse(file("rescale-pipeline", "stream-graph"), &Config::new()).unwrap();
    let vertices = plan.graph().vertices().map(|(_, it)| (it.name(), it.parallelism().unwrap()));
    let expected = [("Source: shards", 3), ("decode -> enrich", 8), ("archive: Writer", 4)];
    assert_eq!(Vec::from_iter(vertices), expected);
    assert_eq!(region_sizes(plan.graph()).unwrap().len(), 2);
    assert!(plan.assumptions().iter().any(|line| line.contains("chained")));
}
