"""A pretrained vision transformer, loaded without running any code that came with it."""

import functools
import inspect
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError
from xxhash import xxh3_128

from fishervec.errors import InputError, some
from fishervec.execution import count_threads
from fishervec.kernels.compiler import Floats
from fishervec.locks import fork_safe_lock

# Each gives one token for each patch, in reading order, after any tokens of its own.
FAMILIES = (
    "clip",
    "clip_vision_model",
    "deit",
    "dinov2",
    "dinov2_with_registers",
    "dinov3_vit",
    "siglip",
    "siglip_vision_model",
    "vit",
)

_IMAGENET = {"image_mean": (0.485, 0.456, 0.406), "image_std": (0.229, 0.224, 0.225)}
_SHAPING = ("num_attention_heads", "hidden_act", "layer_norm_eps")  # and not seen in the weights
_LAST_NORMS = ("layernorm", "post_layernorm", "norm")

_running = fork_safe_lock()  # torch's threads fill the cores, and their number is process-wide


class Network:
    def __init__(self, name: str, revision: str | None, device: str) -> None:
        self.device, self.commit, model = device, revision, _load(name, revision)
        self._model = getattr(model, "vision_model", model).eval()
        config = self._model.config
        self.patch, self.width = int(config.patch_size), int(config.hidden_size)
        self.depth = int(config.num_hidden_layers)
        self._mean, self._deviation = _read_normalization(name, revision)
        self._norm = next(
            getattr(self._model, own) for own in _LAST_NORMS if hasattr(self._model, own)
        )
        self._options = {"output_hidden_states": True}
        if "interpolate_pos_encoding" in inspect.signature(self._model.forward).parameters:
            self._options["interpolate_pos_encoding"] = True
        self.digest = self._hash()
        try:
            self._model.to(device)
        except (RuntimeError, AssertionError, ImportError) as error:
            raise InputError(f"the device {device!r} cannot be used: {error}") from error

    def run(self, images: Floats, n_jobs: int | None) -> Any:
        """Return every layer's tokens, for images (n, H, W, 3) whose sides are whole patches."""
        import torch

        given = ((images - self._mean) / self._deviation).transpose(0, 3, 1, 2)
        with _running, _torch_threads(count_threads(n_jobs)), torch.inference_mode():
            pixels = torch.from_numpy(np.ascontiguousarray(given)).to(self.device)
            states = self._model(pixel_values=pixels, **self._options).hidden_states
        count = images.shape[1] * images.shape[2] // self.patch**2
        return [own[:, -count:] for own in states]

    def tokens(self, state: Any) -> Floats:
        """Apply the network's last normalisation, which evens out any layer's few huge tokens."""
        import torch

        with torch.inference_mode():
            return self._norm(state).cpu().numpy()

    def _hash(self) -> str:
        """Hash the values alone: their names change between releases of transformers."""
        arrays = [self._mean, self._deviation]
        arrays += [
            own.detach().numpy() for name, own in self._model.named_parameters() if _is_used(name)
        ]
        digests = sorted(xxh3_128(np.ascontiguousarray(own).data).digest() for own in arrays)
        settings = [getattr(self._model.config, name, None) for name in _SHAPING]
        return xxh3_128(b"".join([*digests, repr(settings).encode()])).hexdigest()


def open_network(name: str, revision: str | None, device: str | None) -> Network:
    if not (find_spec("torch") and find_spec("transformers")):
        raise InputError("DeepTokens needs the extra `deep`: pip install torch transformers")
    import torch

    folder = Path(name)
    stamps = tuple((own.resolve(), own.stat().st_mtime_ns) for own in sorted(folder.glob("*.*")))
    device = str(device or ("cuda" if torch.cuda.is_available() else "cpu"))
    with _running:
        return _open(
            name, None if folder.is_dir() else _find_commit(name, revision), device, stamps
        )


@functools.lru_cache(2)
def _open(name: str, revision: str | None, device: str, stamps: object) -> Network:
    """``stamps`` differ once a folder's files have changed."""
    return Network(name, revision, device)


def _load(name: str, revision: str | None) -> Any:
    import torch
    from transformers import AutoModel, PreTrainedConfig

    with _quietly(), _loading(name):
        settings = PreTrainedConfig.get_config_dict(name, revision=revision)[0]
        _check_config(settings)
        model, report = AutoModel.from_pretrained(
            name,
            revision=revision,
            trust_remote_code=False,
            use_safetensors=True,
            attn_implementation="sdpa",  # a model's own choice may be code on the hub
            dtype=torch.float32,
            output_loading_info=True,
        )
    if missing := sorted(filter(_is_used, report["missing_keys"])):
        raise InputError(f"{name}: lacks the weights {some(missing)}")
    return model


def _find_commit(name: str, revision: str | None) -> str:
    """The hub's cache keeps each commit's files in a folder of that name."""
    from transformers.utils import cached_file

    with _loading(name):
        return Path(cached_file(name, "config.json", revision=revision)).parent.name


def _check_config(settings: dict[str, Any]) -> None:
    if (family := settings.get("model_type")) not in FAMILIES:
        raise InputError(f"its model_type is {family!r}; DeepTokens takes {', '.join(FAMILIES)}")
    for part in settings, settings.get("vision_config") or {}:
        if asked := [
            key for key in ("quantization_config", "transformers_weights") if part.get(key)
        ]:
            raise InputError(f"it has a {asked[0]}; DeepTokens takes plain safetensors weights")


def _is_used(parameter: str) -> bool:
    """A pooler is often missing from a file, and is then random."""
    return not {"pooler", "mask_token"} & set(parameter.split("."))


def _read_normalization(name: str, revision: str | None) -> tuple[Floats, Floats]:
    from transformers.image_processing_base import ImageProcessingMixin

    settings = _IMAGENET
    if not Path(name).is_dir() or any(Path(name).glob("*processor_config.json")):
        with _loading(name):
            settings = (
                settings | ImageProcessingMixin.get_image_processor_dict(name, revision=revision)[0]
            )
    return np.array(settings["image_mean"], np.float32), np.array(settings["image_std"], np.float32)


@contextmanager
def _loading(name: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"{name}: {error}") from error
    except (OSError, ValueError, RuntimeError, SafetensorError) as error:
        reason = " ".join(str(error).split())
        raise InputError(f"{name}: cannot be loaded from a folder or the hub: {reason}") from error


@contextmanager
def _torch_threads(count: int) -> Iterator[None]:
    import torch

    before = torch.get_num_threads()
    torch.set_num_threads(count)
    try:
        yield
    finally:
        torch.set_num_threads(before)


@contextmanager
def _quietly() -> Iterator[None]:
    """Transformers lists each unused weight, such as those of a classifier's head."""
    from transformers.utils import logging

    level, bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield
    finally:
        logging.set_verbosity(level)
        if bars:
            logging.enable_progress_bar()
