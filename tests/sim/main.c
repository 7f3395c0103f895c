#include "scenarios.h"

#include <inttypes.h>
#include <stdio.h>

static const char usage[] =
    "Usage: icefence-sim seeds FIRST COUNT    run that many seeds\n"
    "       icefence-sim replays FIRST COUNT  run each twice, and compare the two runs\n"
    "       icefence-sim trace SEED           run one, printing all that happens\n"
    "       icefence-sim sweep [STRIDE]       fail each allocation and each I/O in turn\n"
    "       icefence-sim sweep-trace NUMBER   run one step of that, printing all that happens\n";

static void run_seeds(int64_t first, int64_t count, bool twice) {
    for (uint64_t seed = (uint64_t)first; seed < (uint64_t)(first + count); seed++) {
        uint64_t course = run_seed(seed, false);
        CHECK(!twice || run_seed(seed, false) == course, "simulation",
              "a replay took another course");
    }
    printf("%" PRId64 " seeds from %" PRId64 " broke no invariant\n", count, first);
}

int main(int count, char **words) {
    int64_t numbers[2] = {0};
    for (int i = 2; i < count; i++)
        if (i > 3 || !slice_to_int64(slice_of(words[i]), &numbers[i - 2]) || numbers[i - 2] < 0)
            count = 0;
    const char *mode = count > 1 ? words[1] : "";
    if (count == 4 && (text_equal(mode, "seeds") || text_equal(mode, "replays")))
        run_seeds(numbers[0], numbers[1], text_equal(mode, "replays"));
    else if (count == 3 && text_equal(mode, "trace"))
        run_seed((uint64_t)numbers[0], true);
    else if (count <= 3 && text_equal(mode, "sweep"))
        printf("%" PRId64 " single faults broke no invariant\n",
               run_sweeps(numbers[0] ? (uint64_t)numbers[0] : 1));
    else if (count == 3 && text_equal(mode, "sweep-trace"))
        run_sweep_step((uint64_t)numbers[0], true);
    else
        return fputs(usage, stderr) == EOF ? 1 : 2;
    return 0;
}
