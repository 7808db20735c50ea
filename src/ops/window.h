// The window that convolutions and pools slide over an image.
//
// A tap is one cell of the window, and a place is one position of it. Kernels go tap by tap, so
// that one table of offsets serves every channel, at any rank.
#ifndef OPS_WINDOW_H
#define OPS_WINDOW_H

#include "ops/numbers.h"

typedef struct {
    int64_t stride, dilation, before, after;
    int64_t size, length, places; // of the window, of the image, and along it; set by fit_window
} window_axis;

typedef struct {
    int rank;
    enum {
        PADS_GIVEN,
        PADS_NONE,
        PADS_SAME_UPPER,
        PADS_SAME_LOWER,
    } padding;
    window_axis axes[OPTP_MAX_RANK];
    int64_t taps, pixels, places; // set by fit_window, like `offsets`
    int64_t *offsets;
} window;

// `count` numbers, none negative, each `fallback` if the attribute is absent.
const int64_t *window_arg(optp_call *call, const char *name, int count, int64_t fallback);

// Reads strides, dilations, pads and auto_pad.
window read_window(optp_call *call, int rank);

bool pads_to_same(const window *w);

// How much of the image a window of `size` cells covers.
optp_dim window_extent(const window_axis *axis, optp_dim size);

// How far such a window can slide along the padded image.
optp_dim window_travel(const window_axis *axis, optp_dim size, optp_dim length);

// The length of the image over which the window has exactly this many places.
optp_dim window_source_length(const window_axis *axis, optp_dim size, optp_dim places);

// Splits `total` between the two ends, as auto_pad says.
void split_padding(const window *w, window_axis *axis, int64_t total);

// Completes the window for a kernel, and works out automatic padding.
void fit_window(optp_call *call, window *w, const int64_t *sizes, const int64_t *lengths,
                const int64_t *places);

// For each place, the pixel that the tap lies on, or -1. Valid until the next call.
const int64_t *tap_offsets(const window *w, int64_t tap);

// Adds rows, each with a number for every place, onto as many images, at the latest offsets.
void scatter_tap(const window *w, double *images, const double *rows, int64_t planes,
                 int64_t row_step);

// State the shape of result 0 from the image and the weights at these indices.
void set_convolution_shape(optp_call *call, int x_index, int w_index);
void set_pool_shape(optp_call *call);
void set_global_pool_shape(optp_call *call);

// Fills `rows`, [channels, places], with what one tap sees of image `n`.
typedef void tap_reader(const void *state, const window *w, numbers x, int64_t n, int64_t tap,
                        double *rows);

// The convolution that goes with set_convolution_shape. A NULL reader is the plain one.
numbers convolve_numbers(optp_call *call, numbers x, numbers weights, tap_reader *read,
                         const void *state);

#endif
