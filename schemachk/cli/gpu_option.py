"""The `--gpu` option of `check` and `doctor`."""

from argparse import ArgumentParser, ArgumentTypeError

from schemachk.errors import InputError


def add_gpu_option(parser: ArgumentParser) -> None:
    help = "check that there is code for this NVIDIA GPU, such as sm_120 or 12.0 (repeatable)"
    parser.add_argument("--gpu", dest="gpus", action="append", default=[], type=_gpu, metavar="sm_NN", help=help)


def _gpu(text: str) -> int:
    from schemachk.domain.gpus import parse_gpu

    try:
        return parse_gpu(text)
    except InputError as error:
        raise ArgumentTypeError(error.message) from error
