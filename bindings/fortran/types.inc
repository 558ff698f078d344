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
  integer, parameter :: HALOCLINE_PRECISION_SINGLE = 11
  integer, parameter :: HALOCLINE_PRECISION_EMULATED = 12
  integer, parameter :: HALOCLINE_X = 21
  integer, parameter :: HALOCLINE_Y = 22
  integer, parameter :: HALOCLINE_Z = 23

  integer, parameter :: HALOCLINE_DOUBLE = 0
  integer, parameter :: HALOCLINE_FLOAT = 31
  integer, parameter :: HALOCLINE_COMPLEX_DOUBLE = 32
  integer, parameter :: HALOCLINE_COMPLEX_FLOAT = 33

  integer, parameter :: HALOCLINE_TUNE_QUICK = 0
  integer, parameter :: HALOCLINE_TUNE_OFF = 41
  integer, parameter :: HALOCLINE_TUNE_FULL = 42

  integer, parameter :: HALOCLINE_METHOD_AUTO = 0
  integer, parameter :: HALOCLINE_METHOD_MULTIGRID = 51
  integer, parameter :: HALOCLINE_METHOD_BICGSTAB = 52
  integer, parameter :: HALOCLINE_METHOD_CG = 53
  integer, parameter :: HALOCLINE_METHOD_CHEBYSHEV = 54
  integer, parameter :: HALOCLINE_METHOD_PPCG = 55
  integer, parameter :: HALOCLINE_METHOD_JACOBI = 56
  integer, parameter :: HALOCLINE_CYCLE_AUTO = 0
  integer, parameter :: HALOCLINE_CYCLE_GEOMETRIC = 61
  integer, parameter :: HALOCLINE_CYCLE_ALGEBRAIC = 62
  integer, parameter :: HALOCLINE_ADVECTION_EXPONENTIAL = 0
  integer, parameter :: HALOCLINE_ADVECTION_UPWIND = 71

  integer, parameter :: HALOCLINE_NEUMANN = 81
  integer, parameter :: HALOCLINE_DIRICHLET = 82
  integer, parameter :: HALOCLINE_ROBIN = 83
  integer, parameter :: HALOCLINE_PERIODIC = 84

  integer, parameter :: HALOCLINE_GHOSTS_UNTOUCHED = 0
  integer, parameter :: HALOCLINE_GHOSTS_PERIODIC = 91
  integer, parameter :: HALOCLINE_GHOSTS_REFLECTIVE = 92
  integer, parameter :: HALOCLINE_GHOSTS_NEGATED = 93
  integer, parameter :: HALOCLINE_GHOSTS_NEAREST = 94
  integer, parameter :: HALOCLINE_GHOSTS_VALUE = 95
  integer, parameter :: HALOCLINE_GHOSTS_FACE_VALUE = 96

  type :: halocline_devices
    type(c_ptr) :: handle = c_null_ptr
  end type

  type :: halocline_grid
    type(c_ptr) :: handle = c_null_ptr
    integer :: axes = 0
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
