"""A batch that reads as a list of items, and that a `DataLoader` collates without taking it apart."""

from collections.abc import Sequence
from typing import Any

from torch.utils.data import default_collate
from torch.utils.data._utils.collate import default_collate_fn_map  # as `default_collate` documents


class Item(dict[str, Any]):
    """One row of `Items`."""


class Items(Sequence[Item]):
    """Splitting columns into items and stacking them again would cost ten times as much as reading them."""

    def __init__(self, columns: dict[str, Any]) -> None:
        self.columns = columns
        self._taken: dict[int, Item] = {}  # kept, since a custom collate function may edit them

    def __len__(self) -> int:
        return len(self.columns["index"])

    def __getitem__(self, place: Any) -> Any:
        place = range(len(self))[place]
        if isinstance(place, range):
            return [self[each] for each in place]
        if place not in self._taken:
            self._taken[place] = Item({key: values[place] for key, values in self.columns.items()})
        return self._taken[place]

    def collated(self) -> dict[str, Any]:
        """What `default_collate` would make of the items. It has taken the first, to see its type."""
        return self.columns if len(self._taken) == 1 < len(self) else _stacked(self)


def _stacked(items: Sequence[Item]) -> dict[str, Any]:
    return default_collate([dict(item) for item in items])


default_collate_fn_map[Item] = lambda items, **_: (
    items.collated() if isinstance(items, Items) else _stacked(items)
)
