! The last rank does what the argument says. Build it with -fcheck=all -fopenmp.
program runtime_errors
  use mpi
  implicit none
  integer :: me, ranks, ierr
  character(20) :: how
  call get_command_argument(1, how)
  call MPI_Init(ierr)
  call MPI_Comm_rank(MPI_COMM_WORLD, me, ierr)
  call MPI_Comm_size(MPI_COMM_WORLD, ranks, ierr)
  if (me == ranks - 1) call fail(how)
  call MPI_Barrier(MPI_COMM_WORLD, ierr)
  call MPI_Finalize(ierr)
  if (how == 'stop') stop 3
  if (how == 'exit') call exit(3)
end program

subroutine fail(how)
  implicit none
  character(*) :: how
  character(5) :: text
  integer :: cell, status
  integer(8) :: cells
  real(8), allocatable :: density(:), more(:)
  allocate (density(10))
  cell = 11
  cells = 2_8**57
  text = 'seven'
  select case (how)
  case ('bounds')
    density(cell) = 1 ! bounds
  case ('open')
    open (10, file='no-such-file', status='old') ! open
  case ('read')
    read (text, *) cell ! read
  case ('number')
    error stop 7 ! number
  case ('text')
    if (cell > 10) error stop 'no convergence' ! text
  case ('thread')
    !$omp parallel do num_threads(2)
    do cell = 2, 11
      density(cell) = 1 ! thread
    end do
  case default
    allocate (more(cells), stat=status)
    open (10, file='no-such-file', status='old', iostat=status)
    read (text, *, iostat=status) cell
    write (0, '(a)') 'ERROR STOP'
  end select
end subroutine
