"""Random code for the fuzz tests.

Each seed gives one program. For a longer run, set NGYM_FUZZ_SEED to the first seed and NGYM_FUZZ_COUNT to
the number of programs.
"""

import os
import re

# Each hole is filled by the kind that it names: I an integer, F a float, B a truth value, V a vector of
# three, M a 3 by 3 matrix, R a row of the trial, C a channel, P periods, S a statement. W is a matrix and U a
# vector that can be written to, and often a view. O is a memory order. No program can raise.
LEAVES = {
    "I": "i; j; self.count; 2; -1; rng.randint(3); rng.choice([-2, 0, 5]); len(self.ob); rng.poisson(1)",
    "F": "x; y; self.level; 0.1; -1.5; rng.rand(); rng.randn(); np.random.normal(); rng.choice([0.3, 2.5])",
    "B": "flag; True; rng.rand() < 0.5; rng.rand() < 0.03; self.name == 'a'",
    "V": "a; b; self.vector.copy(); rng.rand(3); rng.randn(3); np.zeros(3); rng.permutation(3) * 1.0",
    "M": "m; n; self.matrix; self.matrix.T; rng.rand(3, 3); np.eye(3) * rng.randint(3)",
    "W": "m; n; m.T; self.ob[:3, 2:5]; self.view_ob()[-3:, 5:]",
    "U": "a; b; m[0]; n[:, 1]",
    "O": "'C'; 'F'; 'A'; 'K'",
    "R": "0; -1; rng.randint(-3, 3)",
    "C": "1; -1; rng.randint(8); 'pair'; 'rest'; None; [3, 1]",
    "P": "'cue'; 'go'; 'late'; None; ['cue', 'late']",
    "S": "i = {I}; x = {F}; a = {V}",
}
FORMS = {
    "I": """{I} + {I}; {I} - {I}; {I} % 7 * {I} % 11; {I} // 2; {I} % -3; -{I}; abs({I}); min({I}, {I});
        max({I}, 0); int({F}); round({F}); math.floor({F}); int({B}); 1 * {B} + {B}; {I} if {B} else {I};
        [{I}, {I}, 4][{R}]; np.argmax({V}); ({V} > {F}).sum(); {I} & 5; {I} ^ {I}; np.int64({I});
        self.names[rng.choice(['a', 'b'])]; rng.randint({I} % 3 + 1); self.gt[{R}]; np.sign({I})""",
    "F": """{F} + {F}; {F} - {I}; {F} * math.tanh({F}); {F} / (1 + abs({F})); {I} / 3; {F} % 0.7; {F} // 0.3;
        np.float32({F}); float({I}); np.cos({F}); math.sqrt(abs({F})); np.exp(-abs({F})); max({F}, {F});
        np.clip({F}, -1, 1); {F} if {B} else {F}; {V}[{R}]; {V}.sum(); {V}.mean(); {V}.max(); sum({V});
        [{F}, {F}, 0.5][{R}]; rng.uniform({F}, {F}); np.round({F}, 1); math.sin({F}) ** 2; {B} * {F};
        self.ob[{R}, {R}]; np.where({B}, {F}, {F})[()]; sum([{F}, {I}, {F}])""",
    "B": """{F} < {F}; {I} == {I}; {I} >= {F}; not {B}; {B} and {B}; {B} or {B}; {B} & {B}; {B} != {B};
        {I} in (0, 2); ({V} > 0.5).any(); isinstance({F}, float); {B} is True; bool({I})""",
    "V": """{V} + {V}; {V} * np.tanh({F}); {V} - {I}; np.array([{F}, {I}, {F}]); np.roll({V}, {I}); {V}[::-1];
        np.where({V} > {F}, {V}, {F}); np.maximum({V}, {F}); np.sin({V}) ** 2; {V}.astype(np.float32);
        np.eye(3)[{R}]; self.matrix[{R}] + 0; {V}[rng.permutation(3)]; np.full(3, 1.0 * {F}); np.cumsum({V});
        {V} if {B} else {V}; [{V}, {V}, {V}][{R}]; self.ob[{R}, 2:5]; self.ob[:3, {R}]; np.sort({V});
        np.concatenate([{V}[:1], {V}[1:]]); np.stack([{V}, {V}, {V}])[{R}]; {V}.copy();
        {U}; {M}[{R}] + 0; {M}[:, {R}] * 1; np.diag({M}) + 0; {M}.ravel({O})[1:4] + 0; {M}.flatten({O})[2:5];
        {M}.sum({R} % 2)""",
    "M": """{W}; {W}; {M}.T; {M}[::-1]; {M} if {B} else {M}; [{M}, {M}][int({B})]; np.real({M});
        np.broadcast_to({V}, (3, 3))""",
    "W": """{W}.T; {W}[::-1]; {W}[:, ::-1]; np.real({W}); np.asarray({W}, order={O}); np.rot90({W}, {R});
        {W}.reshape(9).reshape(3, 3); {W}.ravel({O}).reshape(3, 3, order='F'); np.einsum('ij->ji', {W});
        {W}.astype(float, copy=False); np.ascontiguousarray({W}); [{W}, {W}][int({B})]; {M}.copy({O});
        {M}.copy(); np.array({M}); copy.copy({M}); {M}.astype(np.float32); np.zeros_like({M}); {M} + {M};
        np.full_like({M}, {F}); np.ones((3, 3), float, 'F'); {M} * np.tanh({F}); {M}[:, [2, 0, 1]];
        {M} - {V}; {M}[rng.permutation(3)]; np.where({M} > {F}, {M}, 0); np.clip({M}, -1, 1);
        np.hstack([{M}, {M}])[:, 1::2]; np.stack([{V}, {V}, {V}], 1); np.take({M}, [1, 2, {R}], 1);
        np.cumsum({M}, 0); np.roll({M}, 1, 0); np.outer({V}, np.tanh({V})); rng.permutation({M})""",
    "U": """{W}[{R}]; {W}[:, {R}]; {W}.reshape(-1)[2:5]; {W}.ravel({O})[::3]; np.einsum('ii->i', {W});
        {U}[::-1]; np.real({U}); {U}.ravel()""",
    "O": "{O}",
    "R": "{I} % 3; {I} % 6 - 3; int({B})",
    "C": "{I} % 8; [{R}, 4]; slice({I} % 4, 5); rng.choice(8, 2, replace=False)",
    "P": "['cue', 'go', 'late'][{R}]; 'go' if {B} else 'late'",
    "S": """i = {I}; j = {I}; x = {F}; y = {F}; flag = {B}; a = {V}; b = {V}; a[{R}] = {F}; b[{R}] += {F};
        a += {V}; b *= np.tanh({F}); a[a > {F}] = {F}; b[1:] = {V}[:2]; rng.shuffle(a); self.count = {I} % 9;
        self.level = np.tanh({F}); self.name = 'a' if {B} else 'b'; self.names['b'] = {I} % 5;
        self.add_ob({F}, {P}, {C}); self.set_ob({F}, {P}, {C}); self.add_ob({V}, {P}, range(2, 5));
        self.add_randn({F}, abs({F}), {P}, {C}); self.set_groundtruth({I} % 8, {P}, 'choice');
        self.ob[{R}, {R}] = {F}; self.ob[{R} : {I}, 5:] += {V}; self.ob[{I} :, {R}] *= np.tanh({F});
        self.ob[{R}, 1:4] -= {V}; self.ob[:, [1, 4]] *= np.tanh({F});
        self.gt[{I} : {I}] = {I}; self.gt[{R}] += {B}; self.ob = self.ob.copy(); self.ob = np.tanh(self.ob);
        self.timing['go'] = 100 + {I} % 3 * 100; m = {W}; n = {W}; a = {U}; b = {U}; {U}[{R}] = {F};
        {W}[{R}, {R}] += {F}; {W}[...] = {M}; m += {M}; n *= np.tanh({M}); {U}[:] = {V}; {W}[{R}] -= {V};
        {W}.reshape(-1)[rng.rand(9) < 0.02] = 0; {W}.ravel()[{R}] = {F}""",
}
BLOCKS = ["if {B}:", "if {B}:", "for j in range({I} % 3):", "for x in {V}:", "while rng.rand() < 0.2:"]


def seeds(usual_count):
    first = int(os.environ.get("NGYM_FUZZ_SEED", 0))
    return range(first, first + int(os.environ.get("NGYM_FUZZ_COUNT", usual_count)))


class Grammar:
    def __init__(self, leaves, forms, random):
        self.leaves, self.forms, self.random = leaves, forms, random

    def fill(self, text, depth):
        def expand(hole):
            options = (self.forms if self.random.random() < depth / 3 else self.leaves)[hole[1]].split(";")
            return f"({self.fill(self.random.choice(options).strip(), depth - 1)})"

        return re.sub(r"\{([A-Z])\}", expand, text)

    def statements(self, count, indent=""):
        random = self.random
        for _ in range(count):
            if len(indent) < 8 and random.random() < 0.15:
                yield indent + self.fill(random.choice(BLOCKS), 1)
                yield from self.statements(random.randint(1, 2), indent + "    ")
            else:
                yield indent + self.fill(random.choice(self.forms["S"].split(";")).strip(), 2)
