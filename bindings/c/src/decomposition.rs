//! From each rank's box of cells to the cuts of a grid.

use halocline::{Axis, Region};

use crate::status::{Result, invalid};

pub struct Decomposition {
    /// Along each axis, the cells that have a cut before them.
    pub cuts: [Vec<usize>; 3],
    /// For each rank, its subdomain's index, which counts x fastest.
    pub subdomains: Vec<usize>,
}

impl Decomposition {
    /// The boxes must fill the grid, and meet on planes that cross all of it.
    pub fn of(boxes: &[Region], extent: [usize; 3]) -> Result<Self> {
        let edges = [0, 1, 2].map(|axis| {
            let firsts = boxes.iter().map(|own| own.first[axis] as usize);
            let mut edges = Vec::from_iter(firsts.filter(|&first| first < extent[axis]));
            edges.extend([0, extent[axis]]);
            edges.sort_unstable();
            edges.dedup();
            edges
        });
        let counts = edges.each_ref().map(|edges| edges.len() - 1);
        let place = |rank: usize, axis: usize| {
            let (first, cells) = (boxes[rank].first[axis] as usize, boxes[rank].extent[axis]);
            let place = edges[axis].binary_search(&first).ok();
            place.filter(|place| edges[axis].get(place + 1) == Some(&(first + cells))).ok_or_else(|| {
                invalid(format!(
                    "rank {rank} has {cells} cells from {first} along {}, but the ranks' boxes start at {:?} and the \
                     grid has {}; they must fill it, and meet on planes that cross all of it",
                    Axis::ALL[axis], &edges[axis][..counts[axis]], extent[axis]
                ))
            })
        };
        let index = |rank| {
            Ok(place(rank, 0)? + counts[0] * (place(rank, 1)? + counts[1] * place(rank, 2)?))
        };
        let subdomains: Vec<_> = (0..boxes.len()).map(index).collect::<Result<_>>()?;
        let mut sorted = subdomains.clone();
        sorted.sort_unstable();
        if !sorted.into_iter().eq(0..counts.iter().product()) {
            let message = format!(
                "the ranks' boxes cut the grid into {counts:?}; each part needs just one rank"
            );
            return Err(invalid(message));
        }
        Ok(Self { cuts: edges.map(|edges| edges[1..edges.len() - 1].to_vec()), subdomains })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn of(boxes: &[[usize; 4]]) -> Result<Decomposition> {
        let region = |&[x, y, nx, ny]: &[usize; 4]| Region {
            first: [x as isize, y as isize, 0],
            extent: [nx, ny, 1],
        };
        Decomposition::of(&Vec::from_iter(boxes.iter().map(region)), [10, 6, 1])
    }

    #[test]
    fn ranks_may_lie_in_any_order() {
        let found = of(&[[3, 1, 7, 5], [0, 0, 3, 1], [0, 1, 3, 5], [3, 0, 7, 1]]).ok().unwrap();
        assert_eq!((found.cuts, found.subdomains), ([vec![3], vec![1], vec![]], vec![3, 0, 2, 1]));
    }

    #[test]
    fn gaps_overlaps_and_bricks_are_refused() {
        let faulty: [&[[usize; 4]]; 7] = [
            &[[0, 0, 4, 6], [5, 0, 5, 6]],
            &[[0, 0, 6, 6], [5, 0, 5, 6]],
            &[[1, 0, 4, 6], [5, 0, 5, 6]],
            &[[0, 0, 10, 6], [0, 0, 10, 6]],
            &[[0, 0, 10, 6], [10, 0, 0, 6]],
            &[[0, 0, 5, 3], [5, 0, 5, 3], [0, 3, 5, 3]],
            &[[0, 0, 4, 3], [4, 0, 6, 3], [0, 3, 5, 3], [5, 3, 5, 3]],
        ];
        faulty.into_iter().for_each(|boxes| assert!(of(boxes).is_err(), "{boxes:?}"));
    }
}
