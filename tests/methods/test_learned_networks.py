"""The graphs of `learned` beside the transformers library, and its fitter beside its file."""

import re

import numpy as np
import pytest
import torch
import transformers
from safetensors.torch import load_file
from skimage import data

from emdex.methods.learned import networks
from emdex.methods.learned.convnext import Head
from emdex.methods.learned.method import FILE
from emdex.methods.learned.weights import CONVNEXT, DINOV2, verified_weights
from fitters import learned as fitter
from fitters import learned_samples as samples
from fitters.learned_views import Texture

MEAN, DEVIATION = np.float32([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]])
TIMM_NAMES = {
    r"stem\.0": "embeddings.patch_embeddings",
    r"stem\.1": "embeddings.layernorm",
    "stages": "encoder.stages",
    "downsample": "downsampling_layer",
    "blocks": "layers",
    "conv_dw": "dwconv",
    r"mlp\.fc": "pwconv",
    "gamma": "layer_scale_parameter",
    r"head\.norm": "layernorm",
    r"\.norm": ".layernorm",
}


def batch(pixels):
    return torch.from_numpy((np.atleast_3d(pixels) / np.float32(255) - MEAN) / DEVIATION).permute(
        2, 0, 1
    )[None]


@torch.inference_mode()
def test_dinov2_gives_the_tokens_of_transformers():
    config = transformers.Dinov2Config(hidden_size=384, num_attention_heads=6, image_size=518)
    weights = load_file(verified_weights(DINOV2))
    oracle = transformers.Dinov2Model.from_pretrained(None, config=config, state_dict=weights)
    pixels = data.coffee()[100:170, 200:298]
    expected = torch.nn.functional.normalize(oracle(batch(pixels)).last_hidden_state[0])
    network = networks.dinov2()
    assert np.abs(network.last(network.middle(pixels)) - expected.numpy()).max() < 1e-4


@torch.inference_mode()
def test_convnext_pools_the_stages_of_transformers():
    config = transformers.ConvNextConfig(hidden_sizes=[40, 80, 160, 320], depths=[2, 2, 3, 1])
    oracle, weights = transformers.ConvNextModel(config).eval(), {}
    for name, values in load_file(verified_weights(CONVNEXT)).items():
        for theirs, ours in TIMM_NAMES.items():
            name = re.sub(theirs, ours, name)
        weights[name] = values.squeeze() if "pwconv" in name else values
    assert not oracle.load_state_dict(weights, strict=False).missing_keys
    grey = data.brick()[:64, :96]
    answers, x, end = networks.convnext()(grey), oracle.embeddings(batch(grey)), 0
    for side, stage in zip((4, 2, 1), oracle.encoder.stages, strict=False):
        x = stage(x)
        signed = torch.nn.functional.avg_pool2d(torch.cat([x, -x], 1).relu(), side)[0]
        end += 2 * len(signed) * len(stage.layers) + len(signed)
        found = answers[..., end - len(signed) : end] ** 2
        assert np.allclose(found, signed.permute(1, 2, 0), atol=1e-3)
    assert end == answers.shape[2]


def test_the_fitter_makes_layers_of_the_shipped_kind_that_tell_its_textures_apart():
    textures = [Texture("surface", [page()]) for page in (data.brick, data.grass, data.text)]
    views = samples.patterns(networks.convnext(), textures, np.arange(3).repeat(4), rounds=2)
    weights = np.ones(3, np.float32)
    arrays = fitter.discriminants(views, weights, count=2)
    arrays |= fitter.head(views, weights, arrays, steps=30)
    arrays["scene"] = fitter.scene(samples.scenes(networks.dinov2(), textures[:1]))
    shipped = networks.fitted(FILE)
    assert arrays.keys() == shipped.keys()
    assert arrays["scene"].shape == shipped["scene"].shape
    head = Head(arrays)
    (patterns,) = head.patterns(head.discriminants(views.means[None]))
    likeness, same = patterns @ patterns.T, np.equal.outer(views.textures, views.textures)
    assert likeness.diagonal() == pytest.approx(1, abs=1e-5)
    assert likeness[same].min() > likeness[~same].max()
