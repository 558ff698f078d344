// halocline: implicit solvers for structured grids, on any GPU. docs/c.md has the manual.
//
// - Every function but halocline_message returns HALOCLINE_OK or the code of a failure.
// - A pointer may be NULL only where that is said. Text ends with a zero byte.
// - Use the constants by name. Those of two families differ, so that a mix-up is an error.
// - Start a struct as zeros, which are the defaults, and set its `size` to its sizeof.
// - Arrays have x fastest, and indices count from 0. No call keeps a pointer to an array.
// - Under MPI, all ranks make the same calls on grids, solvers, halos and pencils.

#ifndef HALOCLINE_H
#define HALOCLINE_H

// cbindgen writes this file from bindings/c/src. To renew it, run the tests with HALOCLINE_WRITE_HEADER=1.

#include <stddef.h>
#include <stdint.h>

// The call has succeeded.
#define HALOCLINE_OK 0

// An argument cannot be used.
#define HALOCLINE_INVALID 1

// There is no adapter, or none of that name.
#define HALOCLINE_NO_ADAPTER 2

// The job passes one of the device's limits.
#define HALOCLINE_TOO_LARGE 3

// The device has run out of memory.
#define HALOCLINE_OUT_OF_MEMORY 4

// The device has failed, or does not answer.
#define HALOCLINE_DEVICE_FAILED 5

// The call has failed on another MPI rank.
#define HALOCLINE_RANK_FAILED 6

// A solve has ended short of its tolerance.
#define HALOCLINE_NOT_CONVERGED 7

// A solve has met NaN or infinity.
#define HALOCLINE_NOT_FINITE 8

// The right-hand side of a singular problem does not sum to zero.
#define HALOCLINE_UNBALANCED 9

// A tridiagonal system has a pivot of zero.
#define HALOCLINE_BAD_PIVOT 10

// The library was built without MPI.
#define HALOCLINE_UNSUPPORTED 11

// A fault within the library or the driver. Its handle can only be freed.
#define HALOCLINE_INTERNAL 12

// A precision on the device: f64, which is emulated where the device lacks it.
#define HALOCLINE_PRECISION_DOUBLE 0

// f32.
#define HALOCLINE_PRECISION_SINGLE 11

// f64 by integer arithmetic, even on a device that has its own.
#define HALOCLINE_PRECISION_EMULATED 12

// The axis that is fastest in memory.
#define HALOCLINE_X 21

// The second.
#define HALOCLINE_Y 22

// The slowest.
#define HALOCLINE_Z 23

// An array's elements: double.
#define HALOCLINE_DOUBLE 0

// float.
#define HALOCLINE_FLOAT 31

// Two doubles, which only pencils take.
#define HALOCLINE_COMPLEX_DOUBLE 32

// Two floats, likewise.
#define HALOCLINE_COMPLEX_FLOAT 33

// Tuning: a stored choice of kernels, or else about 2 s of timing, where the job repays it.
#define HALOCLINE_TUNE_QUICK 0

// No timing, and no file is read or written.
#define HALOCLINE_TUNE_OFF 41

// Every candidate is timed.
#define HALOCLINE_TUNE_FULL 42

// A method: multigrid, or BiCGStab if there is a velocity.
#define HALOCLINE_METHOD_AUTO 0

#define HALOCLINE_METHOD_MULTIGRID 51

#define HALOCLINE_METHOD_BICGSTAB 52

#define HALOCLINE_METHOD_CG 53

#define HALOCLINE_METHOD_CHEBYSHEV 54

#define HALOCLINE_METHOD_PPCG 55

#define HALOCLINE_METHOD_JACOBI 56

// Multigrid's cycle: the algebraic one for rough materials, and otherwise the geometric one.
#define HALOCLINE_CYCLE_AUTO 0

#define HALOCLINE_CYCLE_GEOMETRIC 61

#define HALOCLINE_CYCLE_ALGEBRAIC 62

// The flux through a face that has a velocity: exact along a line without sources.
#define HALOCLINE_ADVECTION_EXPONENTIAL 0

// Of first order.
#define HALOCLINE_ADVECTION_UPWIND 71

// A side whose value is k du/dn along the outward normal. With 0 it is insulated.
#define HALOCLINE_NEUMANN 81

// A side whose value is u on its faces.
#define HALOCLINE_DIRICHLET 82

// A convective side: k du/dn = transfer (value - u).
#define HALOCLINE_ROBIN 83

// Both ends of the axis must be periodic.
#define HALOCLINE_PERIODIC 84

// The ghosts beyond a side of the whole grid: they keep what they hold.
#define HALOCLINE_GHOSTS_UNTOUCHED 0

// The cells at the other end. Both ends of the axis must be periodic.
#define HALOCLINE_GHOSTS_PERIODIC 91

// The mirror image.
#define HALOCLINE_GHOSTS_REFLECTIVE 92

// The mirror image with its sign changed.
#define HALOCLINE_GHOSTS_NEGATED 93

// The nearest cell's value.
#define HALOCLINE_GHOSTS_NEAREST 94

// The side's value.
#define HALOCLINE_GHOSTS_VALUE 95

// Twice that, less the mirror image, which puts the value on the side itself.
#define HALOCLINE_GHOSTS_FACE_VALUE 96

// Open GPUs, with the kernels that they have compiled.
typedef struct halocline_devices halocline_devices;

// A box of cells in one, two or three dimensions.
typedef struct halocline_grid halocline_grid;

// The plan of a halo exchange, for any number of arrays in turn.
typedef struct halocline_halo halocline_halo;

// MPAS's arrays on the device, where they stay between calls. Each MPI rank has its own.
typedef struct halocline_mpas halocline_mpas;

// An array that is dealt over the ranks in one way for each axis, so that this axis is whole and fastest.
//
// Along x a pencil is stored as (x, y, z), and y is cut into P and z into Q. Along y it is (y, z, x), with x cut into P
// and z into Q. Along z it is (z, x, y), with x cut into P and y into Q. With two axes they are (x, y) and (y, x).
typedef struct halocline_pencils halocline_pencils;

// The problem s u + div(v u - k grad u) = f on a grid, with its solver and its latest answer.
typedef struct halocline_solver halocline_solver;

// Systems lower[k] x[k-1] + diagonal[k] x[k] + upper[k] x[k+1] = rhs[k]. Each MPI rank has its own.
typedef struct halocline_tridiagonal halocline_tridiagonal;

typedef struct halocline_devices_options {
  size_t size;
  // An index from `halocline adapters`, part of a name, or "all". NULL stands for the fastest kind.
  const char *adapter;
  // One of HALOCLINE_TUNE_*.
  int64_t tune;
  // The most threads for transfers and for compiling. 0 allows one for each core.
  int64_t threads;
} halocline_devices_options;

typedef struct halocline_grid_options {
  size_t size;
  // The whole grid's cells along x, y and z, with 0 for an axis that it lacks.
  int64_t cells[3];
  // The cells' width along each axis. If all are 0, they are 1.
  double spacing[3];
  // In its place, a width for each of the whole grid's cells along that axis, or NULL.
  const double *widths[3];
  // The lengths of those arrays.
  int64_t width_counts[3];
  // One of HALOCLINE_PRECISION_*. Arrays may hold doubles or floats either way.
  int64_t precision;
  // Under MPI, this rank's first cell.
  int64_t own_first[3];
  // This rank's cells. The ranks' boxes must meet on planes that cross the whole grid, and may lie in any order.
  // If all are 0, the boxes are chosen.
  int64_t own_cells[3];
} halocline_grid_options;

typedef struct halocline_solver_options {
  size_t size;
  // One of HALOCLINE_METHOD_*.
  int64_t method;
  // One of HALOCLINE_CYCLE_*.
  int64_t cycle;
  // One of HALOCLINE_ADVECTION_*.
  int64_t advection;
  // If not 0, the mean is taken out of an f that must sum to zero and does not.
  int64_t drop_imbalance;
} halocline_solver_options;

// How an array lies in the caller's memory. Its ghost layers are neither read nor written, but by a halo exchange.
typedef struct halocline_layout {
  size_t size;
  // HALOCLINE_DOUBLE, HALOCLINE_FLOAT and so on.
  int64_t element;
  // The elements along each axis, ghosts included, the fastest first. An axis that the array lacks has 0 or 1.
  int64_t extent[3];
  // The ghost layers, or any other padding, before the first cell along each axis.
  int64_t low_ghosts[3];
  // The ghost layers after the last cell.
  int64_t high_ghosts[3];
} halocline_layout;

// When a solve ends.
typedef struct halocline_stop {
  size_t size;
  // The residual's norm at which to stop, over that of the right-hand side. 0 stands for 1e-10.
  double tolerance;
  // If not 0, it stops by the error instead: the most that u may be wrong, over its largest value.
  double max_error;
  // The iterations after which it fails. 0 stands for 100,000.
  int64_t max_iterations;
} halocline_stop;

// How far a solve came. What is not known is NaN.
typedef struct halocline_report {
  size_t size;
  int64_t iterations;
  // The 2-norm of b - A u at the end.
  double residual;
  // The residual at the first guess.
  double initial_residual;
  // An estimate of max|u - exact| over max|u|.
  double error_estimate;
  // What was taken from a singular problem's f.
  double dropped_mean;
} halocline_report;

typedef struct halocline_tridiagonal_options {
  size_t size;
  // The rows of each system: 2 to 1,024.
  int64_t levels;
  // The number of systems.
  int64_t columns;
  // If 0, the level is an array's first and fastest axis. Otherwise it is the last. The others count the columns.
  int64_t levels_last;
  // One of HALOCLINE_PRECISION_*.
  int64_t precision;
  // If not 0, a system whose rows all sum to zero gets the answer of zero mean.
  int64_t zero_mean;
} halocline_tridiagonal_options;

typedef struct halocline_mpas_options {
  size_t size;
  // nVertLevels: 2 to 1,024.
  int64_t levels;
  // Every column of the arrays, halo and dummy columns too.
  int64_t columns;
  // The columns at the start of the arrays that are neither read nor written: cellSolveStart - 1.
  int64_t skipped_before;
  // The columns left out at the end: `columns` - cellSolveEnd.
  int64_t skipped_after;
  // One of HALOCLINE_PRECISION_*.
  int64_t precision;
  // The off-centring at all heights. It must be set: MPAS's is 0.1, and DBL_MIN stands for none.
  double epssm;
  // In its place, release 8.4's weights by height, or NULL: etp and etm for each level, and ewp and ewm with one more.
  const double *weights[4];
  // The lengths of those arrays.
  int64_t weight_counts[4];
  // The physical constants. 0 stands for MPAS's own.
  double gravity;
  double rgas;
  double cp;
} halocline_mpas_options;

typedef struct halocline_halo_options {
  size_t size;
  // HALOCLINE_DOUBLE or HALOCLINE_FLOAT.
  int64_t element;
  // The layers to fill along each axis.
  int64_t depth[3];
  // One of HALOCLINE_GHOSTS_* for each of x-low, x-high, y-low, y-high, z-low and z-high.
  int64_t sides[6];
  // The values of those that need one.
  double values[6];
} halocline_halo_options;

typedef struct halocline_pencils_options {
  size_t size;
  // The whole array's cells along x, y and z. With two axes the last is 0.
  int64_t cells[3];
  // HALOCLINE_DOUBLE, HALOCLINE_COMPLEX_FLOAT and so on.
  int64_t element;
  // P and Q, whose product is the number of ranks. Rank i + P j has pencil (i, j). With 0 they are chosen.
  int64_t split[2];
} halocline_pencils_options;

#ifdef __cplusplus
extern "C" {
#endif // __cplusplus

// Why this thread's latest failure came about, in UTF-8. The text lasts until its next one.
const char *halocline_message(void);

// Opens this process's devices, which takes about 0.2 s. `options` may be NULL.
int halocline_devices_open(const struct halocline_devices_options *options, struct halocline_devices **devices);

// Opens a device for each rank of a communicator, which it duplicates. From C, pass `MPI_Comm_c2f(communicator)`.
// Unless each names its own, the ranks of a node take its adapters in turn. `options` may be NULL.
int halocline_devices_open_mpi(int communicator,
                               const struct halocline_devices_options *options,
                               struct halocline_devices **devices);

// Handles can be freed in any order: what was made from this one goes on working. Freeing NULL does nothing.
int halocline_devices_free(struct halocline_devices *devices);

// Makes a grid on these devices. It allocates nothing on them.
int halocline_grid_create(const struct halocline_devices *devices,
                          const struct halocline_grid_options *options,
                          struct halocline_grid **grid);

// This rank's first cell and its cells, as three numbers each. No other rank takes part.
int halocline_grid_box(const struct halocline_grid *grid, int64_t *first, int64_t *cells);

int halocline_grid_free(struct halocline_grid *grid);

// Makes a solver for a problem with k = 1, no shift and insulated sides. `options` may be NULL.
int halocline_solver_create(const struct halocline_grid *grid,
                            const struct halocline_solver_options *options,
                            struct halocline_solver **solver);

// Gives `key` one value everywhere, until it is set again. The next solve checks it.
//
// Keys of cells are "k", "kx", "ky", "kz", "shift", "held" (not 0 in the cells that keep a value), "held_value" and
// "guess". Keys of faces are "face_kx", "face_ky", "face_kz", "vx", "vy" and "vz". Along x, "kx" or "face_kx" counts
// in place of "k", whichever of the two was set last.
int halocline_solver_set_number(struct halocline_solver *solver, const char *key, double value);

// Gives `key` a value for each of this rank's cells. An array of faces has both of each cell's along its axis, so
// it is one longer there. Of a face that two ranks share, only the value of the rank above the cut is read.
int halocline_solver_set_array(struct halocline_solver *solver,
                               const char *key,
                               const void *values,
                               const struct halocline_layout *layout);

// Puts `key` back as if it had never been set.
int halocline_solver_reset(struct halocline_solver *solver, const char *key);

// Solves for f in `rhs`, and puts the answer in `u`, which may be the same array. A failure leaves `u` as it was.
// `stop` and `report` may be NULL.
//
// `u` is not read. The solve starts from where the last one ended, or from "guess" if that has been set since. The
// first one tunes and compiles.
int halocline_solver_solve(struct halocline_solver *solver,
                           const void *rhs,
                           const struct halocline_layout *rhs_layout,
                           void *u,
                           const struct halocline_layout *u_layout,
                           const struct halocline_stop *stop,
                           struct halocline_report *report);

// The latest answer's k du/dx - v u, or the same along another axis, on this rank's faces across that axis.
int halocline_solver_flux(const struct halocline_solver *solver,
                          int64_t axis,
                          void *fluxes,
                          const struct halocline_layout *layout);

int halocline_solver_free(struct halocline_solver *solver);

// Sets "x-low", "x-high" and so on, both ends as "x", or "all". `kind` is HALOCLINE_NEUMANN or the like, and only a
// Robin side reads `transfer`. The next solve checks them. Ranks that do not touch the side call it too.
int halocline_solver_set_side(struct halocline_solver *solver,
                              const char *side,
                              int64_t kind,
                              double value,
                              double transfer);

// Sets one side, with a value for each of this rank's faces on it. The arrays have the grid's other axes, in
// their order. Arrays that are not read may be NULL: `transfers` but on a Robin side, and all on a rank that does not
// touch the side.
int halocline_solver_set_side_array(struct halocline_solver *solver,
                                    const char *side,
                                    int64_t kind,
                                    const void *values,
                                    const void *transfers,
                                    const struct halocline_layout *layout);

// The total that flows out of the latest answer through these sides of the whole grid, or into the "held" cells.
int halocline_solver_flow(const struct halocline_solver *solver, const char *side, double *flow);

int halocline_tridiagonal_create(const struct halocline_devices *devices,
                                 const struct halocline_tridiagonal_options *options,
                                 struct halocline_tridiagonal **tridiagonal);

// Takes a matrix and factors it, without pivoting. A column's first `lower` and last `upper` are not read.
int halocline_tridiagonal_factor(struct halocline_tridiagonal *tridiagonal,
                                 const void *lower,
                                 const void *diagonal,
                                 const void *upper,
                                 const struct halocline_layout *layout);

// Solves with those factors. `x` may be `rhs`.
int halocline_tridiagonal_solve(struct halocline_tridiagonal *tridiagonal,
                                const void *rhs,
                                void *x,
                                const struct halocline_layout *layout);

int halocline_tridiagonal_free(struct halocline_tridiagonal *tridiagonal);

int halocline_mpas_create(const struct halocline_devices *devices,
                          const struct halocline_mpas_options *options,
                          struct halocline_mpas **mpas);

// Uploads the array that has this name in MPAS's routines, as it lies there: with the level fastest.
int halocline_mpas_write(struct halocline_mpas *mpas,
                         const char *name,
                         const void *values,
                         const struct halocline_layout *layout);

// Waits for the kernels, and writes the entries of that array that MPAS would write.
int halocline_mpas_read(const struct halocline_mpas *mpas,
                        const char *name,
                        void *values,
                        const struct halocline_layout *layout);

// Queues atm_compute_vert_imp_coefs, for acoustic steps of `dts` seconds.
int halocline_mpas_coefficients(struct halocline_mpas *mpas, double dts);

// Queues the column part of atm_advance_acoustic_step. If `small_step` is 1, the state starts from zero.
int halocline_mpas_step(struct halocline_mpas *mpas, double dts, int64_t small_step);

int halocline_mpas_free(struct halocline_mpas *mpas);

int halocline_halo_create(const struct halocline_grid *grid,
                          const struct halocline_halo_options *options,
                          struct halocline_halo **halo);

// Fills the ghost layers round this rank's cells, from its neighbours and the sides. Corners are as if the whole array
// were padded along x, then y, then z. Those beyond an untouched side keep what they hold.
int halocline_halo_exchange(struct halocline_halo *halo, void *values, const struct halocline_layout *layout);

int halocline_halo_free(struct halocline_halo *halo);

int halocline_pencils_create(const struct halocline_devices *devices,
                             const struct halocline_pencils_options *options,
                             struct halocline_pencils **pencils);

// The first cell and the cells of this rank's pencil along `axis`, as three numbers each for x, y and z. No other rank
// takes part.
int halocline_pencils_box(const struct halocline_pencils *pencils, int64_t axis, int64_t *first, int64_t *cells);

// Turns this rank's pencil along one axis into that along another. The two may share their memory. The layouts are in
// the stored order. An empty pencil's array and layout may be NULL.
int halocline_pencils_transpose(struct halocline_pencils *pencils,
                                int64_t source_axis,
                                const void *source,
                                const struct halocline_layout *source_layout,
                                int64_t target_axis,
                                void *target,
                                const struct halocline_layout *target_layout);

int halocline_pencils_free(struct halocline_pencils *pencils);

#ifdef __cplusplus
}  // extern "C"
#endif  // __cplusplus

#endif  /* HALOCLINE_H */
