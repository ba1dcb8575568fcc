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
_MOLECULENET = {
    "BACE": "1,513 molecules, and whether each inhibits the enzyme BACE-1",
    "BBBP": "2,039 molecules, and whether each crosses the blood-brain barrier",
    "ClinTox": "1,480 drugs, with their approval and their toxicity in trials",
    "ESOL": "The solubility in water of 1,128 molecules",
    "FreeSolv": "The hydration energy of 642 molecules",
    "HIV": "41,127 molecules, and whether each inhibits HIV",
    "Lipophilicity": "The logD of 4,200 molecules",
    "SIDER": "1,427 drugs, with 27 kinds of side effect",
    "Tox21": "7,831 molecules, with 12 assays of toxicity",
}
_NAMED_WHOLE_GRAPHS = {
    **{name: ("moleculenet:moleculenet", f"{what}, split by scaffold.") for name, what in _MOLECULENET.items()},
    "NCI1": ("tu:tu_dataset", "4,110 compounds, active or not against lung cancer. Small ones train, large ones test."),
    "PROTEINS": ("tu:tu_dataset", "1,113 proteins, enzymes or not. Small ones train, large ones test."),
    "GOODPCBA": ("good_graphs:good_molecules", "Molecules with 128 sparse assays, shifted by scaffold or size."),
    "GOODZINC": ("good_graphs:good_molecules", "The penalised logP of molecules, shifted by scaffold or size."),
}
_WHOLE_GRAPHS = {"dataset": {"level": "graph"}}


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
    for name, (factory, summary) in _NAMED_WHOLE_GRAPHS.items():
        register(name, f"{__name__}.{factory}", fixed={"name": name}, summary=summary, preset=_WHOLE_GRAPHS)
    for name in ("HIV", "Motif", "CMNIST", "SST2"):
        register(f"GOOD{name}", f"{__name__}.good_graphs:good_{name.lower()}", preset=_WHOLE_GRAPHS)
    register("OwnGraph", "good_backbones.data:read_own_graph")
