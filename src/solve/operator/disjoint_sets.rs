//! Disjoint sets of indices.

/// Each element leads towards the least of its set.
pub(super) struct DisjointSets(Vec<usize>);

impl DisjointSets {
    /// Each element starts in a set of its own.
    pub fn new(count: usize) -> Self {
        Self((0..count).collect())
    }

    /// The least element in the set of `element`.
    pub fn root(&mut self, mut element: usize) -> usize {
        while self.0[element] != element {
            self.0[element] = self.0[self.0[element]];
            element = self.0[element];
        }
        element
    }

    pub fn join(&mut self, a: usize, b: usize) {
        let (a, b) = (self.root(a), self.root(b));
        self.0[a.max(b)] = a.min(b);
    }
}
