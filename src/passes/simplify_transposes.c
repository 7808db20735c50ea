// Merges Transposes that follow one another, and removes those that move no axis. Only the order of
// the axes changes, so no element does.
#include "optpipe/pass.h"

// The other rules, here and elsewhere, then always have a `perm` to read.
OPTP_RULE(spell_out_perm, "Transpose(x, perm=none)", root, x)
{
    int rank = optp_rank(m.x);
    if (rank == OPTP_UNRANKED)
        return optp_decline(rw, "the rank is not known");
    const optp_node *user = optp_value_sole_user(m.root);
    if (optp_node_is(user, "Transpose") &&
        optp_node_region(user) == optp_node_region(optp_root(rw)))
        return optp_decline(rw, "it will merge with the next");
    int64_t reversed[OPTP_MAX_RANK];
    for (int i = 0; i < rank; i++)
        reversed[i] = rank - 1 - i;
    optp_let_ints(rw, "reversed", rank, reversed);
    return optp_emit(rw, rank < 2 ? "x" : "Transpose(x, perm=reversed)");
}

OPTP_REWRITE(drop_double_reversal, "Transpose(&Transpose(x, perm=none), perm=none)", "x");

OPTP_RULE(drop_identity_transpose, "Transpose(x, perm=#p)", root)
{
    int64_t perm[OPTP_MAX_RANK];
    int rank = optp_read_perm(optp_value_producer(m.root), perm);
    if (rank < 0 || !optp_is_identity_perm(rank, perm))
        return optp_decline(rw, "it moves an axis");
    return optp_emit(rw, "x");
}

OPTP_RULE(merge_transposes, "first = &Transpose(x, ...); Transpose(first, ...)", first, root)
{
    int64_t first[OPTP_MAX_RANK], perm[OPTP_MAX_RANK];
    int rank = optp_read_perm(optp_value_producer(m.root), perm);
    if (rank < 0 || optp_read_perm(optp_value_producer(m.first), first) != rank)
        return optp_decline(rw, "the two are not permutations of the same axes");
    for (int i = 0; i < rank; i++)
        perm[i] = first[perm[i]];
    optp_let_ints(rw, "both", rank, perm);
    return optp_emit(rw, optp_is_identity_perm(rank, perm) ? "x" : "Transpose(x, perm=both)");
}

OPTP_PASS(simplify_transposes, .name = "simplify-transposes", .version = 1,
          .description = "Merges consecutive Transposes, and removes those that move no axis.",
          .ops = "Transpose 1-25",
          .rules = OPTP_RULES(&drop_double_reversal, &merge_transposes, &drop_identity_transpose,
                              &spell_out_perm),
          .flags = OPTP_KEEPS_BITS | OPTP_ANY_FORMAT | OPTP_MATCHES_QUANTIZED);
