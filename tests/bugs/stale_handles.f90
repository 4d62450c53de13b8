! The first argument chooses the kind of handle that is used after its free.
program stale_handles
  use mpi
  implicit none
  integer :: handle, copy, ierr, numbers(4)
  character(16) :: which
  call get_command_argument(1, which)
  call MPI_Init(ierr)
  if (which == 'comm') then
    call MPI_Comm_dup(MPI_COMM_WORLD, handle, ierr) ! comm_made
    copy = handle
    call MPI_Comm_free(handle, ierr) ! comm_freed
    call MPI_Barrier(copy, ierr) ! comm_used
  else
    call MPI_Type_contiguous(4, MPI_INTEGER, handle, ierr) ! type_made
    call MPI_Type_commit(handle, ierr)
    copy = handle
    call MPI_Type_free(handle, ierr) ! type_freed
    call MPI_Bcast(numbers, 1, copy, 0, MPI_COMM_WORLD, ierr) ! type_used
  end if
  call MPI_Finalize(ierr)
end program
