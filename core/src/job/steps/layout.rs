//! Laying vertices out as tasks. While a job is being resumed, what its record has decided stands.

use crate::graph::{EdgeId, ExecutionGraph, GraphError, Reads, SharedSlots, Vertex, VertexId};
use crate::job::failure::SchedulerError;
use crate::job::observer::Note;
use crate::job::outbox::Command;
use crate::job::parts::Parts;

pub(in crate::job) fn replace(
    parts: &mut Parts,
    mut parallelism: impl FnMut(VertexId, &Vertex) -> Result<u32, GraphError>,
) -> Result<(), SchedulerError> {
    parts.lifecycle.check_active()?;
    if !parts.is_quiet() {
        return Err(SchedulerError::NotQuiet);
    }
    let graph = parts.tasks.graph().clone();
    let recorded = parts.replay.as_ref().map_or(Ok(None), |replay| replay.whole_layout())?;
    let execution = ExecutionGraph::lay_out(&graph, |id, vertex| {
        let recorded = recorded.and_then(|parallelisms| parallelisms.get(id.index()));
        recorded.map_or_else(|| parallelism(id, vertex), |&recorded| Ok(recorded))
    })?;
    if let (Some(recorder), None) = (&mut parts.recorder, recorded) {
        recorder.laid_out(&execution);
    }
    let packing = SharedSlots::new(&execution, parts.options.packing);
    let wanted_back = std::mem::take(&mut parts.share.wanted_back);
    if parts.slots.repack(packing, &wanted_back, &parts.outlook) && parts.options.swaps {
        // The pool may want as much back afterwards, and would not say so again.
        parts.outbox.command(Command::OfferSwaps);
    }
    parts.tasks.replace(execution);
    parts.results.clear();
    parts.outbox.drop_failure_hooks();
    graph.topological_order().iter().for_each(|&vertex| note_layout(parts, vertex));
    Ok(())
}

pub(in crate::job) fn add_vertex(
    parts: &mut Parts,
    vertex: VertexId,
    parallelism: u32,
    reads: Vec<(EdgeId, Reads)>,
) -> Result<(), SchedulerError> {
    parts.lifecycle.check_active()?;
    let recorded = parts.replay.as_ref().map_or(Ok(None), |replay| replay.layout_of(vertex))?;
    let to_record = (parts.recorder.is_some() && recorded.is_none()).then(|| reads.clone());
    let (parallelism, reads) = recorded.unwrap_or((parallelism, reads));
    parts.tasks.lay_out_vertex(vertex, parallelism, reads)?;
    if let (Some(recorder), Some(reads)) = (&mut parts.recorder, to_record) {
        recorder.laid_out_vertex(vertex, parallelism, &reads);
    }
    note_layout(parts, vertex);
    Ok(())
}

pub(in crate::job) fn set_subpartitions(
    parts: &mut Parts,
    edge: EdgeId,
    count: u32,
) -> Result<(), SchedulerError> {
    let graph = parts.tasks.graph();
    let producer = (edge.index() < graph.edges().len()).then(|| graph.edge(edge).producer());
    let producer = producer.filter(|&vertex| count > 0 && parts.tasks.counts(vertex).started == 0);
    let producer = producer.ok_or(SchedulerError::Subpartitions(edge))?;
    if let Some(replay) = &parts.replay
        && replay.has_settled(edge, producer)?
    {
        return Ok(());
    }
    parts.tasks.set_subpartitions(edge, count);
    parts.recorder.iter_mut().for_each(|recorder| recorder.set_subpartitions(edge, count));
    Ok(())
}

fn note_layout(parts: &mut Parts, vertex: VertexId) {
    if let Some(replay) = &parts.replay {
        for edge in parts.tasks.graph().outputs(vertex).to_vec() {
            replay.subpartitions(edge).inspect(|&count| parts.tasks.set_subpartitions(edge, count));
        }
    }
    let parallelism = parts.tasks.execution().tasks(vertex).len() as u32;
    parts.outbox.note(|| Note::Layout(vertex, parallelism));
}
