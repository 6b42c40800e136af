"""Where the operators of well-known namespaces come from."""

_TORCH = {
    **{name: f"`import {name}`" for name in ("torchvision", "torchaudio", "torchtext", "torchao", "torchcodec")},
    **{name: f"`import {name}`" for name in ("torch_scatter", "torch_sparse", "torch_cluster", "torch_spline_conv")},
    **{name: f"`import {name}`" for name in ("xformers", "flash_attn", "bitsandbytes", "detectron2", "vllm")},
    "image": "`import torchvision`",
    "pyg": "`import pyg_lib`",
    "fbgemm": "`import fbgemm_gpu`",
    "tensorrt": "`import torch_tensorrt`",
    "torch_ipex": "`import intel_extension_for_pytorch`",
    "quantized_decomposed": "`import torch.ao.quantization.fx._decomposed`",
    "dim_order_ops": "`import executorch.exir`",
    "llama": "`import executorch.extension.llm.custom_ops.custom_ops`",
    "preprocess": "`import executorch.extension.llm.custom_ops.preprocess_custom_ops`",
    "prepacked": "a build of torch with XNNPACK",
    "vulkan_prepack": "a build of torch with Vulkan",
    "metal_prepack": "a build of torch with Metal",
}
_LLM_KERNELS = "the LLM kernels (in Python, `import executorch.extension.llm.custom_ops.custom_ops`)"
_EXECUTORCH = {
    "quantized_decomposed": "the quantized kernels (in Python, `import executorch.kernels.quantized`)",
    "llama": _LLM_KERNELS,
    "preprocess": _LLM_KERNELS,
    "torchao": "torchao's ExecuTorch kernels",
    "cortex_m": "the kernels of ExecuTorch's Cortex-M backend",
    "cadence": "the kernels of ExecuTorch's Cadence backend",
}


def provider_advice(namespace: str, is_executorch: bool = False) -> str:
    if provider := (_EXECUTORCH if is_executorch else _TORCH).get(namespace):
        return f"it comes with {provider}; check against a snapshot that has it, or name its schemas with --with"
    return f"load the library that defines `{namespace}::` before the model, and name its schemas with --with"
