! Constants that lie nowhere in memory, and a count that shows whether a rank has run.
module constants
  implicit none
  character(*), parameter :: title = 'constants'
  integer, parameter :: weights(3) = [1, 2, 3]
  integer, volatile :: turns = 0
  real, allocatable :: absent(:)
contains
  integer function slow_seven()
    call sleep(0)
    slow_seven = 7
  end function
end module

program counting
  use constants
  implicit none
  integer, parameter :: sides(2) = [4, 5]
  integer :: ierror
  call MPI_Init(ierror)
  do while (turns >= 0) ! LOOP
    turns = mod(turns, 1000000000) + weights(1 + mod(turns, 1)) ! COUNT
  end do
  print *, title, sides(turns), slow_seven()
  call MPI_Finalize(ierror)
end program
