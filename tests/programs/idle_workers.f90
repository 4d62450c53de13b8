! A deadlock beside OpenMP's idle workers, and the signal handlers of gfortran's runtime.
program idle_workers
  use mpi
  implicit none
  integer :: level, order, total, ierror
  call MPI_Init_thread(MPI_THREAD_MULTIPLE, level, ierror)
  total = 0
  !$omp parallel num_threads(3) reduction(+:total)
  total = total + 1
  !$omp end parallel
  call MPI_Recv(order, 1, MPI_INTEGER, 0, total, MPI_COMM_SELF, MPI_STATUS_IGNORE, ierror)
  call MPI_Finalize(ierror)
end program
