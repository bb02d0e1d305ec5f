"""reaches('MPI_*') on a small Open MPI program."""

import pytest

from harness import needs
from harness.images import run
from harness.servers import MPI_ENVIRONMENT

SOURCE = r"""
#include <mpi.h>
#include <stdio.h>

#define KEPT __attribute__((noipa))

KEPT static double local_square(double x) { return x * x; }
KEPT static double local_work(int step) { return local_square(step) + 1; }
KEPT static void local_print(double sum) { printf("%g\n", sum); }
KEPT static double path_sum(double part)
{
    double sum = 0;
    MPI_Allreduce(&part, &sum, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
    return sum;
}
KEPT static int path_by_alias(void) { return PMPI_Barrier(MPI_COMM_WORLD); }
KEPT static int path_by_tail_jump(void) { return path_by_alias(); }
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
"""
ON_PATH_TO_MPI = {"main": 1, "path_solve": 1, "path_sum": 10, "path_by_alias": 1, "path_by_tail_jump": 1}


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    path = tmp_path_factory.mktemp("mpi") / "ranks"
    run("mpicc", "-O2", "-o", path, "-xc", "-", "-xnone", input=SOURCE)
    return path


def test_the_paths_to_mpi_are_previewed(tripline, program):
    rows = tripline.json("functions", program, "--where", "reaches('MPI_*')")
    assert {row["function"] for row in rows} == set(ON_PATH_TO_MPI)


@pytest.mark.parametrize("ranks", [pytest.param(1, id="singleton", marks=pytest.mark.soak), pytest.param(2, id="mpirun")])
def test_the_paths_to_mpi_are_recorded(tripline, program, ranks):
    launcher = [needs("mpirun"), "-n", ranks] if ranks > 1 else []
    result = tripline("record", "--no-sample", "--where", "reaches('MPI_*')", "--", *launcher, program, input="",
                      env=MPI_ENVIRONMENT)
    assert result.stdout.split() == [str(295 * ranks)] * ranks
    db = tripline.db()
    assert {name: calls for name, calls in db.calls("ranks").items() if calls is not None} == {
        name: calls * ranks for name, calls in ON_PATH_TO_MPI.items()}
    assert db.calls()["MPI_Allreduce"] == 10 * ranks
    assert db.calls("libc.so.6")["malloc"] is None
