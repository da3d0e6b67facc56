"""Laying out rows by the source that they belong to, so that all of them share its keys."""

from typing import NamedTuple, Self

import torch
from torch import Tensor


class Grid(NamedTuple):
    """The places of n rows in a padded [sources, width] layout."""

    owners: Tensor  # [n]: each row's source, ascending
    places: Tensor  # [n]: into the flattened layout
    sources: int
    width: int

    @classmethod
    def of(cls, owners: Tensor, sources: int, width: int | None = None) -> Self:
        slots = torch.arange(len(owners), device=owners.device) - torch.searchsorted(owners, owners)
        width = width or int(slots.max()) + 1
        return cls(owners, owners * width + slots, sources, width)

    @classmethod
    def of_mask(cls, mask: Tensor) -> Self:
        """For the real tokens of right-padded sequences."""
        return cls.of(mask.nonzero()[:, 0], *mask.shape)

    @property
    def slots(self) -> Tensor:
        return self.places % self.width

    def spread(self, rows: Tensor) -> Tensor:
        """[n, ...] to [sources, width, ...], with zeros at the unused places."""
        if len(rows) < (size := self.sources * self.width):
            rows = rows.new_zeros(size, *rows.shape[1:]).index_copy_(0, self.places, rows)
        return rows.reshape(self.sources, self.width, *rows.shape[1:])

    def gather(self, spread: Tensor) -> Tensor:
        rows = spread.flatten(0, 1)
        return rows.index_select(0, self.places) if len(self.places) < len(rows) else rows

    def select(self, rows: Tensor) -> tuple[Grid, Tensor | None]:
        """The grid of these rows, and the sources that it keeps, unless it keeps them all."""
        owners = self.owners[rows]
        if len(rows) < len(self.owners):
            kept, renumbered = owners.unique_consecutive(return_inverse=True)
            if len(kept) <= 0.7 * self.sources:  # copying keys pays only once many are unused
                return Grid.of(renumbered, len(kept), self.width), kept
        return Grid.of(owners, self.sources, self.width), None
