//! Chaining the operators of a stream graph into vertices.

use super::assemble::{Link, Outline, Step, names_a_sink, partitioning};
use super::document::{self, Node};
use super::error::PlanError;
use crate::flink::config::Config;
use crate::flink::keys;
use crate::graph::Partitioning;

/// Chains wherever Flink may: over a node's only input, if that is forward and equally wide.
pub(super) fn outline(nodes: Vec<Node>, config: &Config) -> Result<Outline, PlanError> {
    let may_chain = config.flag(keys::CHAINING) != Some(false);
    let producers = document::producers(&nodes)?;
    let mut followers = vec![Vec::new(); nodes.len()];
    let mut heads = Vec::new();
    for (position, node) in nodes.iter().enumerate() {
        match (node.inputs(), &producers[position][..]) {
            ([input], &[producer])
                if may_chain
                    && partitioning(input) == Some(Partitioning::Forward)
                    && nodes[producer].parallelism.0 == node.parallelism.0 =>
            {
                followers[producer].push(position);
            }
            _ => heads.push(position),
        }
    }

    let is_data_set = nodes.iter().flat_map(Node::inputs).any(|it| it.exchange_mode.is_some());
    let mut outline =
        Outline { job_type: is_data_set.then(|| "BATCH".into()), ..Outline::default() };
    let mut step_of = vec![None; nodes.len()];
    let mut step_heads = Vec::new();
    // A ring of forward edges has no head. Any start leaves a cycle for the graph to refuse.
    for head in heads.into_iter().chain(0..nodes.len()) {
        let (mut names, mut unvisited) = (Vec::new(), vec![head]);
        let mut has_sink = false;
        while let Some(member) = unvisited.pop() {
            if step_of[member].is_none() {
                step_of[member] = Some(outline.steps.len());
                let Node { operator, id, pact, .. } = &nodes[member];
                has_sink |= pact.as_deref() == Some("Data Sink");
                names.push(operator.as_deref().filter(|name| !name.is_empty()).unwrap_or(&id.text));
                unvisited.extend(followers[member].iter().rev());
            }
        }
        if !names.is_empty() {
            let (name, parallelism) = (names.join(" -> "), nodes[head].parallelism.0);
            let has_sink = has_sink || names_a_sink(&name);
            outline.steps.push(Step { name, parallelism, has_sink, ..Step::default() });
            step_heads.push(head);
        }
    }
    for (step, head) in outline.steps.iter_mut().zip(step_heads) {
        for (input, &producer) in nodes[head].inputs().iter().zip(&producers[head]) {
            step.links.push(Link::new(step_of[producer].expect("every node has a step"), input)?);
        }
    }
    if outline.steps.len() < nodes.len() {
        outline.assume("operators are chained wherever Flink allows it");
    }
    Ok(outline)
}
