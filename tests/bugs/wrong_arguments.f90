! Each line that is marked `finds` has a wrong argument, and refusing_tool.c keeps it from MPI.
! A word after the kind is a milder severity. The calls without a mark are right.
subroutine in_registers(n)
  include 'mpif.h'
  integer :: n, me, status(MPI_STATUS_SIZE), request
  call MPI_Barrier(MPI_COMM_WORLD, ierr)
  call MPI_Barrier(MPI_COMM_WORLD) ! finds invalid-argument
  if (n > 1) call MPI_Bcast(n, 1, MPI_INTEGER, 0, MPI_COMM_WORLD) ! finds invalid-argument
  call MPI_Comm_size(MPI_COMM_WORLD, me) ! finds invalid-argument
  call MPI_Wait(request, status) ! finds invalid-argument
  call MPI_Finalize() ! finds invalid-argument
end

subroutine on_the_stack(x, y)
  include 'mpif.h'
  real(8) :: x, y
  integer :: status(MPI_STATUS_SIZE), length
  character(MPI_MAX_PROCESSOR_NAME) :: host
  call MPI_Allreduce(x, y, 1, MPI_REAL8, MPI_SUM, MPI_COMM_WORLD) ! finds invalid-argument
  call MPI_Send(x, 1, MPI_REAL8, 0, 0, MPI_COMM_WORLD, ierr)
  call MPI_Recv(x, 1, MPI_REAL8, 0, 0, MPI_COMM_WORLD, status) ! finds invalid-argument
  call MPI_Recv(x, 1, MPI_REAL8, 0, 0, MPI_COMM_WORLD, ierr) ! finds invalid-argument
  call MPI_Get_processor_name(host, length) ! finds invalid-argument
  call MPI_Send(x, 1, MPI_REAL8, 0, 0, MPI_COMM_WORLD, ierr)
end

subroutine passed_on(comm, ierr)
  integer :: comm, ierr
  call MPI_Barrier(comm, ierr)
end

subroutine not_passed_on(comm)
  integer :: comm
  call MPI_Barrier(comm) ! finds invalid-argument
end

subroutine scalar_status()
  include 'mpif.h'
  integer :: status, request
  call MPI_Wait(request, status, ierr) ! finds invalid-argument
end

subroutine common_status()
  include 'mpif.h'
  integer :: short(3), whole(MPI_STATUS_SIZE), next(MPI_STATUS_SIZE), requests(2)
  common /shared/ short, whole, next, requests
  call MPI_Wait(requests(1), short, ierr) ! finds invalid-argument
  call MPI_Waitall(2, requests, whole, ierr)
end

subroutine flat_statuses()
  include 'mpif.h'
  integer :: statuses(MPI_STATUS_SIZE), requests(4)
  do n = 1, 2
    call MPI_Waitall(n, requests, statuses, ierr) ! finds invalid-argument
  end do
  call MPI_Waitall(4, requests, MPI_STATUSES_IGNORE, ierr)
  call MPI_Wait(requests(1), MPI_STATUS_IGNORE, ierr)
end

subroutine allocated_requests()
  include 'mpif.h'
  integer, allocatable :: requests(:)
  allocate(requests(3))
  call MPI_Waitall(4, requests, MPI_STATUSES_IGNORE, ierr) ! finds invalid-argument
end

subroutine kinds()
  include 'mpif.h'
  integer :: address, limit
  logical :: found
  integer(MPI_ADDRESS_KIND) :: wide
  call MPI_Get_address(found, address, ierr) ! finds invalid-argument
  call MPI_Get_address(found, wide, error)
  call MPI_Comm_get_attr(MPI_COMM_WORLD, MPI_TAG_UB, limit, found, ierr) ! finds invalid-argument
  call MPI_Comm_rank(MPI_COMM_WORLD, rank, ierr) ! finds invalid-argument warning
end

program wrong_arguments
  include 'mpif.h'
  real(8) :: x, y
  integer :: short(2)
  external passed_on, not_passed_on
  call MPI_Init(ierr)
  call refuse(1)
  call in_registers(2)
  call on_the_stack(x, y)
  call passed_on(MPI_COMM_WORLD, ierr)
  call not_passed_on(MPI_COMM_WORLD)
  call scalar_status()
  call common_status()
  call flat_statuses()
  call allocated_requests()
  call kinds()
  call MPI_Recv(x, 1, MPI_REAL8, 0, 0, MPI_COMM_WORLD, short, ierr) ! finds invalid-argument
  call refuse(0)
  call MPI_Finalize(ierr)
end
