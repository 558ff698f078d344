// The steady temperature in a wall of brick and foam, between a warm room and a cold wind.
#include <halocline.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

enum { NX = 60, NY = 20, BRICK_CELLS = 40 };
static const double H = 0.005, BRICK = 0.8, FOAM = 0.04, ROOM = 20, WIND = -5, TRANSFER = 25;

static void check(int status) {
    if (status != HALOCLINE_OK) {
        fprintf(stderr, "halocline: %s\n", halocline_message());
        exit(EXIT_FAILURE);
    }
}

int main(void) {
    static double k[NY][NX], f[NY][NX], u[NY][NX];
    for (int y = 0; y < NY; y++)
        for (int x = 0; x < NX; x++) k[y][x] = x < BRICK_CELLS ? BRICK : FOAM;

    halocline_grid_options cells = {.size = sizeof cells, .cells = {NX, NY}, .spacing = {H, H}};
    halocline_layout layout = {.size = sizeof layout, .element = HALOCLINE_DOUBLE, .extent = {NX, NY}};
    halocline_report report = {.size = sizeof report};
    halocline_devices *devices;
    halocline_grid *grid;
    halocline_solver *solver;
    double flow;
    check(halocline_devices_open(NULL, &devices));
    check(halocline_grid_create(devices, &cells, &grid));
    check(halocline_solver_create(grid, NULL, &solver));
    check(halocline_solver_set_array(solver, "k", k, &layout));
    check(halocline_solver_set_side(solver, "x-low", HALOCLINE_DIRICHLET, ROOM, 0));
    check(halocline_solver_set_side(solver, "x-high", HALOCLINE_ROBIN, WIND, TRANSFER));
    check(halocline_solver_solve(solver, f, &layout, u, &layout, NULL, &report));
    check(halocline_solver_flow(solver, "x-high", &flow));
    check(halocline_solver_free(solver));
    check(halocline_grid_free(grid));
    check(halocline_devices_free(devices));
    printf("After %d iterations, the wall loses %.4f W/m2.\n", (int)report.iterations, flow / (NY * H));

    // The layers' resistances add up.
    double joint = BRICK_CELLS * H;
    double flux = (ROOM - WIND) / (joint / BRICK + (NX * H - joint) / FOAM + 1 / TRANSFER);
    int is_right = fabs(flow / (NY * H) - flux) < 1e-6;
    for (int y = 0; y < NY; y++)
        for (int x = 0; x < NX; x++) {
            double depth = (x + 0.5) * H;
            double exact = ROOM - flux * (fmin(depth, joint) / BRICK + fmax(depth - joint, 0) / FOAM);
            is_right &= fabs(u[y][x] - exact) < 1e-6;
        }
    puts(is_right ? "That is the exact answer." : "The answer is wrong.");
    return is_right ? EXIT_SUCCESS : EXIT_FAILURE;
}
