/* A small MPI program. The names say which functions are on a path to MPI. */
#include <mpi.h>
#include <stdio.h>

#define KEPT __attribute__((noipa))

KEPT static double local_square(double x)
{
    return x * x;
}

KEPT static double local_work(int step)
{
    return local_square(step) + 1;
}

KEPT static void local_print(double sum)
{
    printf("%g\n", sum);
}

KEPT static double path_sum(double part)
{
    double sum = 0;
    MPI_Allreduce(&part, &sum, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
    return sum;
}

KEPT static int path_by_alias(void)
{
    return PMPI_Barrier(MPI_COMM_WORLD);
}

KEPT static int path_by_tail_jump(void)
{
    return path_by_alias();
}

KEPT static double path_solve(void)
{
    double sum = 0;
    for (int step = 0; step < 10; step++)
        sum += path_sum(local_work(step));
    return sum;
}

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    path_by_tail_jump();
    local_print(path_solve());
    return MPI_Finalize();
}
