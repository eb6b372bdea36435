"""A toy language and toy handwriting, with known trees."""

import numpy as np

NOUNS, VERBS, ADJECTIVES = ("cat", "dög", "bird", "fox"), ("sees", "hears"), ("big", "red")


def block(*words):
    """From each word's form, tag, head and label."""
    rows = (
        f"{i}\t{form}\t{form}\t{tag}\t_\t_\t{head}\t{label}\t_\t_\n"
        for i, (form, tag, head, label) in enumerate(words, 1)
    )
    return "".join(rows) + "\n"


def treebank(count, seed=0):
    """A subject, a verb and an object. A last word "too" belongs to the subject, across the verb."""
    random, blocks = np.random.default_rng(seed), []
    for _ in range(count):
        before, after = random.integers(3, size=2)
        subject, verb, thing = before + 1, before + 2, before + after + 3
        words = [(random.choice(ADJECTIVES), "ADJ", subject, "amod") for _ in range(before)]
        words += [(random.choice(NOUNS), "NOUN", verb, "nsubj"), (random.choice(VERBS), "VERB", 0, "root")]
        words += [(random.choice(ADJECTIVES), "ADJ", thing, "amod") for _ in range(after)]
        words += [(random.choice(NOUNS), "NOUN", verb, "obj:direct")]
        blocks.append(block(*words, *[("too", "ADV", subject, "advmod")] * random.integers(2)))
    return "".join(blocks)


def inkml(mathml, boxes, order=None, labelled=True):
    """`boxes` maps each symbol's id to its left, top, right and bottom. Its one stroke is a Z."""
    traces = [f'<trace id="t{name}">{a} {b}, {c} {b}, {a} {d}, {c} {d}</trace>' for name, (a, b, c, d) in boxes.items()]
    groups = [
        f'<traceGroup><annotation type="truth">{name * labelled}</annotation><traceView traceDataRef="t{name}"/>'
        f'<annotationXML href="{name}"/></traceGroup>'
        for name in boxes
    ]
    order = range(len(boxes)) if order is None else order
    return "\n".join(
        [
            '<ink xmlns="http://www.w3.org/2003/InkML">',
            f'<annotationXML><math xmlns="http://www.w3.org/1998/Math/MathML">{mathml}</math></annotationXML>',
            *(traces[index] for index in order),
            "<traceGroup>",
            *(groups[index] for index in order),
            "</traceGroup></ink>",
        ]
    )


def mi(name):
    return f'<mi xml:id="{name}">x</mi>'


def formula(random):
    """The MathML and boxes of a row of symbols, scripts and fractions."""
    mathml, boxes = "", {}
    for term, kind in enumerate(random.choice(["mi", "msup", "msub", "mfrac"], random.integers(1, 5))):
        a, b, c, x = f"a{term}", f"b{term}", f"c{term}", 30 * term
        if kind == "mfrac":
            mathml += f'<mfrac xml:id="{a}">{mi(b)}{mi(c)}</mfrac>'
            boxes |= {a: (x, 5, x + 20, 5), b: (x + 5, -9, x + 15, 1), c: (x + 5, 9, x + 15, 19)}
        else:
            mathml += mi(a) if kind == "mi" else f"<{kind}>{mi(a)}{mi(b)}</{kind}>"
            top = {"msup": -7, "msub": 11}.get(kind)
            boxes |= {a: (x, 0, x + 10, 10)} | ({b: (x + 13, top, x + 19, top + 6)} if top else {})
    return mathml, {name: np.round(box + random.uniform(-0.4, 0.4, 4), 2) for name, box in boxes.items()}


def write_formulas(folder, count, seed=0):
    random = np.random.default_rng(seed)
    folder.mkdir(parents=True, exist_ok=True)
    for index in range(count):
        (folder / f"{index}.inkml").write_text(inkml(*formula(random)))
    return folder
