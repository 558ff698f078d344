! What halocline.h declares. It is not for users.
module halocline_c_api
  use, intrinsic :: iso_c_binding
  use halocline_types, only: halocline_report
  implicit none

  type, bind(c) :: array_layout
    integer(c_size_t) :: size = 0
    integer(c_int64_t) :: element = 0, extent(3) = 0, low_ghosts(3) = 0, high_ghosts(3) = 0
  end type

  type, bind(c) :: devices_options
    integer(c_size_t) :: size = 0
    type(c_ptr) :: adapter = c_null_ptr
    integer(c_int64_t) :: tune = 0, threads = 0
  end type

  type, bind(c) :: grid_options
    integer(c_size_t) :: size = 0
    integer(c_int64_t) :: cells(3) = 0
    real(c_double) :: spacing(3) = 0
    type(c_ptr) :: widths(3) = c_null_ptr
    integer(c_int64_t) :: width_counts(3) = 0, precision = 0, own_first(3) = 0, own_cells(3) = 0
  end type

  type, bind(c) :: solver_options
    integer(c_size_t) :: size = 0
    integer(c_int64_t) :: method = 0, cycle = 0, advection = 0, drop_imbalance = 0
  end type

  type, bind(c) :: stop_rule
    integer(c_size_t) :: size = 0
    real(c_double) :: tolerance = 0, max_error = 0
    integer(c_int64_t) :: max_iterations = 0
  end type

  type, bind(c) :: tridiagonal_options
    integer(c_size_t) :: size = 0
    integer(c_int64_t) :: levels = 0, columns = 0, levels_last = 0, precision = 0, zero_mean = 0
  end type

  type, bind(c) :: mpas_options
    integer(c_size_t) :: size = 0
    integer(c_int64_t) :: levels = 0, columns = 0, skipped_before = 0, skipped_after = 0, precision = 0
    real(c_double) :: epssm = 0
    type(c_ptr) :: weights(4) = c_null_ptr
    integer(c_int64_t) :: weight_counts(4) = 0
    real(c_double) :: gravity = 0, rgas = 0, cp = 0
  end type

  type, bind(c) :: halo_options
    integer(c_size_t) :: size = 0
    integer(c_int64_t) :: element = 0, depth(3) = 0, sides(6) = 0
    real(c_double) :: values(6) = 0
  end type

  type, bind(c) :: pencils_options
    integer(c_size_t) :: size = 0
    integer(c_int64_t) :: cells(3) = 0, element = 0, split(2) = 0
  end type

  interface
    type(c_ptr) function last_message() bind(c, name='halocline_message')
      import
    end function

    integer(c_int) function halocline_devices_open(options, devices) bind(c)
      import
      type(devices_options), intent(in) :: options
      type(c_ptr), intent(out) :: devices
    end function

    integer(c_int) function halocline_devices_open_mpi(communicator, options, devices) bind(c)
      import
      integer(c_int), value :: communicator
      type(devices_options), intent(in) :: options
      type(c_ptr), intent(out) :: devices
    end function

    integer(c_int) function halocline_grid_create(devices, options, grid) bind(c)
      import
      type(c_ptr), value :: devices
      type(grid_options), intent(in) :: options
      type(c_ptr), intent(out) :: grid
    end function

    integer(c_int) function halocline_grid_box(grid, first, cells) bind(c)
      import
      type(c_ptr), value :: grid
      integer(c_int64_t), intent(inout) :: first(3), cells(3)
    end function

    integer(c_int) function halocline_solver_create(grid, options, solver) bind(c)
      import
      type(c_ptr), value :: grid
      type(solver_options), intent(in) :: options
      type(c_ptr), intent(out) :: solver
    end function

    integer(c_int) function halocline_solver_set_number(solver, key, number) bind(c)
      import
      type(c_ptr), value :: solver
      character(kind=c_char), intent(in) :: key(*)
      real(c_double), value :: number
    end function

    integer(c_int) function halocline_solver_reset(solver, key) bind(c)
      import
      type(c_ptr), value :: solver
      character(kind=c_char), intent(in) :: key(*)
    end function

    integer(c_int) function halocline_solver_set_array(solver, key, values, layout) bind(c)
      import
      type(c_ptr), value :: solver, values
      character(kind=c_char), intent(in) :: key(*)
      type(array_layout), intent(in) :: layout
    end function

    integer(c_int) function halocline_solver_set_side(solver, side, kind, number, transfer) bind(c)
      import
      type(c_ptr), value :: solver
      character(kind=c_char), intent(in) :: side(*)
      integer(c_int64_t), value :: kind
      real(c_double), value :: number, transfer
    end function

    integer(c_int) function halocline_solver_set_side_array(solver, side, kind, values, transfers, layout) bind(c)
      import
      type(c_ptr), value :: solver, values, transfers
      character(kind=c_char), intent(in) :: side(*)
      integer(c_int64_t), value :: kind
      type(array_layout), intent(in) :: layout
    end function

    integer(c_int) function halocline_solver_solve(solver, rhs, rhs_layout, u, u_layout, rule, report) bind(c)
      import
      type(c_ptr), value :: solver, rhs, u
      type(array_layout), intent(in) :: rhs_layout, u_layout
      type(stop_rule), intent(in) :: rule
      type(halocline_report), intent(inout) :: report
    end function

    integer(c_int) function halocline_solver_flux(solver, axis, fluxes, layout) bind(c)
      import
      type(c_ptr), value :: solver, fluxes
      integer(c_int64_t), value :: axis
      type(array_layout), intent(in) :: layout
    end function

    integer(c_int) function halocline_solver_flow(solver, side, flow) bind(c)
      import
      type(c_ptr), value :: solver
      character(kind=c_char), intent(in) :: side(*)
      real(c_double), intent(inout) :: flow
    end function

    integer(c_int) function halocline_tridiagonal_create(devices, options, tridiagonal) bind(c)
      import
      type(c_ptr), value :: devices
      type(tridiagonal_options), intent(in) :: options
      type(c_ptr), intent(out) :: tridiagonal
    end function

    integer(c_int) function halocline_tridiagonal_factor(tridiagonal, lower, diagonal, upper, layout) bind(c)
      import
      type(c_ptr), value :: tridiagonal, lower, diagonal, upper
      type(array_layout), intent(in) :: layout
    end function

    integer(c_int) function halocline_tridiagonal_solve(tridiagonal, rhs, x, layout) bind(c)
      import
      type(c_ptr), value :: tridiagonal, rhs, x
      type(array_layout), intent(in) :: layout
    end function

    integer(c_int) function halocline_mpas_create(devices, options, mpas) bind(c)
      import
      type(c_ptr), value :: devices
      type(mpas_options), intent(in) :: options
      type(c_ptr), intent(out) :: mpas
    end function

    integer(c_int) function halocline_mpas_write(mpas, name, values, layout) bind(c)
      import
      type(c_ptr), value :: mpas, values
      character(kind=c_char), intent(in) :: name(*)
      type(array_layout), intent(in) :: layout
    end function

    integer(c_int) function halocline_mpas_read(mpas, name, values, layout) bind(c)
      import
      type(c_ptr), value :: mpas, values
      character(kind=c_char), intent(in) :: name(*)
      type(array_layout), intent(in) :: layout
    end function

    integer(c_int) function halocline_mpas_coefficients(mpas, dts) bind(c)
      import
      type(c_ptr), value :: mpas
      real(c_double), value :: dts
    end function

    integer(c_int) function halocline_mpas_step(mpas, dts, small_step) bind(c)
      import
      type(c_ptr), value :: mpas
      real(c_double), value :: dts
      integer(c_int64_t), value :: small_step
    end function

    integer(c_int) function halocline_halo_create(grid, options, halo) bind(c)
      import
      type(c_ptr), value :: grid
      type(halo_options), intent(in) :: options
      type(c_ptr), intent(out) :: halo
    end function

    integer(c_int) function halocline_halo_exchange(halo, values, layout) bind(c)
      import
      type(c_ptr), value :: halo, values
      type(array_layout), intent(in) :: layout
    end function

    integer(c_int) function halocline_pencils_create(devices, options, pencils) bind(c)
      import
      type(c_ptr), value :: devices
      type(pencils_options), intent(in) :: options
      type(c_ptr), intent(out) :: pencils
    end function

    integer(c_int) function halocline_pencils_box(pencils, axis, first, cells) bind(c)
      import
      type(c_ptr), value :: pencils
      integer(c_int64_t), value :: axis
      integer(c_int64_t), intent(inout) :: first(3), cells(3)
    end function

    integer(c_int) function halocline_pencils_transpose( &
        pencils, source_axis, source, source_layout, target_axis, turned, target_layout) bind(c)
      import
      type(c_ptr), value :: pencils, source, turned
      integer(c_int64_t), value :: source_axis, target_axis
      type(array_layout), intent(in) :: source_layout, target_layout
    end function

    integer(c_int) function halocline_devices_free(devices) bind(c)
      import
      type(c_ptr), value :: devices
    end function

    integer(c_int) function halocline_grid_free(grid) bind(c)
      import
      type(c_ptr), value :: grid
    end function

    integer(c_int) function halocline_solver_free(solver) bind(c)
      import
      type(c_ptr), value :: solver
    end function

    integer(c_int) function halocline_tridiagonal_free(tridiagonal) bind(c)
      import
      type(c_ptr), value :: tridiagonal
    end function

    integer(c_int) function halocline_mpas_free(mpas) bind(c)
      import
      type(c_ptr), value :: mpas
    end function

    integer(c_int) function halocline_halo_free(halo) bind(c)
      import
      type(c_ptr), value :: halo
    end function

    integer(c_int) function halocline_pencils_free(pencils) bind(c)
      import
      type(c_ptr), value :: pencils
    end function
  end interface
end module
