#import solve/control

// Sweeps see the scalars as a uniform, so leaving early on the stop flag cannot split a workgroup.
@group(0) @binding(5) var<uniform> control: Control;
