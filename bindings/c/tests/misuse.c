// What a caller gets wrong is an error with a message, and spoils nothing. It is compiled as C99 and as C++.
#include <halocline.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

enum { N = 60 };
static int passed, failed;

static void note(int is_right, int line) {
    *(is_right ? &passed : &failed) += 1;
    if (!is_right) fprintf(stderr, "misuse.c:%d failed. The last message is: %s\n", line, halocline_message());
}

#define CHECK(condition) note(condition, __LINE__)
#define OK(call) CHECK((call) == HALOCLINE_OK)
#define FAILS(code, words, call) CHECK((call) == (code) && strstr(halocline_message(), words) != NULL)
#define INVALID(words, call) FAILS(HALOCLINE_INVALID, words, call)
#define START(type, name) type name; memset(&name, 0, sizeof name); name.size = sizeof name

static halocline_layout doubles(int64_t nx, int64_t ny) {
    START(halocline_layout, layout);
    layout.extent[0] = nx;
    layout.extent[1] = ny;
    return layout;
}

static void null_handles(void) {
    double x[2] = {0, 0};
    int64_t box[3];
    halocline_layout two = doubles(2, 0);
    halocline_grid *grid;
    halocline_solver *solver;
    halocline_tridiagonal *tridiagonal;
    halocline_mpas *mpas;
    halocline_halo *halo;
    halocline_pencils *pencils;
    INVALID("NULL", halocline_devices_open(NULL, NULL));
    INVALID("`devices` is NULL", halocline_grid_create(NULL, NULL, &grid));
    INVALID("`grid` is NULL", halocline_grid_box(NULL, box, box));
    INVALID("NULL", halocline_solver_create(NULL, NULL, &solver));
    INVALID("NULL", halocline_solver_set_number(NULL, "k", 1));
    INVALID("NULL", halocline_solver_reset(NULL, "k"));
    INVALID("NULL", halocline_solver_set_array(NULL, "k", x, &two));
    INVALID("NULL", halocline_solver_set_side(NULL, "x", 0, 0, 0));
    INVALID("NULL", halocline_solver_set_side_array(NULL, "x", 0, x, x, &two));
    INVALID("NULL", halocline_solver_solve(NULL, x, &two, x, &two, NULL, NULL));
    INVALID("NULL", halocline_solver_flux(NULL, 0, x, &two));
    INVALID("NULL", halocline_solver_flow(NULL, "x", x));
    INVALID("NULL", halocline_tridiagonal_create(NULL, NULL, &tridiagonal));
    INVALID("NULL", halocline_tridiagonal_factor(NULL, x, x, x, &two));
    INVALID("NULL", halocline_tridiagonal_solve(NULL, x, x, &two));
    INVALID("NULL", halocline_mpas_create(NULL, NULL, &mpas));
    INVALID("NULL", halocline_mpas_write(NULL, "zz", x, &two));
    INVALID("NULL", halocline_mpas_read(NULL, "zz", x, &two));
    INVALID("NULL", halocline_mpas_coefficients(NULL, 1));
    INVALID("NULL", halocline_mpas_step(NULL, 1, 1));
    INVALID("NULL", halocline_halo_create(NULL, NULL, &halo));
    INVALID("NULL", halocline_halo_exchange(NULL, x, &two));
    INVALID("NULL", halocline_pencils_create(NULL, NULL, &pencils));
    INVALID("NULL", halocline_pencils_box(NULL, 0, box, box));
    INVALID("NULL", halocline_pencils_transpose(NULL, 0, x, &two, 1, x, &two));
    CHECK(!grid && !solver && !tridiagonal && !mpas && !halo && !pencils);
    OK(halocline_solver_free(NULL));
}

static halocline_grid *bad_grids_and_a_good_one(halocline_devices *devices) {
    halocline_grid *grid;
    double widths[3] = {1, 1, 1};
    struct {
        halocline_grid_options known;
        int64_t added;
    } later;
    halocline_grid_options *options = &later.known;
    memset(&later, 0, sizeof later);
    options->cells[0] = N;
    INVALID("`options` is NULL", halocline_grid_create(devices, NULL, &grid));
    INVALID("set it to its sizeof", halocline_grid_create(devices, options, &grid));
    options->size = (size_t)-8;
    INVALID("set it to its sizeof", halocline_grid_create(devices, options, &grid));
    options->size = sizeof later;
    later.added = 1;
    INVALID("a later halocline", halocline_grid_create(devices, options, &grid));
    later.added = 0;
    options->cells[2] = 5;
    INVALID("no cells", halocline_grid_create(devices, options, &grid));
    options->cells[2] = -1;
    INVALID("`cells` holds -1", halocline_grid_create(devices, options, &grid));
    options->cells[2] = 0;
    options->widths[0] = widths;
    options->width_counts[0] = 3;
    INVALID("expected 60", halocline_grid_create(devices, options, &grid));
    options->widths[0] = NULL;
    options->width_counts[0] = 0;
    options->own_first[0] = 1;
    INVALID("without `own_cells`", halocline_grid_create(devices, options, &grid));
    options->own_first[0] = 0;
    options->own_cells[0] = N - 1;
    INVALID("must fill it", halocline_grid_create(devices, options, &grid));
    options->own_cells[0] = N;
    options->precision = 9;
    INVALID("HALOCLINE_PRECISION_*", halocline_grid_create(devices, options, &grid));
    options->precision = 0;
    OK(halocline_grid_create(devices, options, &grid));
    INVALID("NULL", halocline_grid_box(grid, NULL, NULL));
    return grid;
}

static void bad_solves_and_a_good_one(halocline_solver *solver) {
    double f[N + 1], u[N], flow;
    halocline_layout row = doubles(N, 0), wrong = doubles(N + 1, 0);
    START(halocline_stop, stop);
    START(halocline_report, report);
    for (int x = 0; x < N; x++) f[x] = 1, u[x] = 7;

    INVALID("none of this problem's keys", halocline_solver_set_number(solver, "ky", 1));
    INVALID("`key` is NULL", halocline_solver_set_number(solver, NULL, 1));
    INVALID("`values` is NULL", halocline_solver_set_array(solver, "k", NULL, &row));
    INVALID("layout of values", halocline_solver_set_array(solver, "k", f, NULL));
    INVALID("not aligned", halocline_solver_set_array(solver, "k", (char *)f + 1, &row));
    INVALID("expected [60, 1, 1]", halocline_solver_set_array(solver, "k", f, &wrong));
    INVALID("expected [61, 1, 1]", halocline_solver_set_array(solver, "vx", f, &row));
    wrong.extent[0] = wrong.extent[1] = wrong.extent[2] = INT32_MAX;
    INVALID("larger than any memory", halocline_solver_set_array(solver, "k", f, &wrong));
    wrong = row;
    wrong.element = HALOCLINE_COMPLEX_FLOAT;
    INVALID("expected Double", halocline_solver_set_array(solver, "k", f, &wrong));
    INVALID("the side `left`", halocline_solver_set_side(solver, "left", HALOCLINE_DIRICHLET, 0, 0));
    INVALID("`kind` is", halocline_solver_set_side(solver, "x", HALOCLINE_GHOSTS_PERIODIC, 0, 0));
    INVALID("`transfer`", halocline_solver_set_side(solver, "x", HALOCLINE_ROBIN, 0, -1));
    INVALID("one side", halocline_solver_set_side_array(solver, "x", HALOCLINE_DIRICHLET, f, NULL, &row));
    INVALID("solve first", halocline_solver_flow(solver, "x", &flow));

    FAILS(HALOCLINE_UNBALANCED, "`drop_imbalance`", halocline_solver_solve(solver, f, &row, u, &row, NULL, NULL));
    OK(halocline_solver_set_side(solver, "x", HALOCLINE_DIRICHLET, 0, 0));
    OK(halocline_solver_set_number(solver, "k", -1));
    INVALID("conductivity", halocline_solver_solve(solver, f, &row, u, &row, NULL, NULL));
    OK(halocline_solver_set_number(solver, "kx", 5));
    OK(halocline_solver_reset(solver, "k"));
    OK(halocline_solver_reset(solver, "kx"));
    f[9] = NAN;
    FAILS(HALOCLINE_NOT_FINITE, "NaN", halocline_solver_solve(solver, f, &row, u, &row, NULL, &report));
    f[9] = 1;
    stop.max_iterations = 1;
    FAILS(HALOCLINE_NOT_CONVERGED, "limit", halocline_solver_solve(solver, f, &row, u, &row, &stop, &report));
    CHECK(report.iterations == 1 && report.residual > 0 && report.size == sizeof report);
    report.size = 8;
    INVALID("`report`", halocline_solver_solve(solver, f, &row, u, &row, NULL, &report));

    int is_untouched = 1, is_exact = 1;
    for (int x = 0; x < N; x++) is_untouched &= u[x] == 7;
    CHECK(is_untouched);
    OK(halocline_solver_solve(solver, f, &row, f, &row, NULL, NULL));
    for (int x = 0; x < N; x++) is_exact &= fabs(f[x] - ((x + 0.5) * (N - x - 0.5) / 2 + 0.125)) < 1e-6;
    CHECK(is_exact);
    INVALID("`flow` is NULL", halocline_solver_flow(solver, "x", NULL));
    INVALID("`axis` is 22", halocline_solver_flux(solver, HALOCLINE_Y, f, &row));
}

static void bad_columns(halocline_devices *devices) {
    double zeros[6] = {0, 0, 0, 0, 0, 0};
    halocline_layout right = doubles(3, 2), turned = doubles(2, 3);
    halocline_tridiagonal *tridiagonal;
    halocline_mpas *mpas;
    START(halocline_tridiagonal_options, systems);
    START(halocline_mpas_options, columns);
    INVALID("2 to 1,024 levels", halocline_tridiagonal_create(devices, &systems, &tridiagonal));
    systems.levels = columns.levels = 3;
    systems.columns = columns.columns = 2;
    OK(halocline_tridiagonal_create(devices, &systems, &tridiagonal));
    INVALID("levels first", halocline_tridiagonal_factor(tridiagonal, zeros, zeros, zeros, &turned));
    FAILS(HALOCLINE_BAD_PIVOT, "`zero_mean`", halocline_tridiagonal_factor(tridiagonal, zeros, zeros, zeros, &right));
    INVALID("not factored", halocline_tridiagonal_solve(tridiagonal, zeros, zeros, &right));
    INVALID("no such handle", halocline_mpas_free((halocline_mpas *)tridiagonal));
    OK(halocline_tridiagonal_free(tridiagonal));

    INVALID("`epssm`", halocline_mpas_create(devices, &columns, &mpas));
    columns.epssm = 0.1;
    OK(halocline_mpas_create(devices, &columns, &mpas));
    INVALID("none of MPAS's arrays", halocline_mpas_write(mpas, "theta", zeros, &right));
    INVALID("[4, 2] for `w`", halocline_mpas_write(mpas, "w", zeros, &right));
    INVALID("`zz`", halocline_mpas_coefficients(mpas, 1));
    OK(halocline_mpas_free(mpas));
}

int main(void) {
    halocline_devices *devices;
    halocline_solver *solver;
    START(halocline_devices_options, named);
    START(halocline_solver_options, options);
    CHECK(strlen(halocline_message()) == 0);
    null_handles();
    named.adapter = "no such card";
    FAILS(HALOCLINE_NO_ADAPTER, "no such card", halocline_devices_open(&named, &devices));
    CHECK(halocline_devices_open_mpi(0, NULL, &devices) != HALOCLINE_OK && strstr(halocline_message(), "MPI"));

    OK(halocline_devices_open(NULL, &devices));
    bad_columns(devices);
    halocline_grid *grid = bad_grids_and_a_good_one(devices);
    options.method = HALOCLINE_METHOD_CG;
    OK(halocline_solver_create(grid, &options, &solver));
    OK(halocline_devices_free(devices));
    OK(halocline_grid_free(grid));
    INVALID("has been freed", halocline_grid_free(grid));
    bad_solves_and_a_good_one(solver);
    OK(halocline_solver_free(solver));
    printf("%d passed, %d failed\n", passed, failed);
    return failed != 0;
}
