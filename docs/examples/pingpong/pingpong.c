// An MPI ping-pong that prints a table in the layout of OSU's benchmarks. SEND is set by the build.
#include <mpi.h>
#include <stdio.h>

int main(int argc, char **argv) {
    static char buffer[4096];
    int rank, rounds = 10;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    if (rank == 0) printf("# OSU MPI Latency Test\n# Size    Latency (us)\n");
    for (int size = 64; size <= 4096; size *= 8) {
        double start = MPI_Wtime();
        for (int turn = 0; turn < 2 * rounds; turn++) {
            if (turn % 2 == rank) SEND(buffer, size, MPI_CHAR, 1 - rank, 0, MPI_COMM_WORLD);
            else MPI_Recv(buffer, size, MPI_CHAR, 1 - rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        }
        if (rank == 0) printf("%-9d %.2f\n", size, (MPI_Wtime() - start) * 1e6 / (2 * rounds));
    }
    return MPI_Finalize();
}
