//! Times a field's way to the devices and back.

use halocline::{Field, Precision, Real};

use super::measure::{Harness, check_host};
use super::row::Measured;
use crate::failure::Failure;

impl Harness<'_> {
    /// An upload and a download, with arrays of the device's own number type that are there already.
    pub fn transfers(&self, size: &[usize]) -> Result<Vec<Measured>, Failure> {
        if self.ranks.are_several() {
            return Err(Failure::input(
                "transfers are timed in one process; run it without a launcher",
            ));
        }
        check_host(size, 2)?;
        let mut field = self.grid(size)?.zeros()?;
        // A prime period shows a piece that is out of place.
        let value = |cell: usize| (1 + cell % 1_000_003) as f32;
        match self.precision() {
            Precision::Single => self.both_ways(&mut field, value),
            _ => self.both_ways(&mut field, |cell| f64::from(value(cell)) / 3.0),
        }
    }

    fn both_ways<T: Real + PartialEq>(
        &self,
        field: &mut Field,
        value: impl Fn(usize) -> T,
    ) -> Result<Vec<Measured>, Failure> {
        let sent: Vec<_> = (0..field.grid().cells()).map(&value).collect();
        let mut received = vec![value(0); sent.len()];
        let (up, ()) = self.timed(|| field.write_from(&sent).and_then(|()| self.gpus.wait()))?;
        let (down, ()) = self.timed(|| field.download_into(&mut received))?;
        let row = |(variant, seconds): (&str, _)| Measured {
            variant: variant.to_owned(),
            subdomains: Some(field.grid().split()),
            seconds,
            iterations: 1,
            bytes: size_of_val(&sent[..]) as f64,
            whole_solve: None,
            traffic: None,
            transfer: None,
            verified: received == sent,
        };
        Ok([("upload", up), ("download", down)].map(row).into())
    }
}
