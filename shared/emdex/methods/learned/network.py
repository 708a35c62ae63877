"""DINOv2-small, run on one grey tile at a time. Only this module imports torch."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import torch
from safetensors.torch import load_file
from transformers import Dinov2Config, Dinov2Model
from transformers.utils.logging import set_tqdm_hook

from emdex.methods.learned.reduction import PATCH, Singles

WIDTH = 384
_PATTERN_LAYERS = (3, 6, 8)  # later layers know what a thing is, and forget how it looks
_MEAN, _DEVIATION = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


class _OneThread:
    """Threads split sums differently, so passes use one; the host gets its own count back."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._users = 0
        self._hosts = 1

    @contextmanager
    def __call__(self) -> Iterator[None]:
        with self._lock:
            # The count is also the default of new threads: while any pass runs, it may read 1.
            if not self._users:
                self._hosts = torch.get_num_threads()
            self._users += 1
            _set_threads(1)
        try:
            yield
        finally:
            with self._lock:
                self._users -= 1
                _set_threads(self._hosts)


def _set_threads(count: int) -> None:
    if torch.get_num_threads() != count:  # setting it drops oneDNN's compiled kernels
        torch.set_num_threads(count)


_one_thread = _OneThread()


class Network:
    """Tiles are never stacked: the shape of a batch changes the order of its sums."""

    def __init__(self, weights: Path) -> None:
        self.device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
        # Where it is native, bfloat16 is over twice as fast, and its rounding matters little.
        halved = self.device.type == "cpu" and torch.cpu.get_capabilities().get("avx512_bf16")
        self.dtype = torch.bfloat16 if halved else torch.float32
        config = Dinov2Config(hidden_size=WIDTH, num_attention_heads=6, image_size=518)
        hook = set_tqdm_hook(lambda bar, args, options: bar(*args, **options | {"disable": True}))
        try:
            # Index workers fork, which a started pool of threads does not survive.
            with _one_thread():
                model = Dinov2Model.from_pretrained(
                    None, config=config, state_dict=load_file(weights), dtype=self.dtype
                )
        finally:
            set_tqdm_hook(hook)
        self.model = model.to(self.device)
        self._mean, self._deviation = (
            torch.tensor(values, device=self.device).view(1, 3, 1, 1)
            for values in (_MEAN, _DEVIATION)
        )

    def run(
        self, grey: Singles, reduction: Singles | None = None, *, to_the_end: bool = False
    ) -> tuple[Singles, Singles]:
        """Pattern tokens of a tile of whole patches, and the tokens of the last layer run.

        The first are rows x columns x d: the middle layers side by side, each centred and of
        length 1, times `reduction` if given. The second have length 1, the class token first.
        """
        layers = self.model.encoder.layer[: None if to_the_end else _PATTERN_LAYERS[-1]]
        with _one_thread(), torch.inference_mode():
            levels = torch.tensor(grey, device=self.device) / 255
            state = self.model.embeddings((levels - self._mean) / self._deviation)
            kept = []
            for depth, layer in enumerate(layers, start=1):
                state = layer(state)
                if depth in _PATTERN_LAYERS:
                    kept.append(torch.layer_norm(state[0, 1:].float(), (WIDTH,)) / WIDTH**0.5)
            pattern = torch.cat(kept, dim=1)
            if reduction is not None:
                pattern = pattern @ torch.from_numpy(reduction).to(self.device)
            last = torch.nn.functional.normalize(self.model.layernorm(state)[0].float())
        rows, columns = (side // PATCH for side in grey.shape)
        return pattern.cpu().numpy().reshape(rows, columns, -1), last.cpu().numpy()
