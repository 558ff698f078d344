//! Tunes a kernel of your own. Its fastest variant skips most of the work, and loses for that.

use std::fmt;

use halocline::tune::{Subject, Trial, Workgroup, Workload};
use halocline::{Effort, Gpus, Grid, HaloArray, Precision, Result, Tuner, wgpu};

const CELLS: usize = 1 << 15;
const ROUNDS: u32 = 64;
const SCRAMBLE: &str = "
    @group(0) @binding(0) var<storage, read_write> values: array<u32>;

    @compute @workgroup_size(THREADS)
    fn main(@builtin(global_invocation_id) id: vec3<u32>) {
        var value = id.x;
        for (var round = 0; round < ROUNDS; round++) {
            value = (value ^ (value >> 7u)) * 2654435761u;
        }
        values[ORIGIN + id.x] = value;
    }";

#[derive(Clone, Copy)]
pub struct Variant {
    pub threads: u32,
    pub rounds: u32,
}

impl fmt::Display for Variant {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} threads, {} rounds", self.threads, self.rounds)
    }
}

pub struct Scramble(HaloArray<u32>);

impl Scramble {
    pub fn new(gpus: &Gpus) -> Result<Self> {
        Ok(Self(HaloArray::new(&Grid::new(gpus, [CELLS])?, [0])?))
    }

    fn recorder(
        &self,
        Variant { threads, rounds }: Variant,
    ) -> impl Fn(&mut wgpu::ComputePass<'_>) + use<> {
        let array = self.0.buffers()[0];
        let constants = format!(
            "const THREADS = {threads}; const ROUNDS = {rounds}; const ORIGIN = {};",
            array.origin
        );
        let source = wgpu::ShaderSource::Wgsl((constants + SCRAMBLE).into());
        let pipeline = array.device.create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
            label: None,
            layout: None,
            module: &array
                .device
                .create_shader_module(wgpu::ShaderModuleDescriptor { label: None, source }),
            entry_point: None,
            compilation_options: Default::default(),
            cache: None,
        });
        let bindings = array.device.create_bind_group(&wgpu::BindGroupDescriptor {
            label: None,
            layout: &pipeline.get_bind_group_layout(0),
            entries: &[wgpu::BindGroupEntry {
                binding: 0,
                resource: array.buffer.as_entire_binding(),
            }],
        });
        move |pass| {
            pass.set_pipeline(&pipeline);
            pass.set_bind_group(0, &bindings, &[]);
            pass.dispatch_workgroups(CELLS as u32 / threads, 1, 1);
        }
    }
}

impl Trial for Scramble {
    type Variant = Variant;

    fn subject(&self) -> Subject {
        Subject::new("scramble", SCRAMBLE, Precision::Single, [CELLS, 1, 1])
    }

    fn candidates(&self) -> Vec<(Variant, Workgroup)> {
        let variants = [(128, 1), (128, ROUNDS), (64, ROUNDS), (256, ROUNDS), (4096, ROUNDS)];
        variants
            .map(|(threads, rounds)| (Variant { threads, rounds }, Workgroup::new(threads, 0)))
            .into()
    }

    fn verify(&mut self, variant: Variant) -> Result<bool> {
        self.0.write_rows(|_, row| row.fill(0))?;
        let array = self.0.buffers()[0];
        let mut encoder = array.device.create_command_encoder(&Default::default());
        self.recorder(variant)(&mut encoder.begin_compute_pass(&Default::default()));
        array.queue.submit([encoder.finish()]);
        let scrambled = |cell| {
            (0..ROUNDS)
                .fold(cell, |value: u32, _| (value ^ (value >> 7)).wrapping_mul(2_654_435_761))
        };
        Ok(self.0.gather()? == Some((0..CELLS as u32).map(scrambled).collect()))
    }

    fn workload(&mut self, variant: Variant) -> Result<Workload> {
        Ok(Workload::new(8, 4 * CELLS as u64, self.recorder(variant)))
    }
}

fn main() -> Result<()> {
    let gpus = Gpus::best()?;
    let tuner = Tuner::new(Effort::Full).cache_dir(None).observer(|tuning| {
        for candidate in &tuning.candidates {
            match &candidate.outcome {
                Ok(timing) => println!("{}: {:.1} µs", candidate.variant, 1e6 * timing.seconds),
                Err(rejection) => println!("{}: {rejection}", candidate.variant),
            }
        }
    });
    println!("chose {}", tuner.choose(&gpus, Scramble::new(&gpus)?)?);
    Ok(())
}
