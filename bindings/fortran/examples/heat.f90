! Heat conduction by backward Euler, in a model that has its own decomposition and its own ghost layers.
!
!     mpirun -n 3 ./heat
program heat
  use, intrinsic :: iso_fortran_env, only: real64
  use mpi_f08
  use halocline
  implicit none

  integer, parameter :: nx = 60, ny = 40, steps = 10
  real(real64), parameter :: h = 1d0/nx, dt = 1d-3, k = 2, pi = acos(-1d0)
  type(halocline_devices) :: devices
  type(halocline_grid) :: grid
  type(halocline_solver) :: solver
  type(halocline_report) :: report
  real(real64), allocatable :: u(:, :), f(:, :), mode(:, :)
  real(real64) :: decay, error
  integer :: provided, rank, ranks, first, last, i, j, step

  call MPI_Init_thread(MPI_THREAD_FUNNELED, provided)
  call MPI_Comm_rank(MPI_COMM_WORLD, rank)
  call MPI_Comm_size(MPI_COMM_WORLD, ranks)

  ! Three ranks get 6, 20 and 34 of the columns.
  first = nx*rank**2/ranks**2 + 1
  last = nx*(rank + 1)**2/ranks**2
  allocate (u(first - 2:last + 2, -1:ny + 2), f(first:last, ny), mode(first:last, ny), source=0d0)
  do concurrent(i=first:last, j=1:ny)
    mode(i, j) = sin(pi*(i - 0.5d0)/nx)*cos(pi*(j - 0.5d0)/ny)
  end do
  u(first:last, 1:ny) = mode

  call halocline_open(devices, comm=MPI_COMM_WORLD%mpi_val)
  call halocline_create(grid, devices, [nx, ny], spacing=[h, h], own_first=[first, 1], own_cells=[last - first + 1, ny])
  call halocline_create(solver, grid)
  call halocline_set(solver, 'k', k)
  call halocline_set(solver, 'shift', 1/dt)
  call halocline_set_side(solver, 'x', HALOCLINE_DIRICHLET, 0d0)

  do step = 1, steps
    f(:, :) = u(first:last, 1:ny)/dt
    call halocline_solve(solver, f, u, u_ghosts=[2, 2], report=report)
    if (rank == 0) print '(a, i0, a, i0, a)', 'Step ', step, ' took ', report%iterations, ' iterations.'
  end do

  ! The mode is an eigenvector of the discrete problem, so each step divides it by the same number.
  decay = 1 + dt*k*4/h**2*(sin(pi/2/nx)**2 + sin(pi/2/ny)**2)
  error = maxval(abs(u(first:last, 1:ny) - mode/decay**steps))
  if (.not. all(abs(u(first:last, 1:ny) - mode/decay**steps) < 1d-8)) error stop 'The answer is wrong.'
  call MPI_Allreduce(MPI_IN_PLACE, error, 1, MPI_DOUBLE_PRECISION, MPI_MAX, MPI_COMM_WORLD)
  if (rank == 0) print '(a, es7.1, a)', 'The answer is within ', error, ' of the exact one.'

  call halocline_free(solver)
  call halocline_free(grid)
  call halocline_free(devices)
  deallocate (u, f, mode)
  call MPI_Finalize()
end program
