// Variables that no frame of scopes.cpp can see.
static int level = 31, limit = 32, tolerance = 33;
static double weights[3] = {1, 2, 3};
double gamma_law = 1.5;

double sum_of_others(int i) { return level++ + limit++ + tolerance++ + weights[i]++; }
