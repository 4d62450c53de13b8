// Solves Poisson's equation with PETSc, on a grid whose exact solution is known.
#include <petscdmda.h>
#include <petscksp.h>

enum { SIDE = 33 };

static PetscErrorCode assemble(DM grid, Mat matrix) {
  DMDALocalInfo own;
  PetscCall(DMDAGetLocalInfo(grid, &own));
  for (PetscInt j = own.ys; j < own.ys + own.ym; j++)
    for (PetscInt i = own.xs; i < own.xs + own.xm; i++) {
      MatStencil points[] = {{.i = i, .j = j}, {.i = i - 1, .j = j}, {.i = i + 1, .j = j}, {.i = i, .j = j - 1}, {.i = i, .j = j + 1}};
      PetscScalar weights[] = {4.1, -1, -1, -1, -1};
      PetscCall(MatSetValuesStencil(matrix, 1, points, 5, points, weights, INSERT_VALUES));
    }
  PetscCall(MatAssemblyBegin(matrix, MAT_FINAL_ASSEMBLY));
  return MatAssemblyEnd(matrix, MAT_FINAL_ASSEMBLY);
}

static PetscErrorCode solve(Mat matrix, Vec exact, KSPType method, PCType preconditioner) {
  KSP solver;
  PC pc;
  Vec right, found;
  PetscInt iterations;
  PetscReal error;
  PetscCall(MatCreateVecs(matrix, &found, &right));
  PetscCall(MatMult(matrix, exact, right));
  PetscCall(KSPCreate(PETSC_COMM_WORLD, &solver));
  PetscCall(KSPSetOperators(solver, matrix, matrix));
  PetscCall(KSPSetType(solver, method));
  PetscCall(KSPGetPC(solver, &pc));
  PetscCall(PCSetType(pc, preconditioner));
  PetscCall(KSPSolve(solver, right, found));
  PetscCall(KSPGetIterationNumber(solver, &iterations));
  PetscCall(VecAXPY(found, -1, exact));
  PetscCall(VecNorm(found, NORM_INFINITY, &error));
  PetscCall(PetscPrintf(PETSC_COMM_WORLD, "%s with %s: %d iterations, error %.3e\n", method, preconditioner, (int)iterations, error));
  PetscCall(VecDestroy(&right));
  PetscCall(VecDestroy(&found));
  return KSPDestroy(&solver);
}

int main(int argc, char **argv) {
  DM grid;
  Mat matrix;
  Vec exact;
  PetscCall(PetscInitialize(&argc, &argv, NULL, NULL));
  PetscCall(DMDACreate2d(PETSC_COMM_WORLD, DM_BOUNDARY_PERIODIC, DM_BOUNDARY_PERIODIC, DMDA_STENCIL_STAR, SIDE, SIDE, PETSC_DECIDE,
                         PETSC_DECIDE, 1, 1, NULL, NULL, &grid));
  PetscCall(DMSetUp(grid));
  PetscCall(DMCreateMatrix(grid, &matrix));
  PetscCall(assemble(grid, matrix));
  PetscCall(DMCreateGlobalVector(grid, &exact));
  PetscCall(VecSetRandom(exact, NULL));
  PetscCall(solve(matrix, exact, KSPCG, PCJACOBI));
  PetscCall(solve(matrix, exact, KSPPIPECG, PCBJACOBI));
  PetscCall(solve(matrix, exact, KSPGMRES, PCASM));
  PetscCall(solve(matrix, exact, KSPCG, PCGAMG));
  PetscCall(solve(matrix, exact, KSPBCGS, PCHYPRE));
  PetscCall(VecDestroy(&exact));
  PetscCall(MatDestroy(&matrix));
  PetscCall(DMDestroy(&grid));
  return PetscFinalize();
}
