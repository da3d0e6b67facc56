"""A BPE vocabulary for the models that hbfl trains from scratch."""

import io
from collections.abc import Iterable, Sequence
from typing import Self

from sentencepiece import SentencePieceProcessor, SentencePieceTrainer

from hbfl.io import UserError

BOS, EOS = 1, 2


class Subwords:
    """Unknown characters fall back to bytes, so any text survives a round trip."""

    def __init__(self, model: bytes) -> None:
        self.model = model
        self._processor = SentencePieceProcessor(model_proto=model)

    @classmethod
    def learn(cls, texts: Iterable[str], size: int) -> Self:
        """Learn up to `size` subwords; small corpora yield fewer."""
        model = io.BytesIO()
        try:
            SentencePieceTrainer.train(
                sentence_iterator=iter(texts),
                model_writer=model,
                model_type="bpe",
                vocab_size=size,
                hard_vocab_limit=False,
                byte_fallback=True,
                normalization_rule_name="identity",
                minloglevel=2,
            )
        except RuntimeError as error:
            reason = str(error).rpartition("] ")[2] or "no usable text"
            raise UserError(f"Cannot learn a vocabulary of {size} subwords: {reason}") from error
        return cls(model.getvalue())

    def __len__(self) -> int:
        return int(self._processor.vocab_size())

    def encode(self, texts: Sequence[str]) -> list[list[int]]:
        """Ids that end in EOS."""
        ids: list[list[int]] = self._processor.encode(list(texts), add_eos=True)
        return ids

    def decode(self, ids: Sequence[Sequence[int]]) -> list[str]:
        return [self._processor.decode(list(sequence)) for sequence in ids]
