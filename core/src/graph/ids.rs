//! Dense indices for the parts of a graph.

macro_rules! index_type {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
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
