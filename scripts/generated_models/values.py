"""Values of random types, and the places in a model where a value can be."""

import re
from typing import NamedTuple

from .parts import Part


class Value(NamedTuple):
    """An annotation, an expression of that type, and the definitions that they need."""

    type: str
    expression: str
    top: str = ""


_PAIR = "class Pair(NamedTuple):\n    low: torch.Tensor\n    count: int\n"
_NESTED = f"{_PAIR}\nclass Nested(NamedTuple):\n    pair: Pair\n    sizes: List[int]\n"
_REGISTERED = f'{_PAIR}\nregister("_register_namedtuple", Pair, serialized_type_name="shop.Pair")\n'
_BOX = "class Box:\n    def __init__(self, size: int):\n        self.size = size\n"
_RECORD = "@dataclasses.dataclass\nclass Record:\n    size: torch.Tensor\n"
_RECORD += '\nregister("register_dataclass", Record, serialized_type_name="shop.Record")\n'

_PLAIN = [
    Value("torch.Tensor", "torch.ones(2)"),
    Value("int", "3"),
    Value("float", "0.5"),
    Value("bool", "True"),
    Value("str", '"text"'),
]
_UNUSUAL = [
    Value("int", "1 << 40"),
    Value("float", 'float("inf")'),
    Value("complex", "2j"),
    Value("None", "None"),
    Value("Any", "3"),
    Value("torch.device", 'torch.device("cpu")'),
    Value("torch.device", 'torch.device("cuda:0")'),
    Value("torch.dtype", "torch.float16"),
    Value("Tuple[()]", "()"),
    Value("Pair", "Pair(torch.ones(2), 1)", _PAIR),
    Value("Pair", "Pair(torch.ones(2), 1)", _REGISTERED),
    Value("Nested", "Nested(Pair(torch.ones(2), 1), [1])", _NESTED),
    Value("Box", "Box(2)", _BOX),
    Value("Record", "Record(torch.ones(2))", _RECORD),
    Value("Mode", "Mode.FAST", "class Mode(enum.Enum):\n    FAST = 1\n    EXACT = 2\n"),
    Value("Mode", "Mode.FAST", 'class Mode(enum.Enum):\n    FAST = "f"\n    EXACT = "e"\n'),
    Value(
        "nn.utils.rnn.PackedSequence", "nn.utils.rnn.PackedSequence(torch.ones(2), torch.ones(2).long(), None, None)"
    ),
    Value("Tuple[torch.Tensor, torch.Tensor]", "torch.ones(2, 2).max(0)"),
    Value("Dict[str, torch.Tensor]", 'collections.OrderedDict([("a", torch.ones(2))])'),
    Value("Dict[str, torch.Tensor]", "collections.defaultdict(list, a=torch.ones(2))"),
    Value("Dict[str, torch.Tensor]", "collections.defaultdict(Maker, a=torch.ones(2))", "class Maker:\n    pass\n"),
    Value("Dict[Mode, torch.Tensor]", "{Mode.FAST: torch.ones(2)}", "class Mode(enum.Enum):\n    FAST = 1\n"),
    Value("List[torch.Tensor]", "collections.deque([torch.ones(2)])"),
]
# T is the type of an item, and V its value.
_CONTAINERS = [
    ("List[T]", "[V]"),
    ("List[T]", "[]"),
    ("Dict[str, T]", '{"a": V}'),
    ("Dict[int, T]", "{1: V}"),
    ("Tuple[T, int]", "(V, 1)"),
    ("Optional[T]", "V"),
    ("Optional[T]", "None"),
    ("Union[T, List[str]]", "V"),
]
_PLACES = [
    Part(setup="self.held = V", members="held: T"),
    Part(setup="self.held = V", members="held: T", result="self.held"),
    Part("local: T = V", result="local"),
    Part("local: T = V\nif x.dim() == 3:\n    print(local)"),
    Part("items: List[T] = []\nfor _ in range(x.dim()):\n    items.append(V)\nx = x + len(items)"),
    Part("x = x + (0 if given is None else 1)", argument="given: Optional[T] = None"),
    Part(argument="passed: T", example="V"),
    Part(members="@torch.jit.export\ndef echo(self, given: T) -> T:\n    return given"),
    Part("anything: Any = x\nif torch.jit.isinstance(anything, T):\n    x = x + 0"),
]


def random_value(random, depth):
    if depth == 0:
        return random.choice(_UNUSUAL if random.random() < 0.6 else _PLAIN)
    item = random_value(random, depth - 1)
    type_, expression = random.choice(_CONTAINERS)
    return Value(_filled(type_, item), _filled(expression, item), item.top)


def random_value_part(random):
    value = random_value(random, random.choice([0, 0, 1, 1, 1, 2]))
    place = random.choice(_PLACES)
    return Part(*(_filled(text, value) for text in place))._replace(top=value.top)


def _filled(template, value):
    return re.sub(r"\b[TV]\b", lambda match: value.type if match[0] == "T" else value.expression, template)
