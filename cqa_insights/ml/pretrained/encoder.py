"""Embed posts with a `transformers` sentence encoder."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch.nn.functional import embedding_bag, linear, pad

from cqa_insights.history.events import Post, Question
from cqa_insights.history.text import PlainText, get_plain_text
from cqa_insights.ml.devices import get_device
from cqa_insights.ml.features.embeddings import PARTS, SENTENCE, TOKEN, Embedding
from cqa_insights.ml.pretrained.names import REVISIONS

MAX_TOKENS = 256
MAX_TRANSFORMER_TOKENS = 128
INTERMEDIATE_DEPTH = 2 / 3
TITLE_WEIGHT = 0.4  # in the intermediate embedding, the title's mean against the whole text's
CHARACTERS_PER_TOKEN = 8  # text is truncated to this ratio before tokenizing
TOKENS_PER_BATCH = {"cpu": 512, "cuda": 16_384}  # on a CPU, what fits its cache


class Encoder:
    """Only questions pass through the transformer: token embeddings rank answers as well.

    Nothing is loaded before first use, which keeps torch idle in a prefork parent.
    """

    def __init__(self, name: str, revision: str = "") -> None:
        """Take a directory, a Hub name or `name@revision`. `revision` pins a Hub commit."""
        self.name, self._is_local = name, Path(name).is_dir()
        self._source, _, suffix = (name, "", "") if self._is_local else name.partition("@")
        self.revision = revision or suffix or REVISIONS.get(name, "")

    def load(self) -> None:
        """Load the model now, and set `revision` to the Hub commit that was loaded."""
        from transformers.utils import cached_file

        _ = self._tokenizer, self._model
        if not self._is_local:
            config_path = self._load_cache_first(cached_file, "config.json")
            self.revision = Path(config_path).parent.name

    def unload(self) -> None:
        """Free the model's memory. The next use loads it again."""
        vars(self).pop("_model", None)

    def encode(self, posts: Sequence[Post]) -> list[Embedding]:
        texts = [get_plain_text(post) for post in posts]
        embeddings = np.zeros((len(posts), len(PARTS), self._model.config.hidden_size), np.float32)
        if nonempty := [i for i, text in enumerate(texts) if text.full]:
            sequences = self._tokenize([texts[i].full for i in nonempty], MAX_TOKENS)
            means = self._average_input_embeddings(sequences)
            width = min(means.shape[1], embeddings.shape[2])  # the input width may differ
            embeddings[nonempty, TOKEN, :width] = means[:, :width]
        if questions := [i for i in nonempty if isinstance(posts[i], Question)]:
            embeddings[questions, SENTENCE:] = self._run_transformer([texts[i] for i in questions])
        embeddings /= np.maximum(np.linalg.norm(embeddings, axis=2, keepdims=True), 1e-9)
        return [
            (parts.ravel() if isinstance(post, Question) else parts[TOKEN]).astype(np.float16)
            for post, parts in zip(posts, embeddings, strict=True)
        ]

    @cached_property
    def _tokenizer(self) -> Any:
        from transformers import AutoTokenizer

        def load_tokenizer(source: str, **options: Any) -> Any:
            tokenizer = AutoTokenizer.from_pretrained(source, **options)
            # Without its files, transformers builds a tokenizer of the special tokens alone.
            if len(tokenizer) <= len(tokenizer.all_special_tokens):
                raise OSError(f"The encoder {source} has no tokenizer vocabulary.")
            return tokenizer

        return self._load_cache_first(load_tokenizer)

    @cached_property
    def _model(self) -> Any:
        from transformers import AutoModel
        from transformers.utils import logging

        logging.disable_progress_bar()
        model = self._load_cache_first(AutoModel.from_pretrained).float().to(get_device()).eval()
        if get_device() == "cpu" and torch.backends.mkldnn.is_available():  # type: ignore[no-untyped-call]
            for name, module in list(model.named_modules()):
                if type(module) is torch.nn.Linear and module.bias is not None:
                    model.set_submodule(name, _OneDnnLinear(module))
        return model

    def _load_cache_first(self, loader: Callable[..., Any], *args: str) -> Any:
        """Call `loader` on the cache alone, and contact the Hub only if a file is missing."""
        load = partial(loader, self._source, *args, revision=self.revision or None)
        with suppress(OSError, ValueError):
            return load(local_files_only=True)
        return load()

    def _tokenize(self, texts: list[str], limit: int) -> list[list[int]]:
        prefixes = [text[: limit * CHARACTERS_PER_TOKEN] for text in texts]
        return list(self._tokenizer(prefixes, truncation=True, max_length=limit)["input_ids"])

    @torch.inference_mode()
    def _average_input_embeddings(self, sequences: list[list[int]]) -> NDArray[np.float32]:
        table = self._model.get_input_embeddings().weight
        tokens = torch.as_tensor(np.concatenate(sequences), device=get_device())
        starts = torch.as_tensor(np.cumsum([0, *map(len, sequences[:-1])]), device=get_device())
        return embedding_bag(tokens, table, starts).cpu().numpy()

    @torch.inference_mode()
    def _run_transformer(self, texts: list[PlainText]) -> NDArray[np.float32]:
        """Return each text's sentence and intermediate embeddings, batching by length."""
        sequences = self._tokenize([text.full for text in texts], MAX_TRANSFORMER_TOKENS)
        titles = self._tokenize([text.title or text.full for text in texts], MAX_TRANSFORMER_TOKENS)
        pairs = zip(sequences, titles, strict=True)  # a title alone ends in a closing token
        lengths = np.array([(len(whole), max(len(title) - 1, 1)) for whole, title in pairs])
        pooled = np.empty((len(texts), 2, self._model.config.hidden_size), np.float32)
        for rows in _iter_batches(lengths[:, 0]):
            spans = np.arange(lengths[rows[0], 0]) < lengths[rows, :, None]  # whole, title
            ids = np.full(spans[:, 0].shape, self._tokenizer.pad_token_id or 0)
            ids[spans[:, 0]] = np.concatenate([sequences[row] for row in rows])
            masks = torch.from_numpy(spans).to(get_device())
            tokens = torch.from_numpy(ids).to(get_device())
            out = self._model(tokens, masks[:, 0].long(), output_hidden_states=True)
            layers = out.hidden_states
            intermediate = layers[round(INTERMEDIATE_DEPTH * (len(layers) - 1))]
            whole, title = (masks / masks.sum(2, keepdim=True)).chunk(2, 1)
            embeddings = whole @ out[0], whole.lerp(title, TITLE_WEIGHT) @ intermediate
            pooled[rows] = torch.cat(embeddings, 1).cpu().numpy()
        return pooled


class _OneDnnLinear(torch.nn.Module):
    """`nn.Linear` through oneDNN. The default kernel skips an AMD processor's widest SIMD units."""

    def __init__(self, layer: torch.nn.Linear) -> None:
        super().__init__()
        self.weight, self.bias = layer.weight.detach().to_mkldnn(), layer.bias.detach().to_mkldnn()

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        rows = x.flatten(0, -2)
        padded = pad(rows, (0, 0, 0, -len(rows) % 32))  # oneDNN caches a kernel per shape
        out = linear(padded.to_mkldnn(), self.weight, self.bias).to_dense()
        return out[: len(rows)].view(*x.shape[:-1], -1)


def _iter_batches(lengths: NDArray[np.int_]) -> Iterator[NDArray[np.int_]]:
    """Yield indices into `lengths`, longest first, in batches within `TOKENS_PER_BATCH`."""
    order = np.argsort(-lengths, kind="stable")
    while len(order):
        size = max(TOKENS_PER_BATCH[torch.device(get_device()).type] // lengths[order[0]], 1)
        yield order[:size]
        order = order[size:]
