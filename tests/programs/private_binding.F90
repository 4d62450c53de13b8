! A library for unseen_handles.c. With SERIAL it brings stubs of its own, with a smaller status.
integer function job_size()
#ifdef SERIAL
  integer, parameter :: MPI_COMM_WORLD = 0
  integer :: statuses(1)
  call MPI_Waitall(4, statuses, statuses, ierr)
#else
  include 'mpif.h'
  integer :: requests(40)
  requests = MPI_REQUEST_NULL
  call MPI_Waitall(40, requests, MPI_STATUSES_IGNORE, ierr)
#endif
  call MPI_Comm_size(MPI_COMM_WORLD, job_size, ierr)
end

#ifdef SERIAL
subroutine MPI_Waitall(count, requests, statuses, ierr)
  integer :: count, requests(*), statuses(*)
  ierr = 0
end

subroutine MPI_Comm_size(comm, n, ierr)
  integer :: comm
  n = 1
  ierr = 0
end
#endif
