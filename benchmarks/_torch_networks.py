"""The backbones in PyTorch, as peers and as references. Each maps uint8 pictures to features."""

from collections.abc import Callable

import numpy as np
import torch
from torch import nn

VGG16_BLOCKS = ((64, 64), (128, 128), (256, 256, 256), (512, 512, 512), (512, 512, 512))
MEAN, STD = np.float32([0.485, 0.456, 0.406]), np.float32([0.229, 0.224, 0.225])


def vgg16() -> nn.Module:
    """To fc7, channels-last, with random weights."""
    layers, inputs = [], 3
    for block in VGG16_BLOCKS:
        for outputs in block:
            layers += [nn.Conv2d(inputs, outputs, 3, padding=1), nn.ReLU(inplace=True)]
            inputs = outputs
        layers.append(nn.MaxPool2d(2))
    layers += [nn.Flatten(), nn.Linear(25_088, 4096), nn.ReLU(), nn.Linear(4096, 4096), nn.ReLU()]
    return nn.Sequential(*layers).eval().to(memory_format=torch.channels_last)


def reference(name: str) -> Callable[[np.ndarray], np.ndarray]:
    """DINOv2 or SigLIP from `transformers`, with its published weights."""
    import transformers

    if name == "siglip-base":
        model = transformers.SiglipVisionModel.from_pretrained("google/siglip-base-patch16-224")
    else:
        model = transformers.AutoModel.from_pretrained(f"facebook/{name}")

    @torch.inference_mode()
    def embed(pixels: np.ndarray) -> np.ndarray:
        x = pixels / np.float32(255)
        x = 2 * x - 1 if name == "siglip-base" else (x - MEAN) / STD
        output = model(pixel_values=torch.from_numpy(x).permute(0, 3, 1, 2))
        if name == "siglip-base":
            return output.pooler_output.numpy()
        tokens = output.last_hidden_state
        return torch.cat([tokens[:, 0], tokens[:, 1:].mean(1)], 1).numpy()

    return embed
