"""The built-in data sets."""

from good_backbones import hookimpl
from good_backbones.api.hooks import Register

_PLANETOID = {
    "Cora": "Citations among 2,708 machine learning papers",
    "CiteSeer": "Citations among 3,327 computer science papers",
    "PubMed": "Citations among 19,717 papers on diabetes",
}
_FACTORIES = {
    "CoraFull": "csr_graphs:cora_full",
    "CoraML": "csr_graphs:cora_ml",
    "Photo": "csr_graphs:photo",
    "Twitch": "twitch:twitch",
    "GOODCora": "good:good_cora",
    "GOODArxiv": "good:good_arxiv",
    "GOODTwitch": "good:good_twitch",
    "GOODWebKB": "good:good_webkb",
    "GOODCBAS": "good:good_cbas",
    "EERMCora": "eerm_synthetic:eerm_cora",
    "EERMPhoto": "eerm_synthetic:eerm_photo",
    "TwitchE": "twitch:twitch_e",
    "Elliptic": "elliptic:elliptic",
    "EERMArxiv": "arxiv:eerm_arxiv",
}


@hookimpl
def register_datasets(register: Register) -> None:
    register("SpuriousSBM", f"{__name__}.spurious_sbm:spurious_sbm")
    for name, subject in _PLANETOID.items():
        summary = f"{subject}, with the public split of Yang et al. (2016)."
        register(name, f"{__name__}.planetoid:planetoid", fixed={"name": name}, summary=summary)
    for name, factory in _FACTORIES.items():
        register(name, f"{__name__}.{factory}")
    register("OwnGraph", "good_backbones.data.own:read_own_graph")
