"""Two sets of the TU collection (Morris et al. 2020), with the shift by size of Yehudai et al. (2021)."""

from pathlib import Path

from good_backbones import Dataset
from good_backbones.data import Archive, Recipe, fetch_member, read_own_graph, split_dataset

URL = "https://www.chrsmrrs.com/graphkerneldatasets"
_SMALL_TO_LARGE = Recipe(train_on_high=False, cuts=(0.5, 0.9))


def tu_dataset(
    root: Path, offline: bool, name: str, domain: str = "size", shift_type: str = "covariate", split_seed: int = 0
) -> Dataset:
    files = [f"{name}_{part}.txt" for part in ("A", "graph_indicator", "graph_labels", "node_labels")]
    folder = root / "TUDataset" / name
    archive = Archive(f"{URL}/{name}.zip", f"{name}.zip", {f"raw/{file}": [file] for file in files})
    for member in (member for member in archive.members if not (folder / f"{member}.gz").exists()):
        fetch_member(archive, folder, member, offline)
    return split_dataset(read_own_graph(folder), domain, shift_type, split_seed, _SMALL_TO_LARGE)
