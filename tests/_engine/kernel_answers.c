/* Writes what the kernels compute to standard output, for test_other_processors.py to check. */
#include <stdio.h>

#include "kernels.h"

enum { BLOCKS = 2048, ROWS = 5, STRIDE = 41, WIDEST = 40 };

int main(void) {
    static float normals[BLOCKS * NGF_BLOCK];
    const ngf_kernels *sets[3];
    const int last = ngf_available(sets) - 1;
    const ngf_kernels *set = sets[last];
    const uint32_t key[4] = {1, 2, 3, 4};
    uint32_t question[8], answer[NGF_BLOCK];

    while (fread(question, sizeof question, 1, stdin) == 1) { /* a key and a counter */
        ngf_threefry(question, question + 4, answer);
        fwrite(answer, 4, 4, stdout);
        set->words(question, question + 4, 1, answer);
        fwrite(answer, 4, 4, stdout);
    }
    set->normals(key, (1ull << 32) + 5, 0, BLOCKS, normals);
    fwrite(normals, sizeof normals, 1, stdout);

    for (int width = 1; width <= WIDEST; width++) {
        float canvas[ROWS * STRIDE] = {0};
        double values[WIDEST];
        for (int i = 0; i < width; i++) values[i] = i / 7.0;
        set->copy(canvas, STRIDE, ROWS, width, normals, WIDEST);
        set->add(canvas, STRIDE, ROWS, width, values, 0);
        set->add_noise(canvas, STRIDE, ROWS, width, normals, 0.3f, 0.7f);
        set->set_noise(canvas, STRIDE, 1, width, normals, 0.3f, 0.7f, normals + 1);
        fwrite(canvas, sizeof canvas, 1, stdout);
    }
    return 0;
}
