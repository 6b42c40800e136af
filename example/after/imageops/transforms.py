import torch


def thumbnail(image):
    return torch.ops.imageops.crop(image, 64)
