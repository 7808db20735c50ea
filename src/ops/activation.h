// Activations that an op names in an attribute, or has built in.
#ifndef OPS_ACTIVATION_H
#define OPS_ACTIVATION_H

#include "ops/numbers.h"

typedef struct {
    int kind;
    double alpha, beta;
} activation;

// Takes the parameters that it needs from the front of the two lists, which may be one and the
// same. Runtimes differ on the defaults, so it gives up where one is missing.
activation activation_named(optp_call *call, optp_text name, numbers *alphas, numbers *betas);

double activate(activation f, double x);

// A list of floats; empty if it is absent.
numbers floats_arg(optp_call *call, const char *name);

// Applies what the "activation" attribute names, if the node has one.
void apply_fused_activation(optp_call *call, numbers y, numbers *alphas, numbers *betas);

double swish_of(double x, double alpha);
double gelu_of(double x, bool by_tanh);

#endif
