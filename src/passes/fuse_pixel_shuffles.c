// Fuses the Reshape, Transpose and Reshape that move blocks of pixels into channels, or out of
// them. The shapes prove that the same elements go to the same places.
#include "optpipe/movement.h"
#include "optpipe/pass.h"

// Whether `deep` is [n, c * size * size, h, w] and `wide` is [n, c, h * size, w * size], given
// `blocks` as [n, c, h, size, w, size].
static bool are_two_views(const optp_value *deep, const optp_value *wide, const optp_value *blocks)
{
    optp_dim n = optp_length(blocks, 0), c = optp_length(blocks, 1), h = optp_length(blocks, 2);
    optp_dim size = optp_length(blocks, 3), w = optp_length(blocks, 4);
    optp_dim deep_dims[] = {n, optp_dim_mul(c, optp_dim_mul(size, size)), h, w};
    optp_dim wide_dims[] = {n, c, optp_dim_mul(h, size), optp_dim_mul(w, size)};
    return optp_dim_is_constant(size) && size.offset > 1 &&
           optp_dim_equal(size, optp_length(blocks, 5)) && optp_has_shape(deep, 4, deep_dims) &&
           optp_has_shape(wide, 4, wide_dims);
}

OPTP_RULE(
    fuse_depth_to_space,
    "split = reshape(x, ...);"
    "blocks = Transpose(split, perm=[0,3,4,1,5,2]) | crd:Transpose(split, perm=[0,1,4,2,5,3]);"
    "reshape(blocks, ...)",
    x, blocks, crd, root)
{
    if (!are_two_views(m.x, m.root, m.blocks))
        return optp_decline(rw, "the shapes are not those of square blocks");
    optp_let_int(rw, "size", optp_length(m.blocks, 3).offset);
    return optp_emit(rw, m.crd ? "DepthToSpace(x, blocksize=size, mode='CRD')"
                               : "DepthToSpace(x, blocksize=size)");
}

OPTP_RULE(
    fuse_space_to_depth,
    "blocks = reshape(x, ...);"
    "reshape(Transpose(blocks, perm=[0,3,5,1,2,4]) | crd:Transpose(blocks, perm=[0,1,3,5,2,4]),"
    "        ...)",
    x, blocks, crd, root)
{
    if (!are_two_views(m.root, m.x, m.blocks))
        return optp_decline(rw, "the shapes are not those of square blocks");
    optp_let_int(rw, "size", optp_length(m.blocks, 3).offset);
    // With one channel, the two orders are the same.
    return optp_emit(rw, m.crd && !optp_dim_is(optp_length(m.x, 1), 1)
                             ? "SpaceToDepth(x, blocksize=size, mode='CRD')"
                             : "SpaceToDepth(x, blocksize=size)");
}

OPTP_PASS(fuse_pixel_shuffles, .name = "fuse-pixel-shuffles", .version = 1,
          .description = "Fuses DepthToSpace and SpaceToDepth.", .ops = "Transpose 1-25",
          .rules = OPTP_RULES(&fuse_depth_to_space, &fuse_space_to_depth));
