//! The stored form of a record. Any change to these types, or to their sums, is a new format.

use crate::graph::{JobGraph, JobType};

pub(super) const FORMAT: u32 = 1;

/// One entry of a job's [`Record`](super::Record).
///
/// With the `serde` feature it can be stored in any form, such as a line of JSON.
#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct RecordEntry {
    /// Covers this entry and all before it.
    pub(super) sum: u32,
    pub(super) event: Event,
}

/// A task, as the index of its vertex and its own.
pub(super) type Task = (u32, u32);
/// The first producer and the end of them, and the same for the subpartitions.
pub(super) type Block = [u32; 4];
/// An edge, the bytes written to it, and those of each subpartition if they are known.
pub(super) type Bytes = (u32, u64, Option<Vec<u64>>);

#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[cfg_attr(feature = "serde", serde(rename_all = "snake_case"))]
pub(super) enum Event {
    /// The first entry. It looks the same in every format.
    Header {
        format: u32,
        job: String,
        graph: u64,
    },
    /// No attempt or savepoint has this number or a higher one, until the next such entry.
    Numbers {
        below: u32,
    },
    /// Every vertex is laid out, and nothing has finished.
    Layout {
        parallelisms: Vec<u32>,
    },
    /// One vertex is, with what each task reads from some edges.
    Vertex {
        vertex: u32,
        parallelism: u32,
        reads: Vec<(u32, Vec<Vec<Block>>)>,
    },
    Subpartitions {
        edge: u32,
        count: u32,
    },
    Finished {
        task: Task,
        attempt: u32,
        bytes: Vec<Bytes>,
    },
    /// These had finished, and must run again.
    Voided {
        tasks: Vec<Task>,
    },
    GlobalFailure {
        number: u64,
    },
}

impl Event {
    /// The sum of an entry that follows one with the sum `before`.
    pub(super) fn sum(&self, before: u32) -> u32 {
        let mut digest = Digest::new();
        digest.words([before]);
        match self {
            Self::Header { format, job, graph } => {
                digest.words([0, *format]).text(job).words([*graph])
            }
            Self::Numbers { below } => digest.words([1, *below]),
            Self::Layout { parallelisms } => {
                digest.words([2_u32]).words(parallelisms.iter().copied())
            }
            Self::Vertex { vertex, parallelism, reads } => {
                for (edge, tasks) in reads {
                    digest.words([*edge]);
                    tasks.iter().for_each(|task| _ = digest.words(task.iter().flatten().copied()));
                }
                digest.words([3, *vertex, *parallelism])
            }
            Self::Subpartitions { edge, count } => digest.words([4, *edge, *count]),
            Self::Finished { task, attempt, bytes } => {
                for (edge, total, parts) in bytes {
                    digest.words([(*edge).into(), *total]).words(parts.iter().flatten().copied());
                }
                digest.words([5, task.0, task.1, *attempt])
            }
            Self::Voided { tasks } => {
                digest.words([6_u32]).words(tasks.iter().flat_map(|task| [task.0, task.1]))
            }
            Self::GlobalFailure { number } => digest.words([7, *number]),
        };
        (digest.0 >> 32) as u32
    }
}

/// Tells one graph from another, by all that the meaning of a record depends on.
pub(super) fn fingerprint(graph: &JobGraph) -> u64 {
    let (mut digest, is_batch) = (Digest::new(), graph.job_type() == JobType::Batch);
    digest.text(graph.name()).words([is_batch]);
    for (_, vertex) in graph.vertices() {
        // A streaming job may come back at any parallelism.
        let parallelism = vertex.parallelism().filter(|_| is_batch);
        digest.text(vertex.name()).text(vertex.uid().unwrap_or("")).words(parallelism);
    }
    for (_, edge) in graph.edges() {
        let ends = [edge.producer(), edge.consumer()].map(|vertex| vertex.index() as u32);
        digest.words(ends).words([edge.partitioning() as u32, edge.exchange() as u32]);
    }
    digest.0
}

/// A hash that is the same on every machine and in every release, which `Hash` does not promise.
struct Digest(u64);

impl Digest {
    fn new() -> Self {
        Self(1)
    }

    /// Adds the words, and then their number.
    fn words(&mut self, words: impl IntoIterator<Item = impl Into<u64>>) -> &mut Self {
        let count = words.into_iter().map(|word| self.mix(word.into())).count();
        self.mix(count as u64);
        self
    }

    fn text(&mut self, text: &str) -> &mut Self {
        self.words(text.bytes())
    }

    fn mix(&mut self, word: u64) {
        self.0 = (self.0.rotate_left(29) ^ word).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    }
}
