"""The built-in data sets."""

from good_backbones import hookimpl
from good_backbones.api.hooks import Register

_PLANETOID = {
    "Cora": "Citations among 2,708 machine learning papers",
    "CiteSeer": "Citations among 3,327 computer science papers",
    "PubMed": "Citations among 19,717 papers on diabetes",
}
_CSR_GRAPHS = {
    "CoraFull": "The full Cora citation graph, with 70 classes (Bojchevski and Günnemann 2018).",
    "CoraML": "The machine learning papers of Cora (Bojchevski and Günnemann 2018).",
    "Photo": "Amazon's photo products, joined if bought together (Shchur et al. 2018).",
    "Computers": "Amazon's computer products, joined if bought together (Shchur et al. 2018).",
    "CoauthorCS": "Computer scientists, joined if they wrote a paper together (Shchur et al. 2018).",
    "CoauthorPhysics": "Physicists, joined if they wrote a paper together (Shchur et al. 2018).",
}
_FACTORIES = {
    "ChameleonFiltered": "heterophilous:chameleon_filtered",
    "Minesweeper": "heterophilous:minesweeper",
    "ArnetMiner": "arnetminer:arnetminer",
    "Airports": "airports:airports",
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
    for name, summary in _CSR_GRAPHS.items():
        register(name, f"{__name__}.csr_graphs:csr_graph", fixed={"name": name}, summary=summary)
    for name, factory in _FACTORIES.items():
        register(name, f"{__name__}.{factory}")
    register("OwnGraph", "good_backbones.data:read_own_graph")
