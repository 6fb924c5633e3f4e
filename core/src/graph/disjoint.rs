//! Union-find.

/// Disjoint sets over `0..len`. The root of a set is its smallest member.
pub(super) struct DisjointSets {
    /// No member's parent is larger than itself.
    parents: Vec<u32>,
}

impl DisjointSets {
    pub(super) fn new(len: usize) -> Self {
        Self { parents: (0..len as u32).collect() }
    }

    #[inline]
    pub(super) fn root(&mut self, mut member: u32) -> u32 {
        loop {
            let parent = self.parents[member as usize];
            if parent == member {
                return member;
            }
            let grandparent = self.parents[parent as usize];
            self.parents[member as usize] = grandparent;
            member = grandparent;
        }
    }

    /// Numbers the sets by their smallest members. Gives each member's set, and the count of sets.
    pub(super) fn into_labels(mut self) -> (Vec<u32>, usize) {
        let mut sets = 0;
        for member in 0..self.parents.len() {
            let parent = self.parents[member] as usize;
            // A smaller parent has its label already.
            self.parents[member] = if parent == member { sets } else { self.parents[parent] };
            sets += u32::from(parent == member);
        }
        (self.parents, sets as usize)
    }

    #[inline]
    pub(super) fn join(&mut self, a: u32, b: u32) {
        let (a, b) = (self.root(a), self.root(b));
        self.parents[a.max(b) as usize] = a.min(b);
    }
}
