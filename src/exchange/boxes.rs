//! A box of elements on its way from one buffer to another. Every kind of permutation is one.

use crate::array::Block;
use crate::grid::Placement;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) struct BoxMove {
    pub extent: [usize; 3],
    pub source: Placement,
    pub destination: Placement,
}

impl BoxMove {
    /// The cells that two blocks share, if there are any.
    pub fn between(source: &Block, destination: &Block) -> Option<Self> {
        let source = source.within(destination.first, destination.extent)?;
        let destination = destination.within(source.first, source.extent)?.placement;
        Some(Self { extent: source.extent, source: source.placement, destination })
    }

    /// The move that transposes the first two axes of a dense array.
    pub fn transposing(extent: [usize; 3]) -> Self {
        let [source, destination] =
            [[0, 1, 2], [1, 0, 2]].map(|order| Placement::dense(0, extent, order));
        Self { extent, source, destination }
    }

    pub fn len(&self) -> usize {
        self.extent.iter().product()
    }

    /// An equal move with as few and as long axes as can be. The source's fastest comes first, and the
    /// destination's second if it is another.
    pub fn simplified(&self) -> Self {
        let axis =
            |at: usize| (self.source.strides[at], self.destination.strides[at], self.extent[at]);
        let mut long: Vec<_> = (0..3).map(axis).filter(|&(.., cells)| cells > 1).collect();
        long.sort_unstable();
        long.dedup_by(|next, (read, written, cells)| {
            let continues = (next.0, next.1) == (*read * *cells, *written * *cells);
            if continues {
                *cells *= next.2;
            }
            continues
        });
        if let Some(others) = long.get_mut(1..) {
            others.sort_unstable_by_key(|&(_, written, _)| written);
        }
        let axes: [_; 3] = std::array::from_fn(|at| long.get(at).copied().unwrap_or((1, 1, 1)));
        Self {
            extent: axes.map(|axis| axis.2),
            source: Placement { strides: axes.map(|axis| axis.0), ..self.source },
            destination: Placement { strides: axes.map(|axis| axis.1), ..self.destination },
        }
    }

    /// Whether a simplified move writes along another axis than it reads.
    pub fn transposes(&self) -> bool {
        self.extent[1] > 1 && self.destination.strides[1] < self.destination.strides[0]
    }

    /// The elements that a simplified move can read at once, and write.
    pub fn lanes(&self, element_bytes: usize) -> [usize; 2] {
        let most = 16 / element_bytes;
        let read = self.source.lanes(self.extent, 0, most);
        let written = self.destination.lanes(self.extent, usize::from(self.transposes()), most);
        if self.transposes() { [read, written] } else { [read.min(written); 2] }
    }

    /// Cuts the move into boxes of at most `most` elements, keeping both sides' rows long.
    pub fn pieces(&self, most: usize) -> Vec<Self> {
        let whole = self.simplified();
        if whole.len() <= most {
            return vec![whole];
        }
        let axis = match whole.extent {
            [_, _, layers] if layers > 1 => 2,
            [read, written, _] if whole.transposes() && read > written => 0,
            [_, rows, _] => usize::from(rows > 1),
        };
        let cells = whole.extent[axis];
        let fitting = (most / (whole.len() / cells)).max(1);
        // Multiples of four keep vectors aligned.
        let step = if fitting > 4 { fitting / 4 * 4 } else { fitting };
        let piece = |first: usize| {
            let mut piece = whole;
            piece.extent[axis] = step.min(cells - first);
            piece.source.start += first * whole.source.strides[axis];
            piece.destination.start += first * whole.destination.strides[axis];
            piece.pieces(most)
        };
        (0..cells).step_by(step).flat_map(piece).collect()
    }

    /// The two moves that go by way of a message, which starts at `start` and has the destination's order.
    pub fn by_message(&self, start: usize) -> [Self; 2] {
        let mut order = [0, 1, 2];
        order.sort_by_key(|&axis| self.destination.strides[axis]);
        let message = Placement::dense(start, self.extent, order);
        [Self { destination: message, ..*self }, Self { source: message, ..*self }]
    }
}
