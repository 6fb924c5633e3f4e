//! Chaining the operators of a stream graph into vertices.

use super::assemble::{Link, Outline, Step, partitioning};
use super::document::{self, Node};
use super::error::PlanError;
use crate::graph::Partitioning;

/// Chains wherever Flink may: over a node's only input, if that is forward and equally wide.
pub(super) fn outline(nodes: Vec<Node>) -> Result<Outline, PlanError> {
    let producers = document::producers(&nodes)?;
    let mut followers = vec![Vec::new(); nodes.len()];
    let mut heads = Vec::new();
    for (position, node) in nodes.iter().enumerate() {
        match (node.inputs(), &producers[position][..]) {
            ([input], &[producer])
                if partitioning(input) == Some(Partitioning::Forward)
                    && nodes[producer].parallelism.0 == node.parallelism.0 =>
            {
                followers[producer].push(position);
            }
            _ => heads.push(position),
        }
    }

    let mut outline = Outline::default();
    let mut step_of = vec![None; nodes.len()];
    let mut step_heads = Vec::new();
    // A ring of forward edges has no head. Any start leaves a cycle for the graph to refuse.
    for head in heads.into_iter().chain(0..nodes.len()) {
        let (mut names, mut unvisited) = (Vec::new(), vec![head]);
        while let Some(member) = unvisited.pop() {
            if step_of[member].is_none() {
                step_of[member] = Some(outline.steps.len());
                let Node { operator, id, .. } = &nodes[member];
                names.push(operator.as_deref().filter(|name| !name.is_empty()).unwrap_or(&id.text));
                unvisited.extend(followers[member].iter().rev());
            }
        }
        if !names.is_empty() {
            let parallelism = nodes[head].parallelism.0;
            outline.steps.push(Step { name: names.join(" -> "), parallelism, ..Step::default() });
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
