// -u'' = 1 between two cold ends, on uneven boxes that lie in the reverse order of the ranks.
#include <halocline.h>
#include <math.h>
#include <mpi.h>
#include <stdio.h>

enum { N = 60, GHOST = -7 };

static void check(int is_right, const char *what) {
    if (!is_right) {
        fprintf(stderr, "%s failed. The last message is: %s\n", what, halocline_message());
        MPI_Abort(MPI_COMM_WORLD, 1);
    }
}

#define OK(call) check((call) == HALOCLINE_OK, #call)

int main(int argc, char **argv) {
    int provided, rank, ranks;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &provided);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    int place = ranks - 1 - rank, first = N * place * place / ranks / ranks;
    int own = N * (place + 1) * (place + 1) / ranks / ranks - first;
    double u[N + 2];
    for (int x = 0; x < own + 2; x++) u[x] = x == 0 || x > own ? GHOST : 1;

    halocline_grid_options cells = {.size = sizeof cells, .cells = {N}, .own_first = {first}, .own_cells = {own}};
    halocline_layout layout = {.size = sizeof layout, .extent = {own + 2}, .low_ghosts = {1}, .high_ghosts = {1}};
    halocline_solver_options options = {.size = sizeof options, .method = HALOCLINE_METHOD_CG};
    halocline_devices *devices;
    halocline_grid *grid;
    halocline_solver *solver;
    check(halocline_devices_open_mpi(MPI_Comm_c2f(MPI_COMM_NULL), NULL, &devices) == HALOCLINE_INVALID, "A refusal");
    OK(halocline_devices_open_mpi(MPI_Comm_c2f(MPI_COMM_WORLD), NULL, &devices));
    OK(halocline_grid_create(devices, &cells, &grid));
    OK(halocline_solver_create(grid, &options, &solver));
    OK(halocline_solver_set_side(solver, "x", HALOCLINE_DIRICHLET, 0, 0));
    OK(halocline_solver_solve(solver, u, &layout, u, &layout, NULL, NULL));
    for (int x = first; x < first + own; x++)
        check(fabs(u[1 + x - first] - ((x + 0.5) * (N - x - 0.5) / 2 + 0.125)) < 1e-6, "The answer");
    check(u[0] == GHOST && u[own + 1] == GHOST, "Keeping the ghosts");
    OK(halocline_solver_free(solver));
    OK(halocline_grid_free(grid));
    OK(halocline_devices_free(devices));
    if (rank == 0) puts("Every rank has the exact answer.");
    return MPI_Finalize();
}
