! For -O2: arrays that lie nowhere in memory, and a count that shows whether a rank has run.
module counts
  implicit none
  integer, volatile :: turns = 0
  real, allocatable :: absent(:)
contains
  integer function seven()
    call sleep(0)
    seven = 7
  end function
end module

program counting
  use counts
  implicit none
  character(8) :: title
  integer :: ierror, sides(200)
  call MPI_Init(ierror)
  title = 'unused'
  sides = 4
  do while (turns >= 0)
    turns = mod(turns, 1000000000) + 1 ! COUNT
  end do
  print *, seven()
  call MPI_Finalize(ierror)
end program
