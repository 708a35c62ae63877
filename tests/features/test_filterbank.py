import numpy as np
import pytest
from scipy.signal import convolve

from emdex.features.cells import pooled
from emdex.features.filterbank import (
    AMPLITUDE,
    FIRST_SAMPLE,
    FREQUENCIES,
    PHASE,
    POWER,
    STRIDE,
    Spectrum,
    energies,
)


def responses_of(plane, frequency):
    spectrum = Spectrum.of(plane)
    inner = spectrum.responses(frequency)[:, FIRST_SAMPLE:, FIRST_SAMPLE:]
    return inner[:, : spectrum.rows, : spectrum.columns]


def gabor_kernel(frequency, angle):
    """Manjunath and Ma's filter, written out in space, with its mean taken away."""
    sigma_u, sigma_v = 0.1132 * frequency / 0.4, 0.0858 * frequency / 0.4
    y, x = np.mgrid[-60:61, -60:61]
    along, across = x * np.cos(angle) + y * np.sin(angle), y * np.cos(angle) - x * np.sin(angle)
    envelope = np.exp(-2 * np.pi**2 * ((sigma_u * along) ** 2 + (sigma_v * across) ** 2))
    wave = np.exp(2j * np.pi * frequency * along)
    return 2 * np.pi * sigma_u * sigma_v * envelope * (wave - np.average(wave, weights=envelope))


@pytest.mark.parametrize("shape", [(96, 128), (45, 83), (8, 200)])
@pytest.mark.parametrize("frequency", FREQUENCIES)
def test_folding_equals_a_plain_convolution(shape, frequency):
    plane = np.random.default_rng(0).uniform(0, 255, shape).astype(np.float32)
    responses = responses_of(plane, frequency)
    padded = np.pad(plane, (60, 60 + STRIDE), mode="symmetric")
    plain = np.stack(
        [convolve(padded, gabor_kernel(frequency, n * np.pi / 6), mode="valid") for n in range(6)]
    )
    plain = plain[:, 2::STRIDE, 2::STRIDE][:, : responses.shape[1], : responses.shape[2]]
    # The widest filter reaches a little past the reflected margin.
    share = 0.03 if frequency == 0.05 else 0.01
    assert np.linalg.norm(responses - plain) < share * np.linalg.norm(plain)


def test_brightness_gives_no_response():
    plane = np.random.default_rng(0).uniform(0, 50, (64, 64)).astype(np.float32)
    np.testing.assert_allclose(energies(plane + 200), energies(plane), atol=1e-3)
    assert not energies(np.full((16, 16), 77, np.float32)).any()


def test_energies_are_cell_means_of_the_responses():
    plane = np.random.default_rng(1).uniform(0, 255, (40, 72)).astype(np.float32)
    fine, coarse = (responses_of(plane, frequency) for frequency in FREQUENCIES[1:3])
    power = (abs(fine) ** 2).mean(axis=0)
    phase = ((fine * coarse.conj() ** 2).real / abs(coarse)).mean(axis=0)
    means = energies(plane)[1]
    np.testing.assert_allclose(means[:6], pooled(abs(fine), 2), rtol=1e-4)
    np.testing.assert_allclose(means[POWER], pooled(power, 2), rtol=1e-4)
    np.testing.assert_allclose(means[AMPLITUDE], pooled(np.sqrt(power), 2), rtol=1e-4)
    np.testing.assert_allclose(means[PHASE], pooled(phase, 2), atol=1e-2)
