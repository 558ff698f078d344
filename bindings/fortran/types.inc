! The constants and the types. halocline.h says what each constant means.
module halocline_types
  use, intrinsic :: iso_c_binding, only: c_double, c_int64_t, c_null_ptr, c_ptr, c_size_t
  implicit none
  private :: c_double, c_int64_t, c_null_ptr, c_ptr, c_size_t

  integer, parameter :: HALOCLINE_OK = 0
  integer, parameter :: HALOCLINE_INVALID = 1
  integer, parameter :: HALOCLINE_NO_ADAPTER = 2
  integer, parameter :: HALOCLINE_TOO_LARGE = 3
  integer, parameter :: HALOCLINE_OUT_OF_MEMORY = 4
  integer, parameter :: HALOCLINE_DEVICE_FAILED = 5
  integer, parameter :: HALOCLINE_RANK_FAILED = 6
  integer, parameter :: HALOCLINE_NOT_CONVERGED = 7
  integer, parameter :: HALOCLINE_NOT_FINITE = 8
  integer, parameter :: HALOCLINE_UNBALANCED = 9
  integer, parameter :: HALOCLINE_BAD_PIVOT = 10
  integer, parameter :: HALOCLINE_UNSUPPORTED = 11
  integer, parameter :: HALOCLINE_INTERNAL = 12

  integer, parameter :: HALOCLINE_PRECISION_DOUBLE = 0
  integer, parameter :: HALOCLINE_PRECISION_SINGLE = 1
  integer, parameter :: HALOCLINE_PRECISION_EMULATED = 2
  integer, parameter :: HALOCLINE_X = 0
  integer, parameter :: HALOCLINE_Y = 1
  integer, parameter :: HALOCLINE_Z = 2

  integer, parameter :: HALOCLINE_DOUBLE = 0
  integer, parameter :: HALOCLINE_FLOAT = 1
  integer, parameter :: HALOCLINE_COMPLEX_DOUBLE = 2
  integer, parameter :: HALOCLINE_COMPLEX_FLOAT = 3

  integer, parameter :: HALOCLINE_TUNE_QUICK = 0
  integer, parameter :: HALOCLINE_TUNE_OFF = 1
  integer, parameter :: HALOCLINE_TUNE_FULL = 2

  integer, parameter :: HALOCLINE_METHOD_AUTO = 0
  integer, parameter :: HALOCLINE_METHOD_MULTIGRID = 1
  integer, parameter :: HALOCLINE_METHOD_BICGSTAB = 2
  integer, parameter :: HALOCLINE_METHOD_CG = 3
  integer, parameter :: HALOCLINE_METHOD_CHEBYSHEV = 4
  integer, parameter :: HALOCLINE_METHOD_PPCG = 5
  integer, parameter :: HALOCLINE_METHOD_JACOBI = 6
  integer, parameter :: HALOCLINE_CYCLE_AUTO = 0
  integer, parameter :: HALOCLINE_CYCLE_GEOMETRIC = 1
  integer, parameter :: HALOCLINE_CYCLE_ALGEBRAIC = 2
  integer, parameter :: HALOCLINE_ADVECTION_EXPONENTIAL = 0
  integer, parameter :: HALOCLINE_ADVECTION_UPWIND = 1

  integer, parameter :: HALOCLINE_NEUMANN = 0
  integer, parameter :: HALOCLINE_DIRICHLET = 1
  integer, parameter :: HALOCLINE_ROBIN = 2
  integer, parameter :: HALOCLINE_PERIODIC = 3

  integer, parameter :: HALOCLINE_GHOSTS_UNTOUCHED = 0
  integer, parameter :: HALOCLINE_GHOSTS_PERIODIC = 1
  integer, parameter :: HALOCLINE_GHOSTS_REFLECTIVE = 2
  integer, parameter :: HALOCLINE_GHOSTS_NEGATED = 3
  integer, parameter :: HALOCLINE_GHOSTS_NEAREST = 4
  integer, parameter :: HALOCLINE_GHOSTS_VALUE = 5
  integer, parameter :: HALOCLINE_GHOSTS_FACE_VALUE = 6

  type :: halocline_devices
    type(c_ptr) :: handle = c_null_ptr
  end type

  type :: halocline_grid
    type(c_ptr) :: handle = c_null_ptr
  end type

  type :: halocline_solver
    type(c_ptr) :: handle = c_null_ptr
  end type

  type :: halocline_tridiagonal
    type(c_ptr) :: handle = c_null_ptr
  end type

  type :: halocline_mpas
    type(c_ptr) :: handle = c_null_ptr
  end type

  type :: halocline_halo
    type(c_ptr) :: handle = c_null_ptr
  end type

  type :: halocline_pencils
    type(c_ptr) :: handle = c_null_ptr
  end type

  ! How far a solve came. What is not known is NaN.
  type, bind(c) :: halocline_report
    integer(c_size_t) :: size = 0
    integer(c_int64_t) :: iterations = 0
    real(c_double) :: residual = 0, initial_residual = 0, error_estimate = 0, dropped_mean = 0
  end type
end module
