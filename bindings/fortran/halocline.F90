! halocline for Fortran 2008, over the C library. Compile this one file with your own compiler, and `use halocline`.
! docs/fortran.md has the manual.
#include "types.inc"
#include "c_api.inc"
#include "arguments.inc"
#include "handles.inc"

#define NUMBER real(c_double)
#define ELEMENT_CODE HALOCLINE_DOUBLE
#define IS_REAL 1
module halocline_double_1
#define AXES 1
#include "arrays.inc"
end module
module halocline_double_2
#define AXES 2
#include "arrays.inc"
end module
module halocline_double_3
#define AXES 3
#include "arrays.inc"
end module
#undef NUMBER
#undef ELEMENT_CODE
#undef IS_REAL

#define NUMBER real(c_float)
#define ELEMENT_CODE HALOCLINE_FLOAT
#define IS_REAL 1
module halocline_float_1
#define AXES 1
#include "arrays.inc"
end module
module halocline_float_2
#define AXES 2
#include "arrays.inc"
end module
module halocline_float_3
#define AXES 3
#include "arrays.inc"
end module
#undef NUMBER
#undef ELEMENT_CODE
#undef IS_REAL

#define NUMBER complex(c_double)
#define ELEMENT_CODE HALOCLINE_COMPLEX_DOUBLE
#define IS_REAL 0
module halocline_complex_double_2
#define AXES 2
#include "arrays.inc"
end module
module halocline_complex_double_3
#define AXES 3
#include "arrays.inc"
end module
#undef NUMBER
#undef ELEMENT_CODE
#undef IS_REAL

#define NUMBER complex(c_float)
#define ELEMENT_CODE HALOCLINE_COMPLEX_FLOAT
#define IS_REAL 0
module halocline_complex_float_2
#define AXES 2
#include "arrays.inc"
end module
module halocline_complex_float_3
#define AXES 3
#include "arrays.inc"
end module
#undef NUMBER
#undef ELEMENT_CODE
#undef IS_REAL

! The generic names of all these merge into one each.
module halocline
  use halocline_types
  use halocline_arguments, only: halocline_message
  use halocline_handles
  use halocline_double_1
  use halocline_double_2
  use halocline_double_3
  use halocline_float_1
  use halocline_float_2
  use halocline_float_3
  use halocline_complex_double_2
  use halocline_complex_double_3
  use halocline_complex_float_2
  use halocline_complex_float_3
  implicit none
end module
