"""Random formulas in FFmpeg's expression language."""

import random
from collections.abc import Sequence

from .graph import Formula

CONSTANTS = ["0", "1", "2", "3", "7", "16", "100", "128", "255", "256", "1023", "65535", "0.5", "0.25", "0.1", "1.5"]
RARE_CONSTANTS = ["(-1)", "(-0.5)", "(-300)", "PI", "E", "PHI", "1e-3", "1e10", "0x7f", "1Ki", "2147483648", "(1/0)"]
ARITHMETIC = ["({}+{})", "({}-{})", "({}*{})", "({}/{})", "({}+{}*{})", "({}-{}-{})", "({}*{}/{})", "(-{})"]
FUNCTIONS = [
    *(f"{name}({{}})" for name in ("abs", "floor", "ceil", "trunc", "round", "sgn", "not", "isnan", "isinf", "sqrt")),
    *(f"{name}({{}},{{}})" for name in ("min", "max", "mod", "eq", "gt", "gte", "lt", "lte", "if", "ifnot")),
    *(f"{name}({{}},{{}})" for name in ("bitand", "bitor", "gcd")),
    *(f"{name}({{}},{{}},{{}})" for name in ("clip", "between", "lerp", "if", "ifnot")),
    "if(gt({},{}),{},{})",
    "clip({},0,255)",
    "({})^2",
]
# Every variable is stored before it is loaded, and every loop ends.
STATEMENTS = [
    "(st(0,{});ld(0)*ld(0)/{})",
    "(st(1,{});if({},st(1,ld(1)+1));ld(1))",
    "(st(2,{});st(3,0);while(lt(ld(3),3),st(2,ld(2)*0.5+ld(3));st(3,ld(3)+1));ld(2))",
    "(st(4,abs(mod({},1000)));random(4)*255)",
]
# These may differ from the C library's by one ulp. Scaling moves their results away from integers, and clipping keeps
# that ulp far below one code value.
INEXACT_FUNCTIONS = [
    f"clip({call}*97.31+0.137,-999.3,999.3)"
    for call in (
        *(f"{name}({{}})" for name in ("sin", "cos", "tan", "atan", "tanh", "log", "squish", "gauss")),
        *(f"{name}({{}}/256)" for name in ("asin", "acos", "sinh", "cosh", "exp")),
        *(f"{name}({{}},{{}})" for name in ("atan2", "hypot", "pow")),
    )
]


def generate_formula(rng: random.Random, variables: Sequence[str], max_depth: int = 3) -> Formula:
    """Returns a formula of `variables`. One that has operands, such as `p({},{})`, gets coordinates for them."""
    if max_depth == 0 or rng.random() < 0.15:
        template = rng.choice(rng.choices([variables, CONSTANTS, RARE_CONSTANTS], [13, 6, 1])[0])
        if "{}" not in template:
            return Formula(template)
        return Formula(template, tuple(generate_coordinate(rng, axis) for axis in "XY"))
    template = rng.choice(rng.choices([ARITHMETIC, FUNCTIONS, INEXACT_FUNCTIONS, STATEMENTS], [10, 8, 2, 1])[0])
    operands = (generate_formula(rng, variables, max_depth - 1) for _ in range(template.count("{}")))
    return Formula(template, tuple(operands))


def generate_coordinate(rng: random.Random, axis: str) -> Formula:
    if rng.random() < 0.2:
        return generate_formula(rng, ["X", "Y", "W", "H"], 2)
    suffix = rng.choice(["", "", "", "+1", "-1", "-2", "+0.5", "-0.25", "/2", "*2", "*0.7+1.1", "*3-W", "*-1+H-1"])
    return Formula(axis + suffix)
