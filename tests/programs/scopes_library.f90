! Module variables in a shared library, and in a submodule of it.
module library
  implicit none
  double precision :: time = 2.5d0
  integer :: private_copy = 3
  !$omp threadprivate(private_copy)
  interface
    module subroutine work()
    end subroutine
  end interface
end module

submodule(library) inner
  integer :: step = 17
contains
  module subroutine work()
    integer, pointer :: nowhere => null()
    nowhere = step
  end subroutine
end submodule
