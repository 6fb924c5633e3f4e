//! Plans that are odd, damaged or saved in another way.

use std::io;
use std::time::Duration;

use serde_json::{Value, json};
use slotwheel::flink::{Config, Plan, PlanError};
use slotwheel::graph::{Exchange, JobType, Partitioning, VertexId};

const DETAILS: &str = include_str!("files/keyed-join.job-details.json");

fn parse(input: impl AsRef<[u8]>) -> Result<Plan, PlanError> {
    Plan::parse(input, &Config::new())
}

fn refusal(input: &Value) -> String {
    parse(input.to_string()).unwrap_err().to_string()
}

fn node(id: &str, name: &str, inputs: &[&str]) -> Value {
    let input = |id| json!({"id": id, "ship_strategy": "HASH", "exchange": "blocking"});
    let inputs = Vec::from_iter(inputs.iter().map(input));
    json!({"id": id, "description": name, "parallelism": 2, "inputs": inputs})
}

fn names(plan: &Plan) -> Vec<&str> {
    let graph = plan.graph();
    graph.topological_order().iter().map(|&vertex| graph.vertex(vertex).name()).collect()
}

#[test]
fn other_ways_of_saving_read_alike() {
    let clean = format!("{:?}", parse(DETAILS).unwrap());
    let sorted = format!("{:#}", DETAILS.parse::<Value>().unwrap());
    let windows = format!("\u{feff}{}\r\n", sorted.replace('\n', "\r\n"));
    let utf16 = Vec::from_iter(windows.encode_utf16().flat_map(u16::to_le_bytes));
    let other_case = DETAILS.replace("HASH", "hash").replace("pipelined", "PIPELINED");
    for saved in [sorted.as_bytes(), windows.as_bytes(), &utf16, other_case.as_bytes()] {
        assert_eq!(format!("{:?}", parse(saved).unwrap()), clean);
    }
}

#[test]
fn every_prefix_is_cut_off() {
    for length in (0..DETAILS.trim_end().len()).step_by(7) {
        assert!(matches!(parse(&DETAILS[..length]), Err(PlanError::CutOff { .. })), "{length}");
    }
}

#[test]
fn refusals_name_the_cause() {
    let plan = |nodes: &[Value]| refusal(&json!({"plan": {"nodes": nodes}}));
    assert_eq!(plan(&[]), "the job has no vertices");
    assert!(plan(&[node("a", "x", &["b"]), node("b", "y", &["a"])]).ends_with("is on a cycle"));
    assert!(plan(&[node("a", "x", &["b"])]).starts_with("no node has the id \"b\""));
    assert!(plan(&[node("a", "x", &[]), node("a", "y", &[])]).starts_with("several nodes"));
    assert!(plan(&[json!({"id": "a", "parallelism": -2})]).contains("-2 is not a possible"));
    assert!(plan(&[json!({"id": "a", "parallelism": 1 << 30})]).contains("past the limit"));
    assert!(plan(&[json!({"id": "a", "parallelism": "9".repeat(9999)})]).len() < 300);
    assert!(refusal(&json!({"jobs": []})).contains("no plan nodes"));
    assert!(refusal(&json!({"type": "both", "nodes": []})).contains("unknown job type"));

    let forward = |id, from| {
        let inputs = [json!({"id": from, "ship_strategy": "FORWARD"})];
        json!({"id": id, "type": "map", "parallelism": 1, "predecessors": inputs})
    };
    let ring = json!({"nodes": [forward(3, 2), forward(1, 2), forward(2, 1)]});
    assert!(refusal(&ring).ends_with("is on a cycle"));
}

#[test]
fn endless_or_deep_input_is_refused() {
    assert_eq!(Plan::read(io::repeat(b' '), &Config::new()).unwrap_err(), PlanError::TooLarge);
    let deep = parse(r#"{"plan":"#.repeat(10_000)).unwrap_err();
    assert!(deep.to_string().contains("recursion limit"), "{deep}");
}

#[test]
fn descriptions_become_plain_names() {
    let nodes =
        [node("a", "Calc(a &lt; &quot;&amp;lt;&quot;)<br/>:- left<br/>   +- right<br/>", &[])];
    let plan = parse(json!({"nodes": nodes}).to_string()).unwrap();
    assert_eq!(names(&plan), [r#"Calc(a < "&lt;") -> left -> right"#]);
}

#[test]
fn masked_ids_are_read_only_as_a_line() {
    let mut nodes = [node("?", "c", &["?"]), node("?", "b", &["?"]), node("?", "a", &[])];
    for _ in 0..2 {
        let plan = parse(json!({"nodes": nodes}).to_string()).unwrap();
        assert_eq!((names(&plan), plan.graph().edges().len()), (vec!["a", "b", "c"], 2));
        assert!(plan.assumptions()[0].contains("form a line"));
        nodes.reverse();
    }
    nodes[0] = node("?", "join", &["?", "?"]);
    assert!(refusal(&json!({"nodes": nodes})).starts_with("several nodes"));
}

#[test]
fn only_finished_vertices_have_figures() {
    let vertex = |id, status| json!({"id": id, "status": status, "duration": 1500, "metrics": {"write-bytes": 42}});
    let details = json!({
        "pending-operators": 3,
        "vertices": [vertex("b", "RUNNING"), vertex("A", "FINISHED")],
        "plan": {"nodes": [node("a", "x", &[]), node("b", "y", &["a"])]},
    });
    let plan = parse(details.to_string()).unwrap();
    let figures =
        [0, 1].map(VertexId::from_index).map(|id| (plan.run_time(id), plan.bytes_written(id)));
    assert_eq!(figures, [(Some(Duration::from_millis(1500)), Some(42)), (None, None)]);
    assert_eq!(plan.graph().job_type(), JobType::Batch, "it has a blocking edge");
    assert!(plan.assumptions()[0].contains("3 operators"));
}

#[test]
fn the_configuration_fills_the_gaps() {
    let config = Config::from_pairs([
        ("execution.runtime-mode", "batch"),
        ("execution.batch-shuffle-mode", "ALL_EXCHANGES_HYBRID_SELECTIVE"),
        ("pipeline.max-parallelism", "12"),
    ]);
    let nodes = json!({"nodes": [
        {"id": 1, "parallelism": 1},
        {"id": 2, "parallelism": -1, "predecessors": [{"id": 1, "ship_strategy": "RANGE"}]},
    ]});
    let plan = Plan::parse(nodes.to_string(), &config.unwrap()).unwrap();
    let (_, edge) = plan.graph().edges().next().unwrap();
    let consumer = plan.graph().vertex(edge.consumer());
    assert_eq!(
        (edge.partitioning(), edge.exchange()),
        (Partitioning::Hash, Exchange::HybridSelective)
    );
    assert_eq!((consumer.parallelism(), consumer.max_parallelism()), (None, Some(12)));
    assert!(plan.assumptions().iter().any(|line| line.contains("ship strategy")));
}
