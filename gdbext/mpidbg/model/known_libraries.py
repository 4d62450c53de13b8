"""The libraries that we know. A name only finds a candidate: what the file defines decides."""

from __future__ import annotations

from typing import NamedTuple

from .code import Owner


class Known(NamedTuple):
    owner: Owner
    names: str  # a pattern for the whole soname, without "lib" and the version
    symbols: str  # a pattern for the start of a symbol that it defines
    project: str = ""  # a pattern for the folder of its sources, and the start of its headers


_BUILD = r"(_(openmpi|mpich|mpi|serial|parallel|real|complex|gnu|intel|cray|debug)[\d_]*)*"

KNOWN = (
    Known("python", r"python\d[\d.]*\w?", "Py_GetVersion$"),
    Known(
        "runtime", r"ld(64|-[\w-]+)?|linux-vdso|c|m|mvec|dl|rt|pthread", "GLIBC_|__libc_start_main$"
    ),
    Known("runtime", r"(std)?c\+\+(abi)?", "__cxa_|_ZNSt"),
    Known("runtime", "gcc_s", "_Unwind_"),
    Known(
        "runtime", "gfortran|quadmath|ifcore(mt)?|flang", "_gfortran_|quadmath_|for_|f90_|_Fortran"
    ),
    Known("runtime", "gomp|i?omp5?", "GOMP_|__kmpc_"),
    Known("runtime", "[altm]san|ubsan", "__(sanitizer|[altm]san|ubsan)_"),
    Known("runtime", r"jemalloc|tcmalloc\w*|mimalloc", "(je_|tc_|mi_)?malloc$"),
    Known("runtime", "ffi", "ffi_call$"),
    Known("mpi", r"mpidbg|mpi(ch)?(fort|_(mpifh|usempi\w*|gnu\w*|cray|abi))?", "(?i:pmpi)"),
    Known("mpi", r"mpi(ch)?(_?cxx|\+\+)", "_ZN3MPI"),
    Known("mpi", "MPI", "PyInit_MPI$"),
    Known("mpi", "open-(pal|rte)|prrte", "(opal|orte|prte)_"),
    Known("mpi", r"(pmix_|p)?mca_\w+", "(p?mca|opal|ompi|pmix|prte)_"),
    Known("mpi", "pmi[x2]?", "PMI[x2]?_"),
    Known("mpi", r"uc[pstmc](_(ib\w*|cma|knem|xpmem|rdmacm|cuda\w*|rocm\w*))?", "uc[pstmc]_"),
    Known("mpi", r"fabric|\w+-fi", "fi_(getinfo|prov_ini)$"),
    Known("mpi", r"psm(2|_infinipath)", "psm2?_"),
    Known("mpi", "event_(core|pthreads)", "event_base_|evthread_"),
    Known("mpi", "hwloc", "hwloc_"),
    Known(
        "library", f"(cray)?petsc(sys|vec|mat|dm|ksp|snes|ts|tao)?{_BUILD}", "Petsc[A-Z]", "petsc"
    ),
    Known("library", f"slepc{_BUILD}", "Slepc[A-Z]", "slepc"),
    Known("library", r"HYPRE(64m?|_\w+)?", "(HYPRE|hypre)_", "hypre"),
    Known(
        "library",
        rf"hdf5{_BUILD}(_?(hl|fortran|cpp|f90cstub))*{_BUILD}",
        "H5([A-Z]+_?[a-z]|open$)|_ZN2H5|_ZN\\d+FL_|__h5|h5[a-z]+_c_?$",
        "hdf5",
    ),
    Known("library", rf"p?netcdf(f|_c\+\+4?|_pnetcdf)?{_BUILD}", "n[cf](mpi)?_", "p?netcdf"),
    Known("library", r"boost_[\w-]+", "_ZN5boost", "boost"),
    Known(
        "library",
        r"scalapack(-\w+)?|(mpi)?blacs(\w+init)?(-\w+)?",
        "C?blacs_|p[sdcz]gemm_",
        "scalapack",
    ),
    Known("library", r"mkl_\w+", "(?i:mkl_)"),
    Known("library", "fftw3[flq]?(_(mpi|omp|threads))?", "fftw[flq]?_", "fftw"),
    Known("library", r"[sdcz]?mumps(_(common|seq|\w*scotch))?", "[sdcz]?mumps_", "mumps"),
    Known("library", "superlu(_dist)?", "superlu_", "superlu(_dist)?"),
    Known("library", "parmetis", "ParMETIS_", "parmetis"),
    Known("library", "(pt)?scotch", "SCOTCH_", "scotch"),
    Known(
        "library",
        r"trilinos_[\w-]+|(teuchos|tpetra|epetra|kokkos)\w*",
        r"_Z\w*\d(Teuchos|Tpetra|Epetra|Kokkos)|Zoltan_|ML_",
        "trilinos|teuchos|tpetra|epetra|kokkos",
    ),
    Known("library", "zoltan", "Zoltan_", "zoltan"),
    Known("library", "p4est", "p4est_", "p4est"),
    Known("library", r"deal[._]?(II|ii)(\.g)?", "_ZN6dealii", "deal[._]?ii"),
    Known("library", r"adios2?(_\w+)?", "adios2?_|_ZN6adios2", "adios2?"),
    Known("library", r"sundials_\w+", "SUN[A-Z]|N_V|CVode|ARK|IDA|KIN", "sundials"),
    Known("library", r"caf_\w+", "_gfortran_caf_"),
    Known("library", "darshan", "darshan_"),
    Known("library", r"scorep_\w+", "(?i:scorep_)"),
    Known("library", "mpiP", "mpiPi"),
)

# Whatever its name, a library that defines these is an MPI or one of its Fortran bindings.
MPI_SYMBOLS = "PMPI_Init$|pmpi_(init_|sizeof_)|pmpir_"

# Templates and inline functions, which are compiled into the program.
NAMESPACES = "std|__gnu_cxx|boost|Eigen|Kokkos|Teuchos|Tpetra|dealii"

# These stay libraries when they are built from a local checkout, as the user's own packages are.
PYTHON_PACKAGES = "numpy", "scipy", "h5py", "netCDF4", "petsc4py", "slepc4py"
