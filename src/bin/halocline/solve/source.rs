//! A problem's file, as all ranks see it. Only the lead reads it.

use std::path::Path;

use halocline::{Field, Grid, Precision};

use super::problem::{Outline, ProblemFile};
use crate::common::keys::Key;
use crate::console::Console;
use crate::failure::Failure;
use crate::ranks::Ranks;

pub struct Source<'a> {
    ranks: &'a Ranks,
    file: Option<ProblemFile>,
}

impl<'a> Source<'a> {
    pub fn open(
        path: &Path,
        precision: Precision,
        ranks: &'a Ranks,
        console: &mut Console,
    ) -> Result<(Self, Outline), Failure> {
        let mut file = None;
        let outline = ranks.lead_reads(|| {
            let outline = file.insert(ProblemFile::open(path, precision)?).outline()?;
            serde_json::to_vec(&outline).map_err(Failure::input)
        })?;
        let outline: Outline = serde_json::from_slice(&outline).map_err(Failure::input)?;
        outline.warnings.iter().for_each(|warning| console.warn(warning));
        Ok((Self { ranks, file }, outline))
    }

    fn read(&mut self, key: Key) -> Result<Vec<f64>, Failure> {
        self.file.as_mut().map_or(Ok(Vec::new()), |file| file.read(key))
    }

    /// An array on `grid`, of which each rank gets its share.
    pub fn upload(&mut self, key: Key, grid: &Grid) -> Result<Field, Failure> {
        let field = grid.zeros().map_err(Failure::from);
        let (mut field, values) =
            self.ranks.agree(field.and_then(|field| Ok((field, self.read(key)?))))?;
        self.ranks.agree(field.scatter(&values).map_err(Failure::from)).map(|()| field)
    }

    /// An array on the lead. On the other ranks it is empty, unless it has just one value.
    pub fn on_lead(&mut self, key: Key) -> Result<Vec<f64>, Failure> {
        let mut values = Vec::new();
        let single = self.ranks.lead_reads(|| {
            values = self.read(key)?;
            Ok(if values.len() == 1 { bytemuck::cast_slice(&values).to_vec() } else { Vec::new() })
        })?;
        Ok(if single.is_empty() { values } else { bytemuck::pod_collect_to_vec(&single) })
    }
}
