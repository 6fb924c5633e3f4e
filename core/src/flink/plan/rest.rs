//! The job plan and the job details of Flink's REST API.

use std::time::Duration;

use hashbrown::HashMap;

use super::assemble::{Link, Outline, Recorded, Step, names_a_sink};
use super::document::{self, Details, Document, Node};
use super::error::PlanError;

pub(super) fn outline(mut document: Document) -> Result<Outline, PlanError> {
    let (name, job_type, nodes) = match document.plan.take() {
        Some(plan) => {
            (document.name.or(plan.name), document.job_type.or(plan.job_type), plan.nodes)
        }
        None => (document.name, document.job_type, document.nodes),
    };
    let mut nodes = nodes.ok_or(PlanError::UnknownFormat)?;
    let vertices = document.vertices.unwrap_or_default();
    if nodes.is_empty() && !vertices.is_empty() {
        let cause = "plan.nodes is empty, so nothing says how the vertices are joined";
        return Err(PlanError::Malformed(cause.into()));
    }
    let mut outline = Outline { name: name.unwrap_or_default(), job_type, ..Outline::default() };
    if let Some(pending @ 1..) = document.pending_operators {
        outline
            .assume(format!("the job is whole, though Flink had yet to plan {pending} operators"));
    }

    if line_up_masked(&mut nodes) {
        outline.assume("the nodes form a line in the order listed, since all have the same id");
        for (position, node) in nodes.iter().enumerate() {
            let details = vertices.get(position).filter(|_| vertices.len() == nodes.len());
            let step = step(node, details, position.checked_sub(1).as_slice())?;
            outline.steps.push(Step { uid: None, ..step });
        }
        return Ok(outline);
    }
    let details: HashMap<_, _> = vertices.iter().map(|vertex| (&vertex.id.text, vertex)).collect();
    for (node, producers) in nodes.iter().zip(document::producers(&nodes)?) {
        outline.steps.push(step(node, details.get(&node.id.text).copied(), &producers)?);
    }
    Ok(outline)
}

/// Manuals and bug reports put one placeholder for every id. Such a plan can still be read if it
/// has the shape of a line with the source at one end. If so, this puts the source first.
fn line_up_masked(nodes: &mut [Node]) -> bool {
    let [first, .., last] = &*nodes else { return false };
    let id = &first.id.text;
    let follows = |node: &&Node| matches!(node.inputs(), [input] if input.id.text == *id);
    let is_reversed = last.inputs().is_empty();
    let is_line = nodes.iter().all(|node| node.id.text == *id)
        && nodes.iter().filter(follows).count() == nodes.len() - 1
        && (is_reversed || first.inputs().is_empty());
    if is_line && is_reversed {
        nodes.reverse();
    }
    is_line
}

fn step(node: &Node, details: Option<&Details>, producers: &[usize]) -> Result<Step, PlanError> {
    let links = producers.iter().zip(node.inputs()).map(|(&from, input)| Link::new(from, input));
    let name = details.and_then(|details| details.name.clone()).filter(|name| !name.is_empty());
    let name = name.or_else(|| node.description.as_deref().map(name_from));
    Ok(Step {
        has_sink: name.as_deref().is_some_and(names_a_sink),
        name: name.filter(|name| !name.is_empty()).unwrap_or_else(|| node.id.text.clone()),
        uid: Some(node.id.text.clone()),
        parallelism: details.and_then(|details| details.parallelism?.0).or(node.parallelism.0),
        max_parallelism: details.and_then(|details| details.max_parallelism?.0),
        group: details.and_then(|details| details.slot_sharing_group_id.clone()),
        links: links.collect::<Result<_, _>>()?,
        recorded: details.and_then(recorded).unwrap_or_default(),
    })
}

/// The figures of a vertex that has not finished say only how far it has come.
fn recorded(details: &Details) -> Option<Recorded> {
    let known = |number: Option<i64>| u64::try_from(number?).ok();
    details.status.as_ref()?.trim().eq_ignore_ascii_case("FINISHED").then(|| Recorded {
        run_time: known(details.duration).map(Duration::from_millis),
        bytes_written: known(details.metrics.as_ref().and_then(|metrics| metrics.bytes_written)),
    })
}

/// A description draws the chain as a tree in HTML, an operator a line.
fn name_from(description: &str) -> String {
    let lines = description.split("<br/>");
    let operators = lines.map(|line| line.trim_start_matches([' ', '+', '-', ':']).trim_end());
    let name = operators.filter(|line| !line.is_empty()).collect::<Vec<_>>().join(" -> ");
    // The ampersand comes last, so that nothing is unescaped twice.
    [("&lt;", "<"), ("&gt;", ">"), ("&quot;", "\""), ("&#39;", "'"), ("&amp;", "&")]
        .into_iter()
        .fold(name, |name, (entity, character)| name.replace(entity, character))
}
