from mpi4py import MPI

for _ in range(300):
    MPI.COMM_WORLD.Dup().Barrier()  # piles
table = [MPI.INT.Create_contiguous(n + 1).Commit() for n in range(300)]
assert sum(datatype.Get_size() for datatype in table) == 4 * 300 * 301 // 2
pair = MPI.INT.Create_contiguous(2).Commit()  # type_made
quad, copy = pair.Create_contiguous(2), MPI.Datatype(pair)
pair.Free()  # type_freed
copy.Get_size()  # type_used
