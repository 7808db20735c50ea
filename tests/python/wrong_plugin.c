// A plugin with one wrong rule, for the tests of check and bisect.
#include <optpipe/pass.h>

OPTP_REWRITE(tanh_is_odd, "Neg(Tanh(Neg(x)))", "Tanh(x)");
OPTP_REWRITE(cos_is_odd, "Neg(Cos(Neg(Mul(x, #k))))", "Cos(Mul(x, k))");

OPTP_PASS(wrong, .name = "symmetries", .version = 1,
          .ops = "Neg 6-13, Tanh 6-13, Cos 7-22, Mul 7-14",
          .rules = OPTP_RULES(&tanh_is_odd, &cos_is_odd));
