! From Fortran's arguments to C's, and from C's codes to a status. It is not for users.
module halocline_arguments
  use, intrinsic :: iso_c_binding
  use, intrinsic :: iso_fortran_env, only: error_unit
  use halocline_c_api, only: array_layout, last_message
  implicit none

  ! What an argument of the wrong length becomes. C refuses it, and tells the other ranks.
  integer, parameter :: WRONG_LENGTH = -1
  ! Only a Robin side reads it, and refuses it.
  real(c_double), parameter :: NO_TRANSFER = -1

contains

  ! Why this thread's latest failure came about.
  function halocline_message() result(message)
    character(:), allocatable :: message
    character(kind=c_char), pointer :: letters(:)
    integer :: length

    call c_f_pointer(last_message(), letters, [huge(0)])
    length = 0
    do while (letters(length + 1) /= c_null_char)
      length = length + 1
    end do
    message = transfer(letters(:length), repeat(' ', length))
  end function

  ! As with `stat=`, a failure ends the program unless the caller takes the status.
  subroutine finish(code, status)
    integer(c_int), intent(in) :: code
    integer, intent(out), optional :: status

    if (present(status)) then
      status = code
    else if (code /= 0) then
      write (error_unit, '(2a)') 'halocline: ', halocline_message()
      error stop 1
    end if
  end subroutine

  pure function text(words)
    character(*), intent(in) :: words
    character(len_trim(words) + 1, kind=c_char) :: text

    text = trim(words)//c_null_char
  end function

  ! Zero is C's default.
  pure integer(c_int64_t) function or_zero(given)
    integer, intent(in), optional :: given

    or_zero = 0
    if (present(given)) or_zero = given
  end function

  ! C takes 0 for its default, so a 0 that is meant goes as the least positive number.
  pure real(c_double) function meant(given)
    real(c_double), intent(in) :: given

    meant = merge(tiny(given), given, abs(given) <= 0)
  end function

  pure integer(c_int64_t) function flag(given)
    logical, intent(in), optional :: given

    flag = 0
    if (present(given)) flag = merge(1, 0, given)
  end function

  ! A list of at most `length` numbers, with zeros for the rest.
  pure function padded(given, length)
    integer, intent(in), optional :: given(:)
    integer, intent(in) :: length
    integer(c_int64_t) :: padded(length)

    padded = 0
    if (.not. present(given)) return
    if (size(given) > length) then
      padded = WRONG_LENGTH
    else
      padded(:size(given)) = given
    end if
  end function

  ! `ghosts` has a number for each axis, or a low and a high one for each.
  pure function layout_of(element, extent, ghosts) result(layout)
    integer, intent(in) :: element, extent(:)
    integer, intent(in), optional :: ghosts(:)
    type(array_layout) :: layout

    layout%size = c_sizeof(layout)
    layout%element = element
    layout%extent = padded(extent, 3)
    ! C would take a 0 along y or z for an axis that the array lacks.
    if (any(extent == 0)) layout%extent(1) = 0
    if (.not. present(ghosts)) return
    if (size(ghosts) == size(extent)) then
      layout%low_ghosts = padded(ghosts, 3)
      layout%high_ghosts = layout%low_ghosts
    else if (size(ghosts) == 2*size(extent)) then
      layout%low_ghosts = padded(ghosts(1::2), 3)
      layout%high_ghosts = padded(ghosts(2::2), 3)
    else
      layout%low_ghosts = WRONG_LENGTH
    end if
  end function

  ! Describes an array of doubles that need not be there.
  subroutine point_at(values, start, count)
    real(c_double), intent(in), optional, target, contiguous :: values(:)
    type(c_ptr), intent(inout) :: start
    integer(c_int64_t), intent(inout) :: count

    if (.not. present(values)) return
    count = WRONG_LENGTH
    if (size(values) == 0) return
    start = c_loc(values)
    count = size(values)
  end subroutine
end module
