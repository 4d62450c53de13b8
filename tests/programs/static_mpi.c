/* Has MPI's entry points in itself, as a program linked to a static MPI does. */
int PMPI_Init(int *argc, char ***argv) { return !argc || !argv; }

int main(int argc, char **argv) { return PMPI_Init(&argc, &argv); }
