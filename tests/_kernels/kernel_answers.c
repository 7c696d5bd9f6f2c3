/* Writes what the kernels compute to standard output, for test_other_processors.py to check. */
#include <stdio.h>

#include "kernels.h"

enum { BLOCKS = 2048, ROWS = 5, STRIDE = 41, WIDEST = 40, PITCH = 32, STEPS = 23 };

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
        float cells[ROWS * STRIDE] = {0};
        double values[WIDEST];
        for (int i = 0; i < width; i++) values[i] = i / 7.0;
        set->copy(cells, STRIDE, ROWS, width, normals, WIDEST);
        set->add(cells, STRIDE, ROWS, width, values, 0);
        set->add_noise(cells, STRIDE, ROWS, width, normals, 0.3f, 0.7f);
        set->copy(cells, STRIDE, 1, width, normals + 1, 0);
        set->add_noise(cells, STRIDE, 1, width, normals, 0.3f, 0.7f);
        fwrite(cells, sizeof cells, 1, stdout);
    }

    for (int width = 1; width <= NGF_NARROW; width++) {
        uint32_t tile[NGF_LANES][PITCH] = {{0}}, *planes[NGF_NARROW], rows[STEPS][NGF_LANES];
        double values[STEPS * NGF_NARROW];
        for (int i = 0; i < width; i++) planes[i] = tile[i];
        for (int i = 0; i < STEPS * width; i++) values[i] = i / 7.0;
        set->plane_set(tile[0], 1, 20, ngf_bits(0.5f));
        set->plane_change(tile[0], 2, 21, 3, 0.1);
        set->plane_values(planes, width, 5, 15, values, 1);
        set->plane_noise(planes, width, 3, 22, normals + 1000, 0.3f, 0.7f);
        set->turn((char *)rows, sizeof rows[0], tile[0], PITCH, NGF_LANES, STEPS, 0);
        fwrite(rows, sizeof rows, 1, stdout);
    }
    double units[64];
    set->units((const uint32_t *)memcpy(answer, normals, sizeof answer), NGF_BLOCK / 2, units);
    fwrite(units, 8, NGF_BLOCK / 2, stdout);
    return 0;
}
