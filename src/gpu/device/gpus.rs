//! The set of devices that a computation runs on, in this process and in others.

use std::collections::HashSet;
use std::ops::Range;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::gpu::device::adapter::weights_by_kind;
use crate::gpu::device::discovery::{self, Found};
use crate::gpu::{Adapter, Gpu, Precision, Ranks, Usage, lock};
use crate::{Error, Result};

/// The devices that a computation runs on. Clones share them, and their compiled pipelines.
///
/// ```
/// use halocline::Gpus;
///
/// let gpus = Gpus::best()?;
/// println!("running on {}", gpus.adapters()[0]);
///
/// // A host application passes the device that it has.
/// let (device, queue) = gpus.devices()[0];
/// assert_eq!(Gpus::borrow(device, queue).adapters()[0].name, gpus.adapters()[0].name);
/// # Ok::<(), halocline::Error>(())
/// ```
#[derive(Debug, Clone)]
pub struct Gpus {
    local: Arc<[Arc<Gpu>]>,
    /// Every rank's devices, in the order of the ranks.
    sites: Arc<[Site]>,
    /// Where this process's devices start among them.
    first_site: usize,
    ranks: Option<Arc<dyn Ranks>>,
}

/// What every rank knows of one device.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Site {
    pub rank: usize,
    pub adapter: Adapter,
    /// Its share of the cells, against the others'.
    pub weight: f64,
}

impl Gpus {
    /// Opens the adapter that is likely to be fastest, or the one that `WGPU_ADAPTER_NAME` names.
    ///
    /// # Errors
    /// [`Error::NoAdapter`] says what to install.
    pub fn best() -> Result<Self> {
        Self::open(discovery::usable()?.into_iter().take(1))
    }

    /// Opens every hardware adapter of one backend, or the software ones if there is no other.
    ///
    /// `WGPU_ADAPTER_NAME` narrows the choice. An integrated GPU beside a discrete one gets a sixth of that one's
    /// share of the cells. [`Gpus::weighted_by_speed`] measures better shares.
    ///
    /// # Errors
    /// [`Error::NoAdapter`] says what to install.
    pub fn all() -> Result<Self> {
        let gpus = Self::open(discovery::usable()?)?;
        gpus.weighted(&weights_by_kind(&gpus.adapters()))
    }

    /// Opens the first adapter whose name contains `part`, in any letter case.
    ///
    /// # Errors
    /// [`Error::NoSuchAdapter`] lists the adapters that there are.
    pub fn named(part: &str) -> Result<Self> {
        Self::open(discovery::named(part)?.into_iter().take(1))
    }

    /// Opens the adapter at `index` in [`adapters`](crate::adapters).
    ///
    /// # Errors
    /// [`Error::NoSuchAdapter`] lists the adapters that there are.
    pub fn at(index: usize) -> Result<Self> {
        Self::open(discovery::select(&index.to_string(), |at, _| at == index)?)
    }

    /// Works on the caller's device, within the features and limits that it was granted.
    ///
    /// WebGPU's default limits are enough. Doubles are emulated unless it has
    /// [`wgpu::Features::SHADER_F64`]. No handler is installed on the device, and no tuning starts
    /// on it unless a [`Tuner`](crate::Tuner) is passed.
    pub fn borrow(device: &wgpu::Device, queue: &wgpu::Queue) -> Self {
        Self::of(vec![Arc::new(Gpu::borrow(device, queue))])
    }

    /// These devices and those of `other`, with their weights. One that both have counts once.
    ///
    /// # Errors
    /// [`Error::Invalid`] if either spans MPI ranks already.
    pub fn and(&self, other: &Self) -> Result<Self> {
        if self.ranks.is_some() || other.ranks.is_some() {
            return Err(Error::Invalid("join a rank's devices before spanning ranks".to_owned()));
        }
        let is_new = |gpu: &Arc<Gpu>| !self.local.iter().any(|own| Arc::ptr_eq(own, gpu));
        let more = other.local.iter().zip(other.sites.iter()).filter(|(gpu, _)| is_new(gpu));
        let all = self.local.iter().zip(self.sites.iter()).chain(more);
        let (local, sites): (Vec<_>, Vec<_>) =
            all.map(|(gpu, site)| (gpu.clone(), site.clone())).unzip();
        Ok(Self { local: local.into(), sites: sites.into(), first_site: 0, ranks: None })
    }

    /// Gives each device a share of the cells in proportion to its weight, in the order of
    /// [`Gpus::adapters`]. [`Gpus::weighted_by_speed`] measures the weights.
    ///
    /// # Errors
    /// [`Error::Invalid`] unless there is one positive weight for each device.
    pub fn weighted(&self, weights: &[f64]) -> Result<Self> {
        let total: f64 = weights.iter().sum();
        if weights.len() != self.sites.len()
            || !weights.iter().all(|&weight| weight > 0.0 && total.is_finite())
        {
            let count = self.sites.len();
            return Err(Error::Invalid(format!(
                "the weights must be {count} positive numbers, one for each device, not {weights:?}"
            )));
        }
        let sites = self.sites.iter().zip(weights);
        let sites = sites.map(|(site, &weight)| Site { weight, ..site.clone() }).collect();
        Ok(Self { sites, ..self.clone() })
    }

    pub(in crate::gpu) fn open(found: impl IntoIterator<Item = Found>) -> Result<Self> {
        let opened = found.into_iter().map(|found| Gpu::open(found).map(Arc::new));
        opened.collect::<Result<_>>().map(Self::of)
    }

    fn of(local: Vec<Arc<Gpu>>) -> Self {
        let site = |gpu: &Arc<Gpu>| Site { rank: 0, adapter: gpu.adapter.clone(), weight: 1.0 };
        let sites = local.iter().map(site).collect();
        Self { local: local.into(), sites, first_site: 0, ranks: None }
    }

    /// These devices as one rank's among `ranks`. `all_gather` collects every rank's sites from this one's.
    #[cfg(feature = "mpi")]
    pub(in crate::gpu) fn among(
        &self,
        ranks: Arc<dyn Ranks>,
        all_gather: impl FnOnce(&Self, Vec<Site>) -> Result<Vec<Vec<Site>>>,
    ) -> Result<Self> {
        let rank = ranks.rank();
        self.local.iter().for_each(|gpu| gpu.report_to(&ranks));
        let spanning = Self { ranks: Some(ranks), ..self.clone() };
        let own = self.sites.iter().map(|site| Site { rank, ..site.clone() }).collect();
        let sites = all_gather(&spanning, own)?.concat();
        let first_site = sites.partition_point(|site| site.rank < rank);
        Ok(Self { sites: sites.into(), first_site, ..spanning })
    }

    /// One entry for each device, over all ranks.
    pub fn adapters(&self) -> Vec<Adapter> {
        self.sites.iter().map(|site| site.adapter.clone()).collect()
    }

    /// This process's devices with their queues, for work of your own.
    pub fn devices(&self) -> Vec<(&wgpu::Device, &wgpu::Queue)> {
        self.local.iter().map(|gpu| gpu.handles()).collect()
    }

    /// What `precision` comes to here: [`Precision::Emulated`] for doubles if any device lacks f64.
    pub fn arithmetic(&self, precision: Precision) -> Precision {
        self.sites.iter().fold(precision, |precision, site| precision.on(&site.adapter))
    }

    /// This process's MPI rank, or 0 without MPI.
    pub fn rank(&self) -> usize {
        self.sites[self.first_site].rank
    }

    /// Makes every other rank's next wait on this one fail with `message`. Without MPI it does nothing.
    ///
    /// Call it on an error of your own. The library does so when a device fails.
    pub fn abort(&self, message: &str) {
        self.ranks.iter().for_each(|ranks| ranks.abort(message));
    }

    /// Memory, transfers and compile time, over this process's devices.
    pub fn usage(&self) -> Usage {
        self.local.iter().map(|gpu| gpu.usage()).fold(Usage::default(), |all, one| Usage {
            bytes: all.bytes + one.bytes,
            peak_bytes: all.peak_bytes + one.peak_bytes,
            cached_bytes: all.cached_bytes + one.cached_bytes,
            buffers_created: all.buffers_created + one.buffers_created,
            compile_time: all.compile_time + one.compile_time,
            uploaded_bytes: all.uploaded_bytes + one.uploaded_bytes,
            downloaded_bytes: all.downloaded_bytes + one.downloaded_bytes,
        })
    }

    /// Hands freed memory back to the driver.
    ///
    /// Allocating is slow, so a GPU that we opened keeps large buffers for the next field or solver of the same
    /// size. With them it holds at most a quarter more than [`Usage::peak_bytes`]. A borrowed device keeps none.
    /// This also frees the staging buffers that each device keeps for transfers, which take up to 128 MiB.
    pub fn release_cache(&self) {
        for gpu in self.local.iter() {
            lock(&gpu.ledger).release();
            *lock(&gpu.ring) = Default::default();
        }
    }

    /// This process's devices.
    pub(crate) fn local(&self) -> &[Arc<Gpu>] {
        &self.local
    }

    pub(crate) fn first(&self) -> &Arc<Gpu> {
        &self.local[0]
    }

    /// This process's devices, with no other rank's. They can go on to span another communicator.
    #[must_use]
    pub fn without_ranks(&self) -> Self {
        let own = self.sites[self.local_sites()].iter();
        let sites = own.map(|site| Site { rank: 0, ..site.clone() }).collect();
        Self { local: self.local.clone(), sites, first_site: 0, ranks: None }
    }

    /// This process's first device, with no other.
    pub(crate) fn first_alone(&self) -> Self {
        Self::of(vec![self.first().clone()])
    }

    pub(crate) fn sites(&self) -> &[Site] {
        &self.sites
    }

    pub(crate) fn local_sites(&self) -> Range<usize> {
        self.first_site..self.first_site + self.local.len()
    }

    /// The site's index among this process's devices, if it is one of them.
    pub(crate) fn local_index(&self, site: usize) -> Option<usize> {
        self.local_sites().contains(&site).then(|| site - self.first_site)
    }

    /// The adapter that shapes are chosen for, so that all ranks choose alike.
    pub(crate) fn lead(&self) -> &Adapter {
        &self.sites[0].adapter
    }

    pub(crate) fn are(&self, other: &Self) -> bool {
        let same = self.local.iter().map(Arc::as_ptr).eq(other.local.iter().map(Arc::as_ptr));
        same && self.local_sites() == other.local_sites() && self.sites.len() == other.sites.len()
    }

    /// Whether all devices give the same bits for the same work.
    pub(crate) fn are_alike(&self) -> bool {
        let lead = self.lead().fingerprint();
        self.sites.iter().all(|site| site.adapter.fingerprint() == lead)
    }

    /// For each kind of this process's but the lead's, one device alone, and its weight over the largest.
    pub(crate) fn other_kinds(&self) -> Vec<(Self, f64)> {
        let heaviest = self.sites.iter().map(|site| site.weight).fold(0.0, f64::max);
        let mut seen = HashSet::from([self.lead().fingerprint()]);
        let own = self.local.iter().zip(&self.sites[self.local_sites()]);
        let alone =
            |(gpu, site): (&Arc<Gpu>, &Site)| (Self::of(vec![gpu.clone()]), site.weight / heaviest);
        own.filter(|(gpu, _)| seen.insert(gpu.kind)).map(alone).collect()
    }

    /// Whether two devices that we have opened are known to take turns on one card.
    pub(crate) fn share_a_card(&self) -> bool {
        let opened = self.local.iter().filter(|gpu| !gpu.borrowed && self.ranks.is_none());
        let cards: Vec<_> = opened.filter_map(|gpu| gpu.adapter.pci_bus_id.as_ref()).collect();
        (1..cards.len()).any(|index| cards[..index].contains(&cards[index]))
    }

    pub(crate) fn fits_workgroup(&self, threads: u32, bytes: u32) -> bool {
        let mut adapters = self.sites.iter().map(|site| &site.adapter);
        adapters.all(|own| threads <= own.workgroup_threads && bytes <= own.workgroup_bytes)
    }

    /// The most that every device can bind.
    pub(crate) fn binding_bytes(&self) -> u64 {
        self.sites.iter().map(|site| site.adapter.binding_bytes).min().unwrap_or_default()
    }

    /// The most storage buffers that a kernel can bind on each of this process's devices.
    pub(crate) fn storage_bindings(&self) -> usize {
        let limits = self.local.iter().map(|gpu| gpu.limits.max_storage_buffers_per_shader_stage);
        limits.min().unwrap_or_default() as usize
    }

    pub(crate) fn ranks(&self) -> Option<&dyn Ranks> {
        self.ranks.as_deref()
    }

    /// The other ranks, through which a device that is not this process's is reached.
    pub(crate) fn others(&self) -> &dyn Ranks {
        self.ranks().expect("a device that is not ours is another rank's")
    }
}
