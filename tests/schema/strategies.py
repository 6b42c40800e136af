"""Schema text that is mostly valid, and sometimes wrong in the ways that torch is particular about."""

from hypothesis import strategies as st


def one_of(text):
    return st.sampled_from(text.split(";"))


def joined(*parts):
    return st.tuples(*(st.just(part) if isinstance(part, str) else part for part in parts)).map("".join)


def listed(items, max_size=3):
    return st.tuples(one_of(", ;, ;,; , "), st.lists(items, max_size=max_size)).map(lambda pair: pair[0].join(pair[1]))


aliases = one_of(";;;;;;(a);(a!);(b!);!;(a -> *);(a|b);(*);(a! -> a|b);( c ! )")
names = one_of(
    "Tensor;Tensor;Tensor;int;int;SymInt;float;bool;str;Scalar;ScalarType;Layout;MemoryFormat;Device;Generator;"
    "complex;SymBool;Any;t;DeviceIndex;Storage;NoneType"
)
suffixes = one_of(";;;;?;?;[];[];[]?;?[];[](a!);[][]")
simple_types = joined(names, aliases, suffixes)
types = st.recursive(
    simple_types | st.just("__torch__.torch.classes.quantized.LinearPackedParamsBase"),
    lambda inner: st.one_of(
        joined("(", listed(inner), ")", suffixes),
        joined("Dict(", one_of("str;int;Tensor;t"), ", ", inner, ")", aliases, suffixes),
        joined(one_of("Future;RRef;Await"), "(", inner, ")", suffixes),
    ),
    max_leaves=3,
)
constants = one_of(
    "None;None;0;1;-1;- 2;7;010;0x10;1.;.5;1e-5;1E3;-2.5e+10;1j;True;False;Mean;float;bfloat16;contiguous_format;"
    r"""nonsense;9223372036854775807;9223372036854775808;"";"a, b) -> (c";'it\'s';"\101\n";"cpu";"#";"é" """.strip()
)
suited_defaults = one_of(
    "int {}=1;float {}=1;float {}=1e-05;int[2] {}=3;int[] {}=[1, 2];float[] {}=[1, 2.5];bool[2] {}=True;"
    'Tensor? {}=None;str {}="x";ScalarType? {}=half;Scalar {}=1.0;int[1]? {}=0;Device {}="cuda:0";SymInt[] {}=[]'
)
identifiers = one_of("x;y;self;out;from;int;Dict;_a1;lambda;dim;size;weight;bias;in")
outer_types = st.one_of(simple_types, types, joined(names, aliases, one_of("[2];[1]?;[3](a)")))
required_arguments = joined(outer_types, " ", identifiers)
defaulted_arguments = st.one_of(
    st.builds(str.format, suited_defaults, identifiers),
    st.builds(str.format, suited_defaults, identifiers),
    joined(required_arguments, one_of("=; = "), constants | joined("[", listed(constants), "]")),
)
results = joined(outer_types, one_of(";; r"))


@st.composite
def schemas(draw):
    parameters = draw(st.lists(required_arguments, max_size=3)) + draw(st.lists(defaulted_arguments, max_size=2))
    parameters += draw(st.sampled_from([[], [], ["*"], ["*"], ["..."]]))
    parameters += draw(st.lists(required_arguments | defaulted_arguments, max_size=2 * ("*" in parameters)))
    name = draw(one_of("f;m::f;m::f;m::f.out;m::f_.Tensor;m::__and__.x;m :: f . g;m::f.default"))
    returns = draw(st.one_of(results, joined("(", listed(results), ")"), one_of("();Tensor;...;(Tensor, ...)")))
    return f"{name}({draw(one_of(', ;,')).join(parameters)}){draw(one_of(' -> ; -> ;->'))}{returns}"
