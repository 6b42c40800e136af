"""Every rule of `conform`: its severity, its fix and its description."""

from typing import NamedTuple

from schemachk.results.finding import Severity
from schemachk.rule import Rule


class Advice(NamedTuple):
    severity: Severity
    fix: str
    description: str


ADVICE = {
    "meta-shape": Advice(
        "error",
        "work out the shape in the fake kernel as the real one does",
        """The fake kernel gives a result another shape than the real kernel does.

        torch.compile and torch.export plan memory and later operators by the fake's shape. The compiled program then
        fails an assertion, or reads the wrong elements.

        Example:
            The kernel returns x + bias, which broadcasts. The fake returns torch.empty_like(x).
        """,
    ),
    "meta-dtype": Advice(
        "error",
        "give the fake result the real one's dtype, or make the kernel refuse this dtype",
        """The fake kernel gives a result another dtype than the real kernel does.

        Compiled code reads the real result's bytes as the fake's dtype.

        Example:
            The kernel returns x / 2, which is float32 for integers. The fake returns torch.empty_like(x).
        """,
    ),
    "meta-stride": Advice(
        "error",
        "make both kernels return the same layout, for instance a contiguous one",
        """The fake kernel gives a result other strides than the real kernel does.

        Inductor indexes the real result by the fake's strides. Axes of size 1 and empty tensors are not compared.

        Example:
            The kernel returns a contiguous tensor. The fake returns torch.empty_like(x), which keeps a transposition.
        """,
    ),
    "meta-device": Advice(
        "error",
        "create each result on the input's device in both kernels, as `x.new_empty` does",
        """The fake kernel puts a result on another device than the real kernel does.

        Compiled code hands the result to kernels of the wrong device.

        Example:
            The fake returns torch.empty(x.shape), which is on the CPU whatever the device of x.
        """,
    ),
    "meta-error": Advice(
        "error",
        "accept in the fake all that the kernel accepts; for a size that depends on data, "
        "use `torch.library.get_ctx().new_dynamic_size()` with bounds that hold",
        """The fake kernel raises on a valid input, or claims something of the data that is not so.

        The call works eagerly and cannot be compiled, or the exported program fails its assertion on a size that
        depends on data. It is a warning where the fake returns a fixed number that is not the kernel's.

        Example:
            The kernel returns x[x > 0]. The fake declares new_dynamic_size(max=16).
        """,
    ),
    "meta-missing": Advice(
        "error",
        "register one with `torch.library.register_fake`",
        """The operator has no fake or Meta kernel.

        A program that calls it cannot be compiled or exported. Each overload needs its own, unless it only writes to
        its arguments and returns nothing.

        Example:
            register_fake("mylib::shift") is there, and register_fake("mylib::shift.Tensor") is not.
        """,
    ),
    "undeclared-mutation": Advice(
        "error",
        "work on a copy, or declare the write with `Tensor(a!)` or `mutates_args`",
        """The kernel changes an argument that the schema does not mark as written.

        Compilers reorder, merge and drop calls that they take to be pure, and autograd keeps the changed tensor for
        backward. A change of shape or strides counts too.

        Example:
            square(Tensor x) -> Tensor runs x.double().square_(), and double() does not copy a float64 tensor.
        """,
    ),
    "undeclared-alias": Advice(
        "error",
        "return a copy, or declare the view with `Tensor(a)`",
        """A result shares memory with an argument or another result, and the schema does not say so.

        Compiled code reuses or frees that memory while the other tensor still needs it. The fake kernel is held to
        this too.

        Example:
            pack(Tensor x) -> Tensor returns x.contiguous(), which is x itself when x is contiguous.
        """,
    ),
    "false-alias": Advice(
        "error",
        "return the argument or a view of it, or take the mark off the result",
        """The schema says that a result is an argument, or a view of one, and it is not.

        `Tensor(a!)` must always return that argument. `Tensor(a)` means only that it may share memory, so it is false
        if none of at least ten calls does.

        Example:
            crop.out(Tensor x, *, Tensor(a!) out) -> Tensor(a!) returns a new tensor.
        """,
    ),
    "out-not-written": Advice(
        "error",
        "resize `out` and copy the result into it, whatever its strides",
        """An out variant leaves its out argument as it was.

        A runtime that plans memory, such as ExecuTorch, reads that argument and ignores what is returned.

        Example:
            The kernel runs out = x * x, which only rebinds the name.
        """,
    ),
    "out-mismatch": Advice(
        "error",
        "compute both overloads with one function",
        """An out variant writes something other than what its functional overload returns.

        Compilers and exporters swap one for the other.

        Example:
            add_scaled.out ignores alpha, or adds to what out held before.
        """,
    ),
    "inplace-mismatch": Advice(
        "error",
        "compute both operators with one function",
        """An in-place operator writes something other than what its functional twin returns.

        Users and compilers take `name_` and `name` to be the same but for where the result goes.

        Example:
            whole(x) truncates, and whole_(x) rounds down.
        """,
    ),
    "layout-dependent": Advice(
        "error",
        "follow the strides and the storage offset, call `contiguous()` first, or refuse such an input",
        """The same values give another result when they lie differently in memory.

        The kernel reads its input as if it were contiguous. Rounding, ties and random or uninitialised results do not
        count.

        Example:
            A loop over x.data_ptr<float>()[i], given x.t()
        """,
    ),
    "device-mismatch": Advice(
        "error",
        "make the kernels agree, or make one refuse this input",
        """The kernels of two devices give different results for the same input.

        Values are compared with the CPU's within the tolerance of their dtype, as are shapes, dtypes and written
        arguments. Where no fake kernel speaks for them, so are strides and the device of each result.

        Example:
            The CUDA kernel leaves out the last elements when their number is not a multiple of 4.
        """,
    ),
    "return-type": Advice(
        "error",
        "return what the schema declares, or declare `Tensor?` for a result that may be None",
        """A kernel returns another type, or another number of values, than the schema declares.

        The dispatcher lets some of these through, and the caller fails later. The fake kernel is held to this too.

        Example:
            maybe_abs(Tensor x, bool skip) -> Tensor returns None when skip is true.
        """,
    ),
    "crash": Advice(
        "error",
        "check the arguments first, with `TORCH_CHECK` or an exception",
        """A call kills the process, takes all its memory, or leaves the device unusable.

        A kernel may refuse any input, but by raising. Each crash is replayed in a fresh process before it is reported.

        Example:
            The kernel reads bias->data_ptr(), and bias is None.
        """,
    ),
    "hang": Advice(
        "error",
        "refuse this input; if the kernel is only slow, raise `--timeout`",
        """A call does not return within the time limit.

        The limit is on the wall clock, so a deadlock counts. Each hang is replayed in a fresh process.

        Example:
            A loop that advances by hop, given hop=0
        """,
    ),
    "gradient-wrong": Advice(
        "error",
        "correct the backward formula",
        """The registered backward formula raises, or disagrees with the slope of the kernel.

        Training goes on with the wrong gradient, and nothing complains. Kinks, jumps and flat steps are not compared.

        Example:
            The kernel returns x ** 3, and backward returns grad * 2 * x.
        """,
    ),
    "autograd-misplaced": Advice(
        "warning",
        "register the formula with `torch.library.register_autograd`",
        """An autograd.Function is registered as a device's kernel, not at an autograd key.

        It works eagerly by accident. Tracing does not enter a device's kernel, so it never sees the formula.

        Example:
            lib.impl("cube", Cube.apply, "CPU")
        """,
    ),
    "autograd-missing": Advice(
        "info",
        "if it is used in training, register a formula with `torch.library.register_autograd`",
        """The operator maps floats to floats and has no gradient formula, or none for one argument.

        That is right for inference. In training, backward warns, raises or leaves out a gradient.

        Example:
            An operator with a CPU kernel and a fake kernel, and nothing else
        """,
    ),
    "aot-error": Advice(
        "error",
        "let the fake kernel and the backward formula work on symbolic sizes, and read no data in them",
        """A call that works eagerly raises under AOT dispatch, the tracing that torch.compile does.

        It is tried with static and with dynamic shapes, and with gradients where there is a formula. It is left out
        where another finding already explains it.

        Example:
            A C++ Meta kernel calls x.sizes(), where dynamic shapes need x.sym_sizes().
        """,
    ),
    "aot-mismatch": Advice(
        "error",
        "do in the composite kernel or backward formula only what tracing can see: operators on tensors",
        """A call gives other results or gradients under AOT dispatch than eagerly.

        The compiled program is silently wrong.

        Example:
            A CompositeImplicitAutograd kernel takes another branch when it is being traced.
        """,
    ),
    "aot-unsupported": Advice(
        "info",
        "to compile it, return a new tensor or nothing",
        """AOT dispatch refuses the operator because its schema declares an alias among the results.

        The operator may well be correct. torch.compile cannot functionalize a custom operator of that form.

        Example:
            add_one_(Tensor(a!) x) -> Tensor(a!)
        """,
    ),
}

RULES = {id: Rule(id, "conform", advice.severity, advice.description) for id, advice in ADVICE.items()}
