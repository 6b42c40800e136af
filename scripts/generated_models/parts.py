"""The parts that a generated model is made of. Each is Python source that takes `x`, of shape [2, 4], to a new `x`.

A part may use anything that some release of torch offers. A release that cannot save a model skips it.
"""

from typing import NamedTuple


class Part(NamedTuple):
    """`body` goes in `forward`, `setup` in `__init__`, `members` in the class, and `top` above the class.

    `argument` is a further parameter of `forward`, and `result` a further value that it returns. A parameter has a
    default, or else an `example`, which only an exported program can save.
    """

    body: str = ""
    setup: str = ""
    members: str = ""
    top: str = ""
    argument: str = ""
    result: str = ""
    example: str = ""


def _lines(text):
    return text.strip().splitlines()


# Expressions whose value is added to `x` as a sum.
EXPRESSIONS = _lines("""
F.gelu(x)
F.gelu(x, approximate="tanh")
F.silu(x) + F.mish(x) + F.hardswish(x)
F.softplus(x) + F.elu(x) + F.leaky_relu(x, 0.2)
F.softmax(x, 1)[:, 0] + F.log_softmax(x, -1, dtype=torch.float64)[:, 1]
F.layer_norm(x, [4])[0, 0]
F.rms_norm(x, [4])
F.normalize(x)
F.pad(x, [1, 1], value=0.5)
F.pad(x[None], [1, 1], mode="reflect")
F.interpolate(x[None, None], scale_factor=2.0)
F.interpolate(x[None, None], size=[3, 3], mode="bilinear", align_corners=False)
F.interpolate(x[None, None], size=[1, 2], mode="bilinear", antialias=True)
F.avg_pool2d(x[None, None], 2) + F.max_pool2d(x[None, None], 2)
F.adaptive_avg_pool2d(x[None, None], 1)
F.conv1d(x[None], torch.ones(1, 2, 3), padding="same")
F.scaled_dot_product_attention(x[None], x[None], x[None])
F.scaled_dot_product_attention(x[None], x[None], x[None], scale=0.5)
F.scaled_dot_product_attention(x[None], x[None], x[None], enable_gqa=True)
F.cross_entropy(x, torch.tensor([0, 1]))
F.cross_entropy(x, torch.tensor([0, 1]), label_smoothing=0.1)
F.one_hot(x.argmax(1), 4)
F.grid_sample(x[None, None], torch.zeros(1, 1, 1, 2), align_corners=True)
F.pixel_shuffle(x.view(2, 4, 1, 1), 2)
F.unfold(x[None, None], 2)
x / 2 + torch.div(x, 3, rounding_mode="floor")
x % 2 + x ** 2 + 2 ** x.clamp(max=2)
x.var(1) + x.std(1, unbiased=False)
torch.var(x, [1], correction=0)
torch.var(x, [1], correction=0.5)
x.mean([0], keepdim=True) + x.amax(0)
x.sum(dim=None)
x[None, None].squeeze((0, 1))
x.any(dim=(0, 1))
x.sort(1, descending=True)[0] + x.topk(1)[0]
x.sort(stable=True, dim=1)[0]
torch.argsort(x, stable=True, dim=1)
x.cumsum(1) + x.flip(1) + x.roll(1, 1)
torch.cat([x, x]).chunk(2)[0] + torch.stack([x, x]).unbind(0)[1]
torch.concat([x, x])
x.split([1, 3], 1)[1]
x.unflatten(1, (2, 2))
x.repeat_interleave(2, 1)
x.mT @ x
torch.einsum("ab,cb->ac", x, x)
torch.where(x > 1, x, 0.5)
x.masked_fill(x > 1, 0)
x[x > 0.5]
x[:, 1::2] + x[..., -1:]
x[torch.tensor([1, 0])]
torch.nonzero(x)
torch.unique(x > 1)
x.scatter_reduce(1, torch.zeros(2, 1, dtype=torch.long), x, "sum")
x.index_add(0, torch.tensor([1, 0]), x, alpha=2)
torch.linspace(0, 1, 4) + torch.logspace(0, 1, 4)
torch.arange(x.size(1)) + torch.full([4], 2) + torch.eye(4)[0]
torch.zeros_like(x, memory_format=torch.contiguous_format) + x.new_ones(4)
torch.meshgrid(x[0], x[1], indexing="ij")[0]
torch.round(x, decimals=1)
torch.nan_to_num(x) + torch.special.expit(x)
torch.searchsorted(torch.arange(4.0), x, side="right")
torch.quantile(x, 0.5)
torch.linalg.norm(x) + torch.linalg.vector_norm(x)
torch.linalg.inv(x @ x.t() + torch.eye(2))
torch.qr(x)[1].abs()
torch.cholesky(x @ x.t() + torch.eye(2))
torch.symeig(x @ x.t())[0]
torch.fft.rfft(x).abs()
torch.stft(x, 4, return_complex=True).abs()
torch.view_as_real(torch.complex(x, x) * 2j)
nn.utils.rnn.pad_sequence([x[0], x[1, :2]])
x.to_sparse().to_dense()
x.to_sparse_csr().to_dense()
x.to_mkldnn().to_dense()
x[None, None].contiguous(memory_format=torch.channels_last)
torch.quantize_per_tensor(x, 0.1, 0, torch.quint8).dequantize()
torch.fake_quantize_per_tensor_affine(x, 0.1, 0, 0, 255)
torch.add(x, 1, out=torch.empty(2, 4))
torch.clamp(x, min=torch.zeros(4))
x.to("cpu") + x.cpu() + torch.ones(4, device=x.device)
torch.ones(4, device=torch.device("cpu"))
torch.ones(torch.empty(4, device="meta").shape)
x * math.sqrt(x.size(1)) + math.pi
x * x.sum().item()
x * float(x.numel()) + int(x.dim())
torch.tensor([[1.5, 2.0]]) + torch.tensor(x.size(0))
torch.rand(4) * 0 + torch.randint(1, [4])
F.dropout(x, 0.5, self.training)
x.new_ones(x.shape[0] * 2 + 1)
x.new_ones(x.shape[0] // 2 + x.shape[0] % 3)
x.new_ones((x.shape[0] + 3) & -4)
x.new_ones(x.shape[0] | 1)
x.new_ones(x.shape[0] ^ 1)
x.new_ones(x.shape[0] << 1) .sum() + x.new_ones(x.shape[0] >> 1).sum()
x.new_ones(x.shape[0] ** 2)
x.new_ones(max(x.shape[0], 3)).sum() + x.new_ones(min(x.shape[0], 5)).sum()
x.new_ones(math.ceil(x.shape[0] / 3))
x.new_ones(math.floor(x.shape[0] * 1.5))
x.new_ones(round(x.shape[0] * 1.4))
x.new_ones(abs(x.shape[0] - 9))
x / x.shape[0] ** 0.5
x * (x.shape[0] / 2)
x * (x.shape[0] & 3)
x * math.sin(x.shape[0])
x.new_ones(int(math.sqrt(x.shape[0] * 8)))
x.new_ones(int(math.log2(x.shape[0] * 8)))
x.new_ones(math.trunc(x.shape[0] * 1.5))
x.new_ones(torch.sym_ite(x.shape[0] > 3, x.shape[0], 5))
x[:, :2].reshape(x.shape[0] * 2)[1:][::2]
""")

# Layers, with the expression that calls each as `self.layer`.
LAYERS = [
    line.split(" | ")
    for line in _lines("""
nn.Linear(4, 3) | self.layer(x)
nn.Linear(4, 3, bias=False) | self.layer(x).relu()
nn.Sequential(nn.Linear(4, 4), nn.ReLU(), nn.Dropout(), nn.Linear(4, 2)) | self.layer(x)
nn.Sequential(nn.Sequential(nn.Linear(4, 4), nn.GELU()), nn.Tanh()) | self.layer(x)
nn.Conv1d(2, 2, 3) | self.layer(x[None])
nn.Sequential(nn.Conv2d(1, 2, 1), nn.BatchNorm2d(2), nn.ReLU()) | self.layer(x[None, None])
nn.Conv2d(1, 2, 1) | self.layer(x[None, None])
nn.ConvTranspose2d(1, 1, 2) | self.layer(x[None, None])
nn.Conv3d(1, 1, 1) | self.layer(x[None, None, None])
nn.LayerNorm(4) | self.layer(x)[0, 0]
nn.GroupNorm(2, 4) | self.layer(x)[0, 0]
nn.InstanceNorm1d(2) | self.layer(x[None])[0, 0, 0]
nn.PReLU() | self.layer(x)
nn.Embedding(4, 2) | self.layer(x.argmax(1))
nn.EmbeddingBag(4, 2) | self.layer(x.argmax(1)[None])
nn.LSTM(4, 2) | self.layer(x[None])[0]
nn.GRU(4, 2, bidirectional=True) | self.layer(x[None])[0]
nn.LSTMCell(4, 2) | self.layer(x)[0]
nn.LSTM(4, 2) | self.layer(nn.utils.rnn.pack_padded_sequence(x[:, None], torch.tensor([2])))[1][0]
nn.MultiheadAttention(4, 2) | self.layer(x[None], x[None], x[None])[0]
nn.TransformerEncoderLayer(4, 2, 4) | self.layer(x[None])[0, 0, 0]
nn.Upsample(scale_factor=2.0) | self.layer(x[None, None])
nn.utils.weight_norm(nn.Linear(4, 2)) | self.layer(x)
""")
]

_HELPER = "def helper(a: torch.Tensor) -> torch.Tensor:\n    return a * 2"
_COUNTER = """
class Counter:
    def __init__(self, n: int):
        self.n = n
    def step(self) -> int:
        self.n += 1
        return self.n
    def __enter__(self):
        return self.n
    def __exit__(self, a: Any, b: Any, c: Any):
        self.n = 0
"""
_STATEFUL = """
class Stateful(nn.Module):
    def __init__(self):
        super().__init__()
        self.scale = torch.ones(4)
    @torch.jit.export
    def __getstate__(self):
        return (self.scale, self.training)
    @torch.jit.export
    def __setstate__(self, state: Tuple[torch.Tensor, bool]):
        self.scale = state[0] + 0
        self.training = state[1]
    def forward(self, x):
        return x * self.scale
"""
_INTERFACE = """
@torch.jit.interface
class Stage(nn.Module):
    def forward(self, input: torch.Tensor) -> torch.Tensor:
        pass
"""

STATEMENTS = [
    Part("if x.sum() > 0:\n    x = x + 1\nelse:\n    x = x - 1"),
    Part("for i in range(x.size(1)):\n    if i == 1:\n        continue\n    if i == 3:\n        break\n    x = x + i"),
    Part("n = 0\nwhile n < 2:\n    x = x * 1.5\n    n += 1"),
    Part("for i, (a, b) in enumerate(zip([1, 2], [0.5, 1.5])):\n    x = x + i * a * b"),
    Part("x = torch.stack([row * 2 for row in x.unbind(0)])"),
    Part("table = {str(i): i for i in range(3)}\nfor key, item in table.items():\n    x = x + item + len(key)"),
    Part('table = {"a": x}\nif "a" in table:\n    x = table["a"] + table.get("b", x)'),
    Part("sizes = [3, 1, 2]\nsizes.sort()\nsizes.append(4)\nx = x + sizes.pop() + sum(sizes[1:]) + max(sizes)"),
    Part("pair = (x, x + 1, 2)\nx = pair[:2][1] + pair[-1]"),
    Part("rows, columns = x.shape\nx = x.view(columns, rows).reshape(rows, -1)"),
    Part("values: List[float] = x[0].tolist()\nx = x + values[0]"),
    Part('text = "a,{}".format(x.dim())\nx = x + len(text.upper().split(","))'),
    Part('x = x + len(f"{x.size(0)} rows") + ord("é"[0]) * 0'),
    Part('assert x.dim() == 2, "needs a matrix"'),
    Part('if x.dim() != 2:\n    raise ValueError("needs a matrix")'),
    Part('warnings.warn("slow")'),
    Part("print(x.dim())"),
    Part("x = x.clone()\nx[0, 1] = 2.0\nx[1] += 1\nx.mul_(2)"),
    Part("if x.is_cuda or x.dtype == torch.float16 or x.device.type == 'xpu':\n    x = x * 2"),
    Part("if x.is_cuda:\n    x = x.cuda() + torch.ones(4, device='cuda:0')"),
    Part("if x.is_cuda:\n    x = torch.cudnn_convolution_relu(x, x, None, [1], [0], [1], 1)"),
    Part("if x.is_quantized or x.is_sparse or x.requires_grad or x.layout != torch.strided:\n    x = x * 1"),
    Part("if not torch.jit.is_scripting():\n    x = x * 1"),
    Part("with torch.no_grad():\n    x = x + 1"),
    Part('with torch.autocast("cpu", enabled=False):\n    x = x + 1'),
    Part('with torch.autograd.profiler.record_function("step"):\n    x = x + 1'),
    Part(
        "leaf = x.detach().requires_grad_(True)\nslope = torch.autograd.grad([(leaf * leaf).sum()], [leaf])[0]\n"
        "if slope is not None:\n    x = x + slope"
    ),
    Part("leaf = x.detach().requires_grad_(True)\n(leaf * leaf).sum().backward()"),
    Part('x = x + dict([("a", 1)])["a"]'),
    Part('table = dict({"a": 1})\ntable.update({"b": 2})\nx = x + table.copy().pop("b") + table.setdefault("c", 1)'),
    Part('table = {"a": x.dim()}\ndel table["a"]\nx = x + len(list(table.values())) + len(table.keys())'),
    Part(
        "sizes = list(x.shape) * 2 + [1]\nsizes.reverse()\nsizes.insert(0, 2)\nx = x + sizes.count(2) + sizes.index(1)"
    ),
    Part("pairs = [(x.dim(), 1), (1, 2)]\npairs.sort()\nx = x + pairs[0][0]"),
    Part("x = x + sorted([x.dim(), 1])[0] + sorted([0.5, float(x.dim())])[0]"),
    Part("x = x + divmod(x.dim(), 2)[0] + round(x.dim() * 0.3) + abs(-x.dim()) + len(hex(x.dim())) + hash(x.dim())"),
    Part("x = x + int(any([x.dim() > 1, False])) + int(all([x.dim(), 1])) + len(list(range(x.dim())))"),
    Part('x = x + len("%d rows" % x.dim()) + "abc".find(chr(96 + x.dim())) + len("-".join(["a", str(x.dim())]))'),
    Part("x = x + math.log(x.dim()) + math.gcd(x.dim(), 4) + math.erf(x.dim())"),
    Part("x = x + (complex(x.dim(), 1.0) * 2j).real"),
    Part("rows: List[List[float]] = x.tolist()\nx = x + torch.tensor(rows) + torch.as_tensor(rows[0])"),
    Part("kind: Union[int, torch.Tensor] = x if x.dim() == 2 else 1\nif isinstance(kind, int):\n    x = x + kind"),
    Part("x = x + torch.zeros(x.shape, dtype=x.dtype, layout=x.layout).data + int(torch.is_grad_enabled())"),
    Part("x = x + int(x.is_contiguous()) + x.stride(0) + x.storage_offset() + x.element_size() + x.ndim + x.T.T"),
    Part("x = helper(x)", top=_HELPER),
    Part("x = torch.jit.wait(torch.jit.fork(helper, x))", top=_HELPER),
    Part("x = torch.jit._awaitable_wait(torch.jit._awaitable(helper, x))", top=_HELPER),
    Part("x = torch.cond(x.sum() > 0, helper, lambda a: a - 1, (x,))", top=_HELPER),
    Part("x = torch._higher_order_ops.while_loop(lambda a: a.abs().sum() < 9, lambda a: (a.abs() + 1,), (x,))[0]"),
    Part("x = torch.vmap(helper)(x)", top=_HELPER),
    Part("n = (x > 9).sum().item()\ntorch._check(n >= 0)\nx = x + torch.ones(n).sum()"),
    Part("x = x + Counter(1).step()", top=_COUNTER),
    Part("with Counter(1) as n:\n    x = x + n", top=_COUNTER),
    Part("x = self.stateful(x)", "self.stateful = Stateful()", top=_STATEFUL),
    Part("x = self.stage.forward(x)", "self.stage = nn.ReLU()", "stage: Stage", _INTERFACE),
    Part("for each in self.stack:\n    x = each(x)", "self.stack = nn.ModuleList([nn.ReLU(), nn.Linear(4, 4)])"),
    Part('x = self.named["a"](x)', 'self.named = nn.ModuleDict({"a": nn.Tanh()})'),
    Part("self.calls += 1", "self.calls = 0"),
    Part("self.seen.add_(1)", 'self.register_buffer("seen", torch.zeros(1))'),
    Part("x = x + self.cache", 'self.register_buffer("cache", torch.ones(4), persistent=False)'),
    Part("x = x * self.factor", "self.factor = 2", "factor: torch.jit.Final[int]"),
    Part("x = x + self.sparse.to_dense()", 'self.register_buffer("sparse", torch.eye(2, 4).to_sparse())'),
    Part("x = x + self.sparse.to_dense()", 'self.register_buffer("sparse", torch.eye(2, 4).to_sparse_csr())'),
    Part("x = x + self.blocked.to_dense()", 'self.register_buffer("blocked", torch.eye(2, 4).to_mkldnn())'),
    Part(
        "x = x + self.packed.dequantize()",
        "self.packed = torch.quantize_per_tensor(torch.ones(4), 0.1, 0, torch.qint8)",
    ),
    Part("x = x + self.phase.imag", "self.phase = torch.full([4], 2j).conj()"),
    Part("x = x + self.shaped.size(0)", 'self.shaped = torch.empty(4, device="meta")'),
    Part("x = x + torch.rand([4], generator=torch.Generator()) * 0"),
    Part(members="@torch.jit.export\ndef describe(self) -> List[str]:\n    return ['a']"),
    Part("x = x + self.width", members="@property\ndef width(self) -> int:\n    return 4"),
]

DTYPES = """
    float16 bfloat16 float64 int8 uint8 int16 int32 int64 bool complex64 complex128 complex32 uint16 uint32 uint64
    float8_e4m3fn float8_e5m2 float8_e4m3fnuz float8_e5m2fnuz float8_e8m0fnu
""".split()  # noqa: SIM905

# The ways in which a model can use a dtype, which replaces DTYPE.
DTYPE_USES = [
    Part("x = x + torch.ones(4).to(DTYPE).float()"),
    Part("x = x + x.abs().add(1).to(dtype=DTYPE, copy=True).float() * 0"),
    Part("x = x + torch.zeros(4, dtype=DTYPE).float()"),
    Part("if x.dtype == DTYPE:\n    x = x + 1"),
    Part("if x.dim() == 3:\n    x = x.to(DTYPE)"),
    Part("x = x + self.table.float()", 'self.register_buffer("table", torch.ones(4).to(DTYPE))'),
    Part(setup='self.register_buffer("table", torch.ones(4).to(DTYPE))'),
    Part("x = x + self.tables[0].float()", "self.tables = [torch.ones(4).to(DTYPE)]"),
    Part("x = x + torch.ones(4).to(self.precision).float()", "self.precision = DTYPE"),
]


def random_part(random):
    """A part of any kind other than a typed value, which `values.py` makes."""
    kind = random.choices(["expression", "layer", "statement", "dtype"], [4, 2, 4, 1.5])[0]
    if kind == "expression":
        return Part(f"x = x + ({random.choice(EXPRESSIONS)}).float().mean()")
    if kind == "layer":
        layer, call = random.choice(LAYERS)
        return Part(f"x = x + ({call}).mean()", f"self.layer = {layer}")
    if kind == "statement":
        return random.choice(STATEMENTS)
    dtype = f"torch.{random.choice(DTYPES)}"
    return Part(*(text.replace("DTYPE", dtype) for text in random.choice(DTYPE_USES)))
