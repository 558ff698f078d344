! The procedures that take no array of the model's.
module halocline_handles
  use, intrinsic :: iso_c_binding
  use halocline_arguments
  use halocline_c_api
  use halocline_types
  implicit none
  private
  public :: halocline_open, halocline_create, halocline_box, halocline_set_side, halocline_reset, halocline_flow, halocline_free

  interface halocline_create
    module procedure create_grid, create_solver, create_tridiagonal, create_mpas, create_halo, create_pencils
  end interface

  interface halocline_box
    module procedure grid_box, pencils_box
  end interface

  interface halocline_set_side
    module procedure set_side_to_zero
  end interface

  interface halocline_free
    module procedure free_devices, free_grid, free_solver, free_tridiagonal, free_mpas, free_halo, free_pencils
  end interface

contains

  ! With `comm`, a device for each of its ranks. From mpi_f08, pass `comm%mpi_val`.
  subroutine halocline_open(devices, comm, adapter, tune, threads, status)
    type(halocline_devices), intent(out) :: devices
    integer, intent(in), optional :: comm, tune, threads
    character(*), intent(in), optional :: adapter
    integer, intent(out), optional :: status
    character(kind=c_char), allocatable, target :: name(:)
    type(devices_options) :: options

    options = devices_options(c_sizeof(options), c_null_ptr, or_zero(tune), or_zero(threads))
    if (present(adapter)) then
      allocate (name(len_trim(adapter) + 1))
      name(:) = transfer(text(adapter), name)
      options%adapter = c_loc(name)
    end if
    if (present(comm)) then
      call finish(halocline_devices_open_mpi(int(comm, c_int), options, devices%handle), status)
    else
      call finish(halocline_devices_open(options, devices%handle), status)
    end if
  end subroutine

  ! `cells` and the widths are the whole grid's. This rank has `own_cells` from `own_first`, which counts from 1.
  subroutine create_grid(grid, devices, cells, spacing, dx, dy, dz, precision, own_first, own_cells, status)
    type(halocline_grid), intent(out) :: grid
    type(halocline_devices), intent(in) :: devices
    integer, intent(in) :: cells(:)
    real(c_double), intent(in), optional :: spacing(:)
    real(c_double), intent(in), optional, target, contiguous :: dx(:), dy(:), dz(:)
    integer, intent(in), optional :: precision, own_first(:), own_cells(:)
    integer, intent(out), optional :: status
    type(grid_options) :: options

    options%size = c_sizeof(options)
    options%cells = padded(cells, 3)
    ! C would take a 0 for an axis that the grid lacks.
    if (any(cells == 0)) options%cells(1) = 0
    if (present(spacing)) then
      options%spacing = WRONG_LENGTH
      if (size(spacing) <= 3 .and. size(spacing) == size(cells)) options%spacing(:size(spacing)) = spacing
    end if
    call point_at(dx, options%widths(1), options%width_counts(1))
    call point_at(dy, options%widths(2), options%width_counts(2))
    call point_at(dz, options%widths(3), options%width_counts(3))
    options%precision = or_zero(precision)
    if (present(own_first)) options%own_first = padded(own_first - 1, 3)
    options%own_cells = padded(own_cells, 3)
    grid%axes = size(cells)
    call finish(halocline_grid_create(devices%handle, options, grid%handle), status)
  end subroutine

  subroutine create_solver(solver, grid, method, cycle, advection, drop_imbalance, status)
    type(halocline_solver), intent(out) :: solver
    type(halocline_grid), intent(in) :: grid
    integer, intent(in), optional :: method, cycle, advection
    logical, intent(in), optional :: drop_imbalance
    integer, intent(out), optional :: status
    type(solver_options) :: options

    options = solver_options( &
      c_sizeof(options), or_zero(method), or_zero(cycle), or_zero(advection), flag(drop_imbalance))
    call finish(halocline_solver_create(grid%handle, options, solver%handle), status)
  end subroutine

  subroutine create_tridiagonal(tridiagonal, devices, levels, columns, levels_last, precision, zero_mean, status)
    type(halocline_tridiagonal), intent(out) :: tridiagonal
    type(halocline_devices), intent(in) :: devices
    integer, intent(in) :: levels, columns
    logical, intent(in), optional :: levels_last, zero_mean
    integer, intent(in), optional :: precision
    integer, intent(out), optional :: status
    type(tridiagonal_options) :: options

    options = tridiagonal_options( &
      c_sizeof(options), levels, columns, flag(levels_last), or_zero(precision), flag(zero_mean))
    call finish(halocline_tridiagonal_create(devices%handle, options, tridiagonal%handle), status)
  end subroutine

  ! `epssm` is 0.1 by default, as in MPAS. The four weights by height take its place.
  subroutine create_mpas(mpas, devices, levels, columns, cell_solve_start, cell_solve_end, precision, &
                         epssm, etp, etm, ewp, ewm, gravity, rgas, cp, status)
    type(halocline_mpas), intent(out) :: mpas
    type(halocline_devices), intent(in) :: devices
    integer, intent(in) :: levels, columns
    integer, intent(in), optional :: cell_solve_start, cell_solve_end, precision
    real(c_double), intent(in), optional :: epssm, gravity, rgas, cp
    real(c_double), intent(in), optional, target, contiguous :: etp(:), etm(:), ewp(:), ewm(:)
    integer, intent(out), optional :: status
    type(mpas_options) :: options

    options = mpas_options(c_sizeof(options), levels, columns, precision=or_zero(precision), epssm=0.1_c_double)
    if (present(cell_solve_start)) options%skipped_before = cell_solve_start - 1
    if (present(cell_solve_end)) options%skipped_after = columns - cell_solve_end
    if (present(epssm)) options%epssm = meant(epssm)
    call point_at(etp, options%weights(1), options%weight_counts(1))
    call point_at(etm, options%weights(2), options%weight_counts(2))
    call point_at(ewp, options%weights(3), options%weight_counts(3))
    call point_at(ewm, options%weights(4), options%weight_counts(4))
    if (present(gravity)) options%gravity = gravity
    if (present(rgas)) options%rgas = rgas
    if (present(cp)) options%cp = cp
    call finish(halocline_mpas_create(devices%handle, options, mpas%handle), status)
  end subroutine

  ! `sides` and `values` have a low and a high entry for each axis.
  subroutine create_halo(halo, grid, depth, sides, values, element, status)
    type(halocline_halo), intent(out) :: halo
    type(halocline_grid), intent(in) :: grid
    integer, intent(in) :: depth(:)
    integer, intent(in), optional :: sides(:), element
    real(c_double), intent(in), optional :: values(:)
    integer, intent(out), optional :: status
    type(halo_options) :: options

    options = halo_options(c_sizeof(options), or_zero(element), padded(depth, 3), padded(sides, 6))
    if (size(depth) /= grid%axes) options%depth = WRONG_LENGTH
    if (present(sides)) then
      if (size(sides) /= 2*size(depth)) options%sides = WRONG_LENGTH
    end if
    if (present(values)) then
      if (size(values) <= 6 .and. size(values) == 2*size(depth)) then
        options%values(:size(values)) = values
      else
        options%sides = WRONG_LENGTH
      end if
    end if
    call finish(halocline_halo_create(grid%handle, options, halo%handle), status)
  end subroutine

  subroutine create_pencils(pencils, devices, cells, element, split, status)
    type(halocline_pencils), intent(out) :: pencils
    type(halocline_devices), intent(in) :: devices
    integer, intent(in) :: cells(:)
    integer, intent(in), optional :: element, split(:)
    integer, intent(out), optional :: status
    type(pencils_options) :: options

    options = pencils_options(c_sizeof(options), padded(cells, 3), or_zero(element), padded(split, 2))
    if (any(cells == 0)) options%cells(1) = 0
    call finish(halocline_pencils_create(devices%handle, options, pencils%handle), status)
  end subroutine

  ! This rank's first cell, from 1, and its cells.
  subroutine grid_box(grid, first, cells, status)
    type(halocline_grid), intent(in) :: grid
    integer, intent(out) :: first(:), cells(:)
    integer, intent(out), optional :: status
    integer(c_int64_t) :: from_zero(3), counts(3)

    from_zero = 0
    counts = 0
    call finish(halocline_grid_box(grid%handle, from_zero, counts), status)
    first = reshape(int(from_zero) + 1, shape(first), pad=[1])
    cells = reshape(int(counts), shape(cells), pad=[1])
  end subroutine

  ! The box of this rank's pencil along `axis`, in the order x, y, z.
  subroutine pencils_box(pencils, axis, first, cells, status)
    type(halocline_pencils), intent(in) :: pencils
    integer, intent(in) :: axis
    integer, intent(out) :: first(:), cells(:)
    integer, intent(out), optional :: status
    integer(c_int64_t) :: from_zero(3), counts(3)

    from_zero = 0
    counts = 0
    call finish(halocline_pencils_box(pencils%handle, or_zero(axis), from_zero, counts), status)
    first = reshape(int(from_zero) + 1, shape(first), pad=[1])
    cells = reshape(int(counts), shape(cells), pad=[1])
  end subroutine

  subroutine set_side_to_zero(solver, side, kind, status)
    type(halocline_solver), intent(in) :: solver
    character(*), intent(in) :: side
    integer, intent(in) :: kind
    integer, intent(out), optional :: status

    call finish(halocline_solver_set_side(solver%handle, text(side), or_zero(kind), 0.0_c_double, NO_TRANSFER), status)
  end subroutine

  subroutine halocline_reset(solver, key, status)
    type(halocline_solver), intent(in) :: solver
    character(*), intent(in) :: key
    integer, intent(out), optional :: status

    call finish(halocline_solver_reset(solver%handle, text(key)), status)
  end subroutine

  subroutine halocline_flow(solver, side, flow, status)
    type(halocline_solver), intent(in) :: solver
    character(*), intent(in) :: side
    real(c_double), intent(out) :: flow
    integer, intent(out), optional :: status

    flow = 0
    call finish(halocline_solver_flow(solver%handle, text(side), flow), status)
  end subroutine

  subroutine free_devices(devices, status)
    type(halocline_devices), intent(inout) :: devices
    integer, intent(out), optional :: status

    call finish(halocline_devices_free(devices%handle), status)
    devices%handle = c_null_ptr
  end subroutine

  subroutine free_grid(grid, status)
    type(halocline_grid), intent(inout) :: grid
    integer, intent(out), optional :: status

    call finish(halocline_grid_free(grid%handle), status)
    grid%handle = c_null_ptr
  end subroutine

  subroutine free_solver(solver, status)
    type(halocline_solver), intent(inout) :: solver
    integer, intent(out), optional :: status

    call finish(halocline_solver_free(solver%handle), status)
    solver%handle = c_null_ptr
  end subroutine

  subroutine free_tridiagonal(tridiagonal, status)
    type(halocline_tridiagonal), intent(inout) :: tridiagonal
    integer, intent(out), optional :: status

    call finish(halocline_tridiagonal_free(tridiagonal%handle), status)
    tridiagonal%handle = c_null_ptr
  end subroutine

  subroutine free_mpas(mpas, status)
    type(halocline_mpas), intent(inout) :: mpas
    integer, intent(out), optional :: status

    call finish(halocline_mpas_free(mpas%handle), status)
    mpas%handle = c_null_ptr
  end subroutine

  subroutine free_halo(halo, status)
    type(halocline_halo), intent(inout) :: halo
    integer, intent(out), optional :: status

    call finish(halocline_halo_free(halo%handle), status)
    halo%handle = c_null_ptr
  end subroutine

  subroutine free_pencils(pencils, status)
    type(halocline_pencils), intent(inout) :: pencils
    integer, intent(out), optional :: status

    call finish(halocline_pencils_free(pencils%handle), status)
    pencils%handle = c_null_ptr
  end subroutine
end module
