//! Dense indices for the parts of a graph.

macro_rules! index_type {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
        #[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
        #[cfg_attr(feature = "serde", serde(transparent))]
        pub struct $name(pub(crate) u32);

        impl $name {
            /// The id that has this [`index`](Self::index).
            #[inline]
            pub const fn from_index(index: u32) -> Self {
                Self(index)
            }

            /// Counts from zero without gaps, so it can index an array.
            #[inline]
            pub const fn index(self) -> usize {
                self.0 as usize
            }
        }
    };
}

index_type! {
    /// A vertex of one graph, numbered in the order of adding.
    VertexId
}
index_type! {
    /// An edge of one graph, numbered in the order of adding.
    EdgeId
}
index_type! {
    /// A sharing group of one graph, numbered in the order of adding. Default groups come last.
    SharingGroupId
}
index_type! {
    /// A pipelined region of one execution graph.
    RegionId
}

/// One of the parallel tasks of a vertex.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct TaskId {
    pub(crate) vertex: VertexId,
    pub(crate) index: u32,
}

impl TaskId {
    /// Task `index` of `vertex`.
    #[inline]
    pub const fn new(vertex: VertexId, index: u32) -> Self {
        Self { vertex, index }
    }

    /// The vertex that the task runs.
    #[inline]
    pub const fn vertex(self) -> VertexId {
        self.vertex
    }

    /// The task's place among those of its vertex, from zero.
    #[inline]
    pub const fn index(self) -> u32 {
        self.index
    }
}

/// Writes `vertex.index`, as in `2.17`.
impl std::fmt::Display for TaskId {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}.{}", self.vertex.0, self.index)
    }
}
