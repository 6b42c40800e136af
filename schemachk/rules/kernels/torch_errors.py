"""What torch's error messages mean. torch gives these facts only as text, and no rule reads that text itself."""

from __future__ import annotations

import re

from schemachk.domain.kernels.observations import RaisedError
from schemachk.domain.kernels.operator import OperatorUnderTest

_NO_FAKE = re.compile(r"no fake impl|no abstract impl|with arguments from the 'Meta'")
_NO_FORMULA = re.compile(r"no autograd formula|not implemented|NotImplemented|not (be )?support|differentiable", re.I)
_UNCONVERTIBLE = re.compile(r"Unable to cast|to return None but it returned|is not an instance of 'sequence'")
_UNSUPPORTED_ALIAS = re.compile(r"alias annotations|functionaliz", re.I)
_WRONG_PARAMETERS = re.compile(r"positional argument|unexpected keyword argument|keyword-only argument")
_ABSENT_DEVICE = re.compile(
    r"not compiled with|not linked with|NVIDIA driver|No CUDA GPUs|without ATen_|driver version", re.I
)
_UNSUPPORTED_OPERATOR = "UnsupportedOperatorException"
# Each of these exceptions, with the tag by which an operator declares that it causes it.
_DATA_DEPENDENT = {
    "DataDependentOutputException": "data_dependent_output",
    "DynamicOutputShapeException": "dynamic_output_shape",
}


def means_no_fake_kernel(error: RaisedError) -> bool:
    return error.type == _UNSUPPORTED_OPERATOR or _NO_FAKE.search(error.message) is not None


def names_another_operator(error: RaisedError, operator: OperatorUnderTest) -> bool:
    """Whether the fake kernel that is missing is that of an operator which this one calls."""
    own_name = operator.schema.base_name.replace("::", ".")
    return error.type == _UNSUPPORTED_OPERATOR and f"{own_name}." not in error.message


def means_data_dependent(error: RaisedError) -> bool:
    return error.type in _DATA_DEPENDENT


def is_declared_by_tag(error: RaisedError, operator: OperatorUnderTest) -> bool:
    """Whether torch raised it in place of the fake kernel, because a tag says that the operator cannot be traced."""
    return _DATA_DEPENDENT.get(error.type) in operator.tags


def means_no_gradient_formula(error: RaisedError) -> bool:
    return _NO_FORMULA.search(str(error)) is not None


def means_unconvertible_result(error: RaisedError) -> bool:
    """Whether torch could not convert what a Python kernel returned. "Expected a value" is about an argument."""
    return _UNCONVERTIBLE.search(error.message) is not None and "Expected a value" not in error.message


def means_aliased_result(error: RaisedError) -> bool:
    """Whether `custom_op` found that a result shares memory with an argument or another result."""
    return "may not alias any inputs" in error.message


def means_unsupported_alias(error: RaisedError) -> bool:
    """Whether AOT dispatch could not functionalize the operator."""
    return _UNSUPPORTED_ALIAS.search(str(error)) is not None


def means_device_assert(error: RaisedError) -> bool:
    return "device-side assert" in error.message


def means_wrong_fake(error: RaisedError) -> bool:
    """Whether a fake kernel has other parameters than its schema, or reads data. No input is to blame for that."""
    has_wrong_parameters = error.type == "TypeError" and _WRONG_PARAMETERS.search(error.message) is not None
    return has_wrong_parameters or means_data_dependent(error) or error.type == "GuardOnDataDependentSymNode"


def means_absent_device(error: RaisedError) -> bool:
    """Whether a fake kernel needed the real device, for instance to ask for its properties."""
    return _ABSENT_DEVICE.search(error.message) is not None
