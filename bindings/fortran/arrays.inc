! The body of a module for one type and rank of array. Fortran 2008 has no other way to write these once.
! halocline.F90 defines the type as NUMBER, its constant as ELEMENT_CODE, and its rank as AXES.
#if AXES == 1
#define COLONS :
#elif AXES == 2
#define COLONS :, :
#else
#define COLONS :, :, :
#endif
  use, intrinsic :: iso_c_binding
  use halocline_arguments
  use halocline_c_api
  use halocline_types
  implicit none
  private

#if AXES > 1
  public :: halocline_transpose
  interface halocline_transpose
    module procedure transpose_pencils
  end interface
#endif

#if IS_REAL
  public :: halocline_set, halocline_set_side, halocline_solve, halocline_flux, halocline_factor
  public :: halocline_write, halocline_read, halocline_exchange
  interface halocline_set
    module procedure set_array
  end interface
  interface halocline_set_side
    module procedure set_side_array
  end interface
  interface halocline_solve
    module procedure solve_problem, solve_tridiagonal
  end interface
  interface halocline_flux
    module procedure read_flux
  end interface
  interface halocline_factor
    module procedure factor_tridiagonal
  end interface
  interface halocline_write
    module procedure write_mpas
  end interface
  interface halocline_read
    module procedure read_mpas
  end interface
  interface halocline_exchange
    module procedure exchange_halo
  end interface
#endif

#if IS_REAL && AXES == 1
  public :: halocline_coefficients, halocline_step
  interface halocline_set
    module procedure set_number
  end interface
  interface halocline_set_side
    module procedure set_side_number
  end interface
  interface halocline_coefficients
    module procedure compute_coefficients
  end interface
  interface halocline_step
    module procedure take_step
  end interface
#endif

contains

  ! Null for an array that has no elements.
  type(c_ptr) function start(values)
    NUMBER, intent(in), target, contiguous :: values(COLONS)

    start = c_null_ptr
    if (size(values) > 0) start = c_loc(values)
  end function

#if AXES > 1
  ! The pencil's own axis is the first of each array.
  subroutine transpose_pencils(pencils, source_axis, source, target_axis, target, status)
    type(halocline_pencils), intent(in) :: pencils
    integer, intent(in) :: source_axis, target_axis
    NUMBER, intent(in), target, contiguous :: source(COLONS)
    NUMBER, intent(inout), target, contiguous :: target(COLONS)
    integer, intent(out), optional :: status

    call finish(halocline_pencils_transpose(pencils%handle, &
      or_zero(source_axis), start(source), layout_of(ELEMENT_CODE, shape(source)), &
      or_zero(target_axis), start(target), layout_of(ELEMENT_CODE, shape(target))), status)
  end subroutine
#endif

#if IS_REAL
  subroutine set_array(solver, key, values, ghosts, status)
    type(halocline_solver), intent(in) :: solver
    character(*), intent(in) :: key
    NUMBER, intent(in), target, contiguous :: values(COLONS)
    integer, intent(in), optional :: ghosts(:)
    integer, intent(out), optional :: status

    call finish(halocline_solver_set_array( &
      solver%handle, text(key), start(values), layout_of(ELEMENT_CODE, shape(values), ghosts)), status)
  end subroutine

  ! A rank that does not touch the side passes any array, which is not read.
  subroutine set_side_array(solver, side, kind, values, transfer, ghosts, status)
    type(halocline_solver), intent(in) :: solver
    character(*), intent(in) :: side
    integer, intent(in) :: kind
    NUMBER, intent(in), target, contiguous :: values(COLONS)
    NUMBER, intent(in), target, contiguous, optional :: transfer(COLONS)
    integer, intent(in), optional :: ghosts(:)
    integer, intent(out), optional :: status
    type(array_layout) :: layout
    type(c_ptr) :: transfers

    layout = layout_of(ELEMENT_CODE, shape(values), ghosts)
    transfers = c_null_ptr
    if (present(transfer)) then
      transfers = start(transfer)
      if (any(shape(transfer) /= shape(values))) layout%extent = WRONG_LENGTH
    end if
    call finish(halocline_solver_set_side_array( &
      solver%handle, text(side), or_zero(kind), start(values), transfers, layout), status)
  end subroutine

  subroutine solve_problem(solver, rhs, u, rhs_ghosts, u_ghosts, tolerance, max_error, max_iterations, report, status)
    type(halocline_solver), intent(in) :: solver
    NUMBER, intent(in), target, contiguous :: rhs(COLONS)
    NUMBER, intent(inout), target, contiguous :: u(COLONS)
    integer, intent(in), optional :: rhs_ghosts(:), u_ghosts(:), max_iterations
    real(c_double), intent(in), optional :: tolerance, max_error
    type(halocline_report), intent(out), optional :: report
    integer, intent(out), optional :: status
    type(stop_rule) :: rule
    type(halocline_report) :: reached
    real(c_double) :: unknown

    rule = stop_rule(c_sizeof(rule), max_iterations=or_zero(max_iterations))
    if (present(tolerance)) rule%tolerance = meant(tolerance)
    if (present(max_error)) rule%max_error = meant(max_error)
    unknown = transfer(-1_c_int64_t, unknown)
    reached = halocline_report(c_sizeof(reached), 0, unknown, unknown, unknown, unknown)
    call finish(halocline_solver_solve(solver%handle, start(rhs), layout_of(ELEMENT_CODE, shape(rhs), rhs_ghosts), &
      start(u), layout_of(ELEMENT_CODE, shape(u), u_ghosts), rule, reached), status)
    if (present(report)) report = reached
  end subroutine

  subroutine read_flux(solver, axis, fluxes, ghosts, status)
    type(halocline_solver), intent(in) :: solver
    integer, intent(in) :: axis
    NUMBER, intent(inout), target, contiguous :: fluxes(COLONS)
    integer, intent(in), optional :: ghosts(:)
    integer, intent(out), optional :: status

    call finish(halocline_solver_flux( &
      solver%handle, or_zero(axis), start(fluxes), layout_of(ELEMENT_CODE, shape(fluxes), ghosts)), status)
  end subroutine

  subroutine factor_tridiagonal(tridiagonal, lower, diagonal, upper, status)
    type(halocline_tridiagonal), intent(in) :: tridiagonal
    NUMBER, intent(in), target, contiguous :: lower(COLONS), diagonal(COLONS), upper(COLONS)
    integer, intent(out), optional :: status
    type(array_layout) :: layout

    layout = layout_of(ELEMENT_CODE, shape(diagonal))
    if (any(shape(lower) /= shape(diagonal) .or. shape(upper) /= shape(diagonal))) layout%extent = WRONG_LENGTH
    call finish(halocline_tridiagonal_factor( &
      tridiagonal%handle, start(lower), start(diagonal), start(upper), layout), status)
  end subroutine

  subroutine solve_tridiagonal(tridiagonal, rhs, x, status)
    type(halocline_tridiagonal), intent(in) :: tridiagonal
    NUMBER, intent(in), target, contiguous :: rhs(COLONS)
    NUMBER, intent(inout), target, contiguous :: x(COLONS)
    integer, intent(out), optional :: status
    type(array_layout) :: layout

    layout = layout_of(ELEMENT_CODE, shape(rhs))
    if (any(shape(x) /= shape(rhs))) layout%extent = WRONG_LENGTH
    call finish(halocline_tridiagonal_solve(tridiagonal%handle, start(rhs), start(x), layout), status)
  end subroutine

  subroutine write_mpas(mpas, name, values, status)
    type(halocline_mpas), intent(in) :: mpas
    character(*), intent(in) :: name
    NUMBER, intent(in), target, contiguous :: values(COLONS)
    integer, intent(out), optional :: status

    call finish(halocline_mpas_write( &
      mpas%handle, text(name), start(values), layout_of(ELEMENT_CODE, shape(values))), status)
  end subroutine

  subroutine read_mpas(mpas, name, values, status)
    type(halocline_mpas), intent(in) :: mpas
    character(*), intent(in) :: name
    NUMBER, intent(inout), target, contiguous :: values(COLONS)
    integer, intent(out), optional :: status

    call finish(halocline_mpas_read( &
      mpas%handle, text(name), start(values), layout_of(ELEMENT_CODE, shape(values))), status)
  end subroutine

  subroutine exchange_halo(halo, values, ghosts, status)
    type(halocline_halo), intent(in) :: halo
    NUMBER, intent(inout), target, contiguous :: values(COLONS)
    integer, intent(in) :: ghosts(:)
    integer, intent(out), optional :: status

    call finish(halocline_halo_exchange( &
      halo%handle, start(values), layout_of(ELEMENT_CODE, shape(values), ghosts)), status)
  end subroutine
#endif

#if IS_REAL && AXES == 1
  subroutine set_number(solver, key, value, status)
    type(halocline_solver), intent(in) :: solver
    character(*), intent(in) :: key
    NUMBER, intent(in) :: value
    integer, intent(out), optional :: status

    call finish(halocline_solver_set_number(solver%handle, text(key), real(value, c_double)), status)
  end subroutine

  ! A Robin side needs `transfer`.
  subroutine set_side_number(solver, side, kind, value, transfer, status)
    type(halocline_solver), intent(in) :: solver
    character(*), intent(in) :: side
    integer, intent(in) :: kind
    NUMBER, intent(in) :: value
    NUMBER, intent(in), optional :: transfer
    integer, intent(out), optional :: status
    real(c_double) :: coefficient

    coefficient = NO_TRANSFER
    if (present(transfer)) coefficient = transfer
    call finish(halocline_solver_set_side( &
      solver%handle, text(side), or_zero(kind), real(value, c_double), coefficient), status)
  end subroutine

  subroutine compute_coefficients(mpas, dts, status)
    type(halocline_mpas), intent(in) :: mpas
    NUMBER, intent(in) :: dts
    integer, intent(out), optional :: status

    call finish(halocline_mpas_coefficients(mpas%handle, real(dts, c_double)), status)
  end subroutine

  subroutine take_step(mpas, dts, small_step, status)
    type(halocline_mpas), intent(in) :: mpas
    NUMBER, intent(in) :: dts
    integer, intent(in) :: small_step
    integer, intent(out), optional :: status

    call finish(halocline_mpas_step(mpas%handle, real(dts, c_double), or_zero(small_step)), status)
  end subroutine
#endif
#undef COLONS
#undef AXES
