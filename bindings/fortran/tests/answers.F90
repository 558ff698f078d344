! Whole arrays against answers that are known. With WITH_MPI it runs on four ranks, in 2 x 2 uneven boxes whose
! numbering has y fastest.
program answers
  use, intrinsic :: iso_fortran_env, only: real32, real64
#ifdef WITH_MPI
  use mpi_f08
#endif
  use halocline
  implicit none

  integer, parameter :: n(3) = [13, 9, 6], AXES(0:2) = [HALOCLINE_X, HALOCLINE_Y, HALOCLINE_Z]
  real(real64), parameter :: GHOST = -999
  type(halocline_devices) :: devices
  type(halocline_grid) :: grid
  real(real64) :: dz(n(3))
  integer :: rank = 0, ranks = 1, lo(3) = 1, hi(3) = n, passed = 0, failed = 0, i, j, l, status

#ifdef WITH_MPI
  call MPI_Init_thread(MPI_THREAD_FUNNELED, status)
  call MPI_Comm_rank(MPI_COMM_WORLD, rank)
  call MPI_Comm_size(MPI_COMM_WORLD, ranks)
  lo(:2) = merge([4, 8], [1, 1], [rank/2, mod(rank, 2)] == 1)
  hi(:2) = merge(n(:2), [3, 7], [rank/2, mod(rank, 2)] == 1)
  call halocline_open(devices, comm=MPI_COMM_NULL%mpi_val, status=status)
  call check(status == HALOCLINE_INVALID, 'a null communicator')
  call halocline_open(devices, comm=MPI_COMM_WORLD%mpi_val, tune=HALOCLINE_TUNE_OFF)
#else
  call halocline_open(devices, adapter='0 ', tune=HALOCLINE_TUNE_OFF)
#endif
  dz = [(1 + 0.1d0*l, l=1, n(3))]
  call halocline_create(grid, devices, n, spacing=[0.5d0, 2d0, 0d0], dz=dz, own_first=lo, own_cells=hi - lo + 1)

  call solve_the_general_problem()
  call exchange_halos()
  call transpose_pencils()
  call solve_tridiagonal_systems()
  call step_mpas()
  call halocline_free(devices)
#ifdef WITH_MPI
  call MPI_Finalize()
#endif
  ! That is too late for MPI, and must do no harm.
  call halocline_free(grid)
  if (rank == 0) print '(i0, a, i0, a)', passed, ' passed, ', failed, ' failed'
  if (failed > 0) error stop 1

contains

  subroutine check(is_right, what)
    logical, intent(in) :: is_right
    character(*), intent(in) :: what

    passed = passed + merge(1, 0, is_right)
    failed = failed + merge(0, 1, is_right)
    if (.not. is_right) print '(a, i0, 4a)', 'Rank ', rank, ' failed: ', what, '. Last message: ', halocline_message()
  end subroutine

  ! Between 1 and 3, and different in every cell.
  elemental real(real64) function noise(x, y, z, seed)
    integer, intent(in) :: x, y, z, seed

    noise = 2 + sin(seed + 1.7d0*x + 0.37d0*x*y + 2.9d0*y + 0.61d0*z*z)
  end function

  function whole(extent, seed)
    integer, intent(in) :: extent(3), seed
    real(real64) :: whole(extent(1), extent(2), extent(3))

    do concurrent(i=1:extent(1), j=1:extent(2), l=1:extent(3))
      whole(i, j, l) = noise(i, j, l, seed)
    end do
  end function

  ! f is made from the answer, by the fluxes k du/dx through all faces.
  subroutine solve_the_general_problem()
    type(halocline_solver) :: solver, other
    type(halocline_report) :: report
    real(real64), dimension(n(1), n(2), n(3)) :: exact, k, f
    real(real64) :: fx(n(1) + 1, n(2), n(3)), fy(n(1), n(2) + 1, n(3)), fz(n(1), n(2), n(3) + 1), flow
    real(real64) :: ky(n(1), n(2) + 1, n(3)), inlet(n(2), n(3)), transfer(n(1), n(2)), ambient(n(1), n(2))
    real(real64) :: u(lo(1) - 2:hi(1) + 1, lo(2):hi(2) + 3, 0:n(3) + 1), around(lo(1) - 1:hi(1) + 1, lo(2):hi(2), n(3))
    real(real64) :: across_x(lo(1):hi(1) + 1, lo(2):hi(2), n(3)), across_z(lo(1):hi(1), lo(2):hi(2), 0:n(3) + 2)
    integer :: first(3), cells(3)

    exact = whole(n, 1)
    k = whole(n, 2)**4
    ky = real(whole(shape(ky), 3), real32)
    ky(:, n(2) + 1, :) = ky(:, 1, :)
    inlet = 5*k(2, :, :)
    transfer = k(:, :, 1)
    ambient = exact(:, :, 2)
    fx(1, :, :) = (exact(1, :, :) - inlet)*k(1, :, :)/0.25d0
    fx(2:n(1), :, :) = (exact(2:, :, :) - exact(:n(1) - 1, :, :))/(0.25d0/k(2:, :, :) + 0.25d0/k(:n(1) - 1, :, :))
    fx(n(1) + 1, :, :) = 0.75d0
    fy(:, :n(2), :) = ky(:, :n(2), :)*(exact - cshift(exact, -1, 2))/2
    fy(:, n(2) + 1, :) = fy(:, 1, :)
    fz(:, :, 1) = 0
    do l = 2, n(3)
      fz(:, :, l) = 2*(exact(:, :, l) - exact(:, :, l - 1))/(dz(l)/k(:, :, l) + dz(l - 1)/k(:, :, l - 1))
    end do
    fz(:, :, n(3) + 1) = (ambient - exact(:, :, n(3)))/(dz(n(3))/2/k(:, :, n(3)) + 1/transfer)
    f = 0.25d0*exact - (fx(2:, :, :) - fx(:n(1), :, :))/0.5d0 - (fy(:, 2:, :) - fy(:, :n(2), :))/2
    do l = 1, n(3)
      f(:, :, l) = f(:, :, l) - (fz(:, :, l + 1) - fz(:, :, l))/dz(l)
    end do

    call halocline_box(grid, first, cells)
    call check(all(first == lo .and. cells == hi - lo + 1), 'the box')
    call halocline_create(solver, grid, cycle=HALOCLINE_CYCLE_GEOMETRIC)
    around = GHOST
    around(lo(1):hi(1), :, :) = k(lo(1):hi(1), lo(2):hi(2), :)
    call halocline_set(solver, 'k', around, ghosts=[1, 0, 0])
    call halocline_set(solver, 'face_ky', real(ky(lo(1):hi(1), lo(2):hi(2) + 1, :), real32))
    call halocline_set(solver, 'shift', 7.0)
    call halocline_set_side(solver, 'x-low', HALOCLINE_DIRICHLET, inlet(lo(2):hi(2), :))
    call halocline_set_side(solver, 'x-high', HALOCLINE_NEUMANN, 0.75)
    call halocline_set_side(solver, 'y', HALOCLINE_PERIODIC)
    call halocline_set_side( &
      solver, 'z-high', HALOCLINE_ROBIN, ambient(lo(1):hi(1), lo(2):hi(2)), transfer(lo(1):hi(1), lo(2):hi(2)))
    u = GHOST
    call halocline_solve(solver, f(lo(1):hi(1), lo(2):hi(2), :), u, u_ghosts=[2, 1, 0, 3, 1, 1])

    ! One rank's mistake must reach all, and spoil nothing.
    call halocline_set(solver, 'k', around, ghosts=[merge(2, 1, rank == ranks - 1), 0, 0], status=status)
    call check(status == merge(HALOCLINE_INVALID, HALOCLINE_RANK_FAILED, rank == ranks - 1), 'wrong ghosts')
    call check(index(halocline_message(), 'has extent') > 0, 'their message')
    call halocline_set(solver, 'k', around, ghosts=[1], status=status)
    call check(status == HALOCLINE_INVALID, 'too few ghosts')
    if (ranks > 1) then
      call halocline_set(solver, 'shift', real(rank), status=status)
      call check(status == HALOCLINE_INVALID .and. index(halocline_message(), 'same call') > 0, 'different numbers')
      call halocline_create(other, grid)
      call halocline_reset(merge(solver, other, rank == 0), 'k', status)
      call check(status == HALOCLINE_INVALID .and. index(halocline_message(), 'same call') > 0, 'different solvers')
      call halocline_free(other)
    end if

    call halocline_set(solver, 'shift', 0.25d0)
    call halocline_set(solver, 'kz', 3.0)
    call halocline_reset(solver, 'kz')
    call halocline_solve( &
      solver, f(lo(1):hi(1), lo(2):hi(2), :), u, u_ghosts=[2, 1, 0, 3, 1, 1], tolerance=1d-13, report=report)
    call check(all(abs(u(lo(1):hi(1), lo(2):hi(2), 1:n(3)) - exact(lo(1):hi(1), lo(2):hi(2), :)) < 1d-9), 'u')
    call check(count(u < 0) == size(u) - product(cells) .and. all(u > GHOST - 1), 'its ghosts')
    call check(report%iterations > 0 .and. report%error_estimate < 1d-8, 'the report')
    call halocline_flux(solver, HALOCLINE_X, across_x)
    call check(all(abs(across_x - fx(lo(1):hi(1) + 1, lo(2):hi(2), :)) < 1d-6), 'the fluxes across x')
    call halocline_flux(solver, HALOCLINE_Z, across_z, ghosts=[0, 0, 1])
    call check(all(abs(across_z(:, :, 1:n(3) + 1) - fz(lo(1):hi(1), lo(2):hi(2), :)) < 1d-6), 'the fluxes across z')
    call halocline_flow(solver, 'z-high', flow)
    call check(abs(flow + sum(fz(:, :, n(3) + 1))) < 1d-6, 'the flow')

    call halocline_set(solver, 'guess', exact(lo(1):hi(1), lo(2):hi(2), :))
    call halocline_solve(solver, f(lo(1):hi(1), lo(2):hi(2), :), u, u_ghosts=[2, 1, 0, 3, 1, 1], report=report)
    call check(report%iterations == 0, 'a guess')
    call halocline_free(solver)
  end subroutine

  subroutine exchange_halos()
    type(halocline_halo) :: halo
    real(real32) :: padded(-2:n(1) + 3, -1:n(2) + 2, 0:n(3) + 1)
    real(real32), dimension(lo(1) - 3:hi(1) + 3, lo(2) - 2:hi(2) + 2, 0:n(3) + 1) :: own, expected

    padded = GHOST
    padded(1:n(1), 1:n(2), 1:n(3)) = real(whole(n, 4), real32)
    own = GHOST
    own(lo(1):hi(1), lo(2):hi(2), 1:n(3)) = padded(lo(1):hi(1), lo(2):hi(2), 1:n(3))
    padded([-1, 0, n(1) + 1, n(1) + 2], :, :) = padded([n(1) - 1, n(1), 1, 2], :, :)
    padded(:, 0, :) = -padded(:, 1, :)
    padded(:, n(2) + 1, :) = padded(:, n(2), :)
    padded(:, :, 0) = 8
    ! The outermost layers along x and y are deeper than the halo, and z-high is untouched.
    expected = GHOST
    expected(lo(1) - 2:hi(1) + 2, lo(2) - 1:hi(2) + 1, :n(3)) = padded(lo(1) - 2:hi(1) + 2, lo(2) - 1:hi(2) + 1, :n(3))

    call halocline_create(halo, grid, [2, 1], status=status)
    call check(status == HALOCLINE_INVALID, 'too few depths')
    call halocline_create(halo, grid, [2, 1, 1], element=HALOCLINE_FLOAT, values=[0d0, 0d0, 0d0, 0d0, 8d0, 0d0], &
      sides=[HALOCLINE_GHOSTS_PERIODIC, HALOCLINE_GHOSTS_PERIODIC, HALOCLINE_GHOSTS_NEGATED, &
             HALOCLINE_GHOSTS_NEAREST, HALOCLINE_GHOSTS_VALUE, HALOCLINE_GHOSTS_UNTOUCHED])
    call halocline_exchange(halo, own, [3, 2, 1])
    call check(all(abs(own - expected) <= 0), 'the halo')
    call halocline_exchange(halo, own(:, :, 1:n(3)), [3, 2, 0], status)
    call check(status == HALOCLINE_INVALID, 'too thin a ghost layer')
    call halocline_free(halo)
  end subroutine

  ! This rank's pencil along `axis`, with that axis first.
  function pencil(pencils, axis)
    type(halocline_pencils), intent(in) :: pencils
    integer, intent(in) :: axis
    complex(real64), allocatable :: pencil(:, :, :)
    integer :: first(3), cells(3), cell(3)

    call halocline_box(pencils, AXES(axis), first, cells)
    cells = cshift(cells, axis)
    allocate (pencil(cells(1), cells(2), cells(3)))
    do concurrent(i=1:cells(1), j=1:cells(2), l=1:cells(3))
      cell = first - 1 + cshift([i, j, l], -axis)
      pencil(i, j, l) = cmplx(cell(1) + 100*cell(2), cell(3), real64)
    end do
  end function

  subroutine transpose_pencils()
    type(halocline_pencils) :: pencils
    complex(real64), allocatable :: turned(:, :, :)
    integer :: axis, trial

    ! With one cell along z, some ranks' pencils are empty.
    do trial = 1, 2
      call halocline_create( &
        pencils, devices, [7, 5, merge(4, 1, trial == 1)], HALOCLINE_COMPLEX_DOUBLE, split=[1, 1]*min(ranks, 2))
      do axis = 0, 2
        allocate (turned, source=0*pencil(pencils, mod(axis + 1, 3)))
        call halocline_transpose(pencils, AXES(axis), pencil(pencils, axis), AXES(mod(axis + 1, 3)), turned)
        call check(all(abs(turned - pencil(pencils, mod(axis + 1, 3))) <= 0), 'a transpose')
        deallocate (turned)
      end do
      call halocline_free(pencils)
    end do
  end subroutine

  subroutine solve_tridiagonal_systems()
    type(halocline_tridiagonal) :: systems
    real(real64), dimension(n(1), n(2), n(3)) :: lower, diagonal, upper, exact, x
    integer :: axis

    lower = whole(n, rank)
    diagonal = 6 + whole(n, 5)
    upper = whole(n, 6)
    exact = whole(n, 7)
    do axis = 1, 3, 2
      call halocline_create(systems, devices, n(axis), product(n)/n(axis), levels_last=axis == 3)
      call halocline_factor(systems, lower, diagonal, upper)
      call halocline_solve( &
        systems, lower*eoshift(exact, -1, dim=axis) + diagonal*exact + upper*eoshift(exact, 1, dim=axis), x)
      call check(all(abs(x - exact) < 1d-13), 'tridiagonal systems')
      call halocline_solve(systems, exact, x(2:, :, :), status)
      call check(status == HALOCLINE_INVALID, 'a short x')
      call halocline_free(systems)
    end do
  end subroutine

  ! With two levels a column has one unknown flux, which the formulas of docs/columns.md give at once.
  subroutine step_mpas()
    real(real64), parameter :: dts = 3, epssm = 0.2d0, tau = dts*(1 + epssm)/2, d = 0.01d0, g = 9.80616d0
    character(8), parameter :: ones(*) = [character(8) :: 'zz', 'p', 'pb', 'rb', 'cqw', 'rho_zz']
    character(8), parameter :: zeros(*) = [character(8) :: 'rt', 'qtot', 'dss', 'tend_rho', 'tend_rt']
    type(halocline_mpas) :: mpas
    real(real64) :: t(2, 5), forcing(3, 5), rw_p(3, 5), expected(3, 5), cofwt(2, 5), weights(3)
    integer :: convention

    t = reshape(100*whole([2, 5, 1], 8), shape(t))
    forcing = reshape(whole([3, 5, 1], 9), shape(forcing))
    cofwt = tau*0.4d0*g/2/t
    expected = 0
    expected(2, :) = dts*forcing(2, :)/(1 + d*(2*tau*0.4d0*1004.5d0*d + cofwt(1, :) - cofwt(2, :))*tau*sum(t, 1)/2)
    expected(:, [1, 5]) = GHOST
    weights = (1 + epssm)/2
    do convention = 1, 2
      if (convention == 1) call halocline_create(mpas, devices, 2, 5, 2, 4, epssm=epssm)
      if (convention == 2) call halocline_create( &
        mpas, devices, 2, 5, 2, 4, etp=weights(:2), etm=1 - weights(:2), ewp=weights, ewm=1 - weights)
      call halocline_write(mpas, 'rdzw', [d, d])
      call halocline_write(mpas, 'rdzu', [d, d])
      call halocline_write(mpas, 'fzm', [0.5, 0.5])
      call halocline_write(mpas, 'fzp', [0.5, 0.5])
      do i = 1, size(ones)
        call halocline_write(mpas, ones(i), 1 + 0*t)
      end do
      do i = 1, size(zeros)
        call halocline_write(mpas, zeros(i), 0*t)
      end do
      call halocline_write(mpas, 't', t)
      call halocline_write(mpas, 'rtb', t)
      call halocline_write(mpas, 'tend_rw', forcing)
      call halocline_write(mpas, 'w', forcing)
      call halocline_write(mpas, 'rw', forcing)
      call halocline_write(mpas, 'rw_save', forcing)
      call halocline_coefficients(mpas, dts)
      call halocline_step(mpas, dts, 1)
      rw_p = GHOST
      call halocline_read(mpas, 'rw_p', rw_p)
      call check(all(abs(rw_p - expected) <= 1d-12*abs(expected)), "MPAS's step")
      call halocline_free(mpas)
    end do
  end subroutine
end program
