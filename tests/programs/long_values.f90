! Rank 1's values differ from rank 0's only where gdb does not print them.
program long_values
  use mpi
  implicit none
  type block
    real, allocatable :: cells(:)
  end type
  type(block) :: blocks(3)
  double precision, allocatable :: grid(:, :), unset(:)
  character(len=500) :: title
  integer :: me, ierror, i
  call MPI_Init(ierror)
  call MPI_Comm_rank(MPI_COMM_WORLD, me, ierror)
  allocate (grid(0:199, 100))
  grid = reshape([(dble(i), i=1, 20000)], [200, 100])
  grid(150, 90) = me
  do i = 1, 3
    blocks(i)%cells = real(grid(:, i))
  end do
  blocks(3)%cells(77) = me
  title = repeat('abcde', 100)
  title(400:400) = achar(65 + me)
  print *, 'ready', allocated(unset)
  flush (6)
  call MPI_Recv(i, 1, MPI_INTEGER, MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE, ierror)
  call MPI_Finalize(ierror)
end program
